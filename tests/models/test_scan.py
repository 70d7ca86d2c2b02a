from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crossrec.arrays import offsets
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.data.histories import NO_TIME, Histories
from crossrec.engine.candidates import Candidates
from crossrec.engine.engine import Engine
from crossrec.files.offline import read_dataset
from crossrec.models.allowed import Allowed, ItemSet
from crossrec.models.base import NOTHING, SparseScores
from crossrec.models.blend import Blend, Queries
from crossrec.models.popularity import Popularity
from crossrec.models.ranker import Ranker
from crossrec.models.scan import ScanIndex
from crossrec_app.demo.generator import generate
from crossrec_training.models.scan import SMALL_CATALOG
from crossrec_training.tuning.variants import read_variants
from tests.support.shops import train_on, write_generated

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
    blend = Blend(starts, 0, {"table": Popularity(starts, table)}, {})
    ranker = Ranker(blend, ScanIndex.build(blend.vectors, size, sample))
    touched, blocked = rng.integers(0, size, (2, USERS, 20))
    values = rng.exponential(10, (USERS, 20)).astype(np.float32)
    admitted, runs = rng.random(size) < rng.choice([0.01, 0.1, 0.7]), offsets([20] * USERS)

    queries = Queries(vectors, SparseScores(runs, touched.ravel().astype(np.int32), values.ravel()), None)
    shortlist = ranker.shortlist(queries, Allowed(ItemSet(admitted), runs, blocked.ravel()), k)
    positions, scores, *_ = Candidates(shortlist, blend.scores(queries, shortlist), []).best(k)

    for user in range(USERS):
        exact = table.astype(float) @ vectors[user] + np.bincount(touched[user], values[user], size)
        exact[blocked[user]] = exact[~admitted] = -np.inf
        best = np.sort(exact[np.isfinite(exact)])[::-1][:k]
        found = positions[user][positions[user] != NOTHING]
        assert len(set(found)) == len(best)
        np.testing.assert_allclose(exact[found], best, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(scores[user, : len(found)], best, rtol=1e-4, atol=1e-4)


def test_the_approximate_scan_of_a_large_catalog_finds_nearly_all_of_the_top_ten(tmp_path):
    shop = generate(6_000, 9_000, 70_000, domains=1)
    unrated = replace(shop, ratings=np.full_like(shop.ratings, np.nan))
    dataset = read_dataset([write_generated(unrated, tmp_path / "events.csv")], DEFAULT_EVENT_TYPES)
    untimed = replace(dataset.histories, times=np.full_like(dataset.histories.times, NO_TIME))  # so the blend serves
    dataset = replace(dataset, histories=untimed)
    model = train_on(dataset, pinned=read_variants("epochs=5", None)).checkpoint.model
    ranker, users = model.rankers["books"], np.arange(1, 6_000, 15)
    assert (ranker.blend.size > SMALL_CATALOG, ranker.index.slack < 1) == (True, True)
    single_likes = Histories.of_likes(np.arange(len(users) + 1), users % ranker.blend.size)
    for histories in (dataset.histories.of_users(users), single_likes):
        exact = ranker.blend.scores(
            ranker.blend.queries(ranker.blend.prepare(histories)),
            np.tile(np.arange(ranker.blend.size), (len(users), 1)),
        )
        hidden = histories.where(histories.hides)
        exact[hidden.users, hidden.items] = -np.inf
        personal = histories.interactions.likes.users
        found = Engine.of(model).recommend("books", histories).scores >= np.sort(exact)[:, -10:-9] - 1e-5
        assert found[np.unique(personal)].mean() >= 0.98
