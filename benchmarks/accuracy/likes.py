"""NDCG@10 on hidden likes, as the mean over the domains, against the whole catalog and against sampled negatives."""

import sys
import time

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks import public_data
from benchmarks.accuracy.service import listed_ids, trained_service
from benchmarks.accuracy.simple_peers import ease
from crossrec_training.models.likes import Likes
from crossrec_training.runtime.processes import ONE_PROCESS

SETS = ("sport-phone", "douban")
ALS_GRID = ((50, 10), (100, 5), (150, 30), (300, 20), (300, 60), (1000, 100))  # regularization, alpha
EASE_PENALTIES, MOST_ITEMS_FOR_EASE = (50, 150, 500), 10_000
NEGATIVES = 999


class HiddenLikes:
    """Each test row with its own negatives, which are the same for every model."""

    def __init__(self, data):
        rng, self.data, self._cases = np.random.default_rng(0), data, []
        rows, index = data.dataset.interactions, data.dataset.items
        for domain, user, item in zip(data.test.domain, *data.numbers(data.test), strict=True):
            span, seen = index.span_of(domain), rows.items[rows.starts[user] : rows.starts[user + 1]]
            size = span.stop - span.start
            drawn = span.start + rng.choice(size, min(NEGATIVES + 1 + len(seen), size), replace=False)
            sampled = rng.permutation(np.append(drawn[~np.isin(drawn, [item, *seen])][:NEGATIVES], item))
            self._cases.append((domain, user, item, seen, sampled))

    def figures(self, top_ten):
        """`top_ten(domain, user, seen, among)` gives item numbers; with None for `among`, from the whole domain."""
        gains = {}
        for domain, user, item, seen, sampled in self._cases:
            lists = [top_ten(domain, user, seen, among) for among in (None, sampled)] if min(user, item) >= 0 else None
            own = [(1 / np.log2((each == item).nonzero()[0] + 2)).sum() for each in lists] if lists else [0, 0]
            gains.setdefault(domain, []).append(own)
        whole, sampled = 100 * np.mean([np.mean(each, axis=0) for each in gains.values()], axis=0)
        return {"whole catalog": float(whole), "999 negatives": float(sampled)}

    def of_scores(self, score):
        """For a model whose `score(user, seen, items)` takes a slice or an array of items."""

        def top_ten(domain, user, seen, among):
            span = self.data.dataset.items.span_of(domain)
            items = np.arange(span.start, span.stop) if among is None else among
            scores = np.where(np.isin(items, seen), -np.inf, score(user, seen, span if among is None else among))
            top = np.argpartition(-scores, 10)[:10]
            return items[top[np.argsort(-scores[top])]]

        return self.figures(top_ten)

    def of_service(self, client):
        index, users = self.data.dataset.items, self.data.users

        def top_ten(domain, user, seen, among):
            if among is None:
                return index.find(domain, listed_ids(client.recommend(domain, users[user])))
            return index.find(domain, listed_ids(client.rerank(domain, index.ids(among), users[user]))[:10])

        return self.figures(top_ten)


def fit_als_grid(dataset):
    """Yields each fit with its seconds."""
    matrix = Likes.of(dataset.interactions, ONE_PROCESS, dataset.items.starts).matrix
    for regularization, alpha in ALS_GRID:
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(256, regularization, alpha, iterations=12, random_state=0)
            start = time.perf_counter()
            als.fit(matrix, show_progress=False)
        yield als, time.perf_counter() - start


def peers(hidden):
    """For each peer, the figures of each of its settings."""
    dataset = hidden.data.dataset
    rows, size = dataset.interactions, len(dataset.items)
    counts = np.bincount(rows.items, minlength=size)
    found = {"popularity": [hidden.of_scores(lambda user, seen, items: counts[items])]}
    found["ALS"] = [
        hidden.of_scores(lambda user, seen, items, als=als: als.item_factors[items] @ als.user_factors[user])
        for als, _ in fit_als_grid(dataset)
    ]
    if size <= MOST_ITEMS_FOR_EASE:
        found["EASE"] = [
            hidden.of_scores(lambda user, seen, items, weights=weights: weights[seen][:, items].sum(axis=0))
            for weights in (ease(rows.users, rows.items, size, penalty) for penalty in EASE_PENALTIES)
        ]
    return found


def run(options):
    rows, ratios = [], []
    for name in public_data.chosen_sets(options, SETS):
        hidden = HiddenLikes(public_data.load_set(options, name))
        with trained_service(options, hidden.data.train) as client:
            ours = hidden.of_service(client)
        tried = peers(hidden)
        for against, figure in ours.items():
            best = {peer: max(each[against] for each in figures) for peer, figures in tried.items()}
            rows.append({"set": name, "against": against, "crossrec": figure, **best})
            ratios.append(figure / max(best.values()))
            print(rows[-1], file=sys.stderr)
    return rows, {"ratio": min(ratios)}
