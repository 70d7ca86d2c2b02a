import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crossrec.arrays import offsets
from crossrec.scoring.members import Popularity
from crossrec.scoring.neighbors import SparseScores
from crossrec.scoring.ranker import Blend, Queries, Ranker
from crossrec.scoring.scan import NOTHING, Filter, ScanIndex

USERS = 3


@given(
    size=st.integers(1, 3_000),
    width=st.sampled_from([1, 2, 31, 33, 70, 150]),
    k=st.integers(1, 60),
    seed=st.integers(0, 999),
)
def test_the_top_k_is_that_of_scoring_every_item(size, width, k, seed):
    rng = np.random.default_rng(seed)
    table = (rng.normal(size=(size, width)) * rng.lognormal(size=(size, 1)) * rng.lognormal(size=width)).astype(
        np.float32
    )
    vectors, sample = (rng.normal(size=(count, width)).astype(np.float32) for count in (USERS, 500))
    starts = np.array([0, size])
    blend = Blend(starts, 0, {"table": Popularity(starts, table)}, None, {})
    ranker = Ranker(blend, ScanIndex.build(blend.vectors, size, sample))
    touched, blocked = rng.integers(0, size, (2, USERS, 20))
    values = rng.exponential(10, (USERS, 20)).astype(np.float32)
    kind_at, admitted, runs = rng.integers(0, 3, size, np.int32), np.array([True, False, True]), offsets([20] * USERS)

    queries = Queries(vectors, SparseScores(runs, touched.ravel().astype(np.int32), values.ravel()))
    positions, scores = ranker.top(queries, Filter(kind_at, admitted, runs, blocked.ravel()), k)

    for user in range(USERS):
        exact = table.astype(float) @ vectors[user] + np.bincount(touched[user], values[user], size)
        exact[blocked[user]] = exact[~admitted[kind_at]] = -np.inf
        best = np.sort(exact[np.isfinite(exact)])[::-1][:k]
        found = positions[user][positions[user] != NOTHING]
        assert len(set(found)) == len(best)
        np.testing.assert_allclose(exact[found], best, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(scores[user, : len(found)], best, rtol=1e-4, atol=1e-4)
