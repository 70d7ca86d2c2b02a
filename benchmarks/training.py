"""A whole `crossrec train` at default settings against an expert's grid search with `implicit`: time and accuracy."""

import time

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks import public_data
from crossrec.checkpoint.format import read_checkpoint
from crossrec_training.models.likes import Likes
from crossrec_training.runtime.processes import ONE_PROCESS
from tests.support.processes import Installation

GRID = ((50, 10), (100, 5), (150, 30), (300, 20), (300, 60), (1000, 100))  # regularization, alpha
NEGATIVES = 999


def sampled_ndcg(data, score):
    """The mean over the domains of NDCG@10 in percent, for `score(domain, user, positions)`."""
    rng, index, figures = np.random.default_rng(0), data.dataset.items, []
    for name, rows in data.test.groupby("domain"):
        span, gains = index.span(index.domain_numbers[name]), []
        for user, item in zip(*data.numbers(rows), strict=True):
            seen = data.dataset.interactions.of_users(np.array([user])).items
            drawn = span.start + rng.choice(
                span.stop - span.start, min(NEGATIVES + 1 + len(seen), span.stop - span.start), replace=False
            )
            negatives = drawn[~np.isin(drawn, [item, *seen])][:NEGATIVES]
            scores = score(name, user, np.append(item, negatives) - span.start) if min(user, item) >= 0 else None
            rank = (
                NEGATIVES
                if scores is None
                else (scores[1:] > scores[0]).sum() + rng.integers((scores == scores[0]).sum())
            )
            gains.append((rank < 10) / np.log2(rank + 2))
        figures.append(100 * np.mean(gains))
    return float(np.mean(figures))


def run(options):
    data, shop = public_data.load(options, "sport-phone"), Installation(options.scratch / "home")
    shop.run("import", "events", data.file)
    rows = []
    for name in ("crossrec train", "crossrec train, again"):
        start = time.perf_counter()
        version = shop.json("train")["version"]
        seconds, model = time.perf_counter() - start, read_checkpoint(shop.home / "models" / version).model

        def ours(domain, user, positions, model=model):
            blend = model.rankers[domain].blend
            users = blend.prepare(data.dataset.histories.of_users(np.array([user])))
            return blend.scores(blend.queries(users), positions[None])[0]

        rows.append({"run": name, "seconds": seconds, "NDCG@10": sampled_ndcg(data, ours)})

    index, seconds, figures = data.dataset.items, 0, []
    for regularization, alpha in GRID:
        with threadpool_limits(1, "blas"):
            start, als = (
                time.perf_counter(),
                AlternatingLeastSquares(256, regularization, alpha, iterations=12, random_state=0),
            )
            als.fit(Likes.of(data.dataset.interactions, ONE_PROCESS, index.starts).matrix, show_progress=False)
            seconds += time.perf_counter() - start

        def theirs(domain, user, positions, als=als):
            return als.item_factors[index.span(index.domain_numbers[domain])][positions] @ als.user_factors[user]

        figures.append(sampled_ndcg(data, theirs))
    rows.append(
        {"run": "implicit ALS: six fits, the best on the test rows", "seconds": seconds, "NDCG@10": max(figures)}
    )
    return rows, {"ratio": seconds / rows[0]["seconds"], "accuracy_ratio": rows[0]["NDCG@10"] / max(figures)}
