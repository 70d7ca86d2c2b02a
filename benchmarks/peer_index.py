"""The hand-built service's model: `implicit`'s ALS, and the quickest faiss index of it that has enough recall."""

import sys
import time

import faiss
import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from crossrec_training.models.likes import Likes
from crossrec_training.runtime.processes import ONE_PROCESS

RECALL, USERS = 0.95, 200
PROBES = (1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512)
INDEXES = {"IVF{},PQ128x4fs,RFlat": [2, 4, 16], "IVF{},Flat": [None]}  # and by how much to over-fetch for refining


def blank_als(**options):
    return AlternatingLeastSquares(factors=256, regularization=100, alpha=10, iterations=8, random_state=0, **options)


def search_unseen(index, vector, seen, k):
    (scores,), (found,) = index.search(vector[None], k + len(seen))
    unseen = (found >= 0) & ~np.isin(found, seen)
    return found[unseen][:k], scores[unseen][:k]


@threadpool_limits.wrap(1, "blas")
def prepare(shop, domain, folder):
    """Writes `factors.npy` and `index.faiss` unless they are there. Row n is the item `item-n`. Returns the recall."""
    items = shop.dataset.items
    span = items.span_of(domain)
    likes = Likes.of(shop.dataset.interactions, ONE_PROCESS, np.array([span.start, span.stop])).matrix
    likes = likes[:, items.find(domain, [f"item-{n}" for n in range(shop.size)]) - span.start]
    model = blank_als()
    folder.mkdir(exist_ok=True)
    if not (folder / "factors.npy").exists():
        model.fit(likes, show_progress=False)
        np.save(folder / "factors.npy", model.item_factors)
    model.item_factors = np.load(folder / "factors.npy")
    rows = likes[np.random.default_rng(0).choice(likes.shape[0], USERS, replace=False)]
    vectors = model.recalculate_user(np.arange(USERS), rows)
    exact = model.recommend(np.arange(USERS), rows, N=10, recalculate_user=True)[0]

    def seconds_and_recall(index):
        start = time.perf_counter()
        found = [search_unseen(index, vector, row.indices, 10)[0] for vector, row in zip(vectors, rows, strict=True)]
        return time.perf_counter() - start, np.mean(list(map(np.isin, exact, found))).item()

    if not (folder / "index.faiss").exists():
        faiss.write_index(quickest_index(model.item_factors, seconds_and_recall), str(folder / "index.faiss"))
    return seconds_and_recall(faiss.read_index(str(folder / "index.faiss")))[1]


@threadpool_limits.wrap(1)
def quickest_index(factors, seconds_and_recall):
    lists, passing = 2 ** round(np.log2(len(factors)) / 2), []
    # The long vectors fill the lists, so the centroids and the codes are fitted mostly to them.
    squares = np.einsum("ij,ij->i", factors, factors).astype(float)
    sample = factors[np.random.default_rng(0).choice(len(factors), 40 * lists, False, squares / squares.sum())]
    for description, over_fetches in INDEXES.items():
        index = faiss.index_factory(factors.shape[1], description.format(lists), faiss.METRIC_INNER_PRODUCT)
        index.train(sample)
        index.add(factors)
        for over_fetch in over_fetches:
            for probes in PROBES:
                settings = f"nprobe={probes}" + f",k_factor_rf={over_fetch}" * bool(over_fetch)
                faiss.ParameterSpace().set_index_parameters(index, settings)
                seconds, recall = seconds_and_recall(index)
                if recall >= RECALL or seconds > min((each[0] for each in passing), default=np.inf):
                    print(description.format(lists), settings, f"{seconds / USERS:.5f} s", recall, file=sys.stderr)
                    passing += [(seconds, index, settings)] * (recall >= RECALL)
                    break
    _, index, settings = min(passing, key=lambda each: each[0])
    faiss.ParameterSpace().set_index_parameters(index, settings)
    return index
