"""What an engineer would write in an afternoon for each kind of task. A class has its name in a table, and a grid."""

from collections import defaultdict
from itertools import product

import numpy as np
from scipy.sparse import csr_matrix, diags
from sklearn.feature_extraction.text import TfidfVectorizer

DAY = 86_400


class Peer:
    """Keeps each user's items and times, and turns a subclass's `scores` of all the items into a list."""

    def __init__(self, task):
        self.task, self.size, self.histories = task, len(task.keys), defaultdict(list)
        self.number = {key: n for n, key in enumerate(task.keys)}
        domains, self.ids = (task.keys.get_level_values(level).to_numpy() for level in (0, 1))
        possible = ~task.is_trained if task.kind == "new" else True
        self.candidates = {domain: ((domains == domain) & possible).nonzero()[0] for domain in set(domains)}
        rows = task.train[task.train["type"] != "return"] if "type" in task.train else task.train
        self.rows = rows.sort_values(["user_id", "timestamp"], kind="stable")
        self.items, self.times = task.numbers(self.rows), self.rows.timestamp.to_numpy()
        for user_id, *event in zip(self.rows.user_id.tolist(), self.items.tolist(), self.times.tolist(), strict=True):
            self.histories[user_id].append(event)
        self.popularity = np.bincount(self.items, minlength=self.size) / len(self.items)

    def history(self, question):
        return np.array(self.histories[question.user_id], int).reshape(-1, 2).T

    def answer(self, question):
        scores, among = self.scores(question), self.candidates[question.domain]
        if self.task.kind == "cart":
            scores[[self.number[question.domain, item_id] for item_id in question.cart]] = -np.inf
        elif self.task.kind != "again":
            scores[self.history(question)[0]] = -np.inf
        top = among[np.argpartition(-scores[among], 10)[:10]]
        return self.ids[top[np.argsort(-scores[top])]]

    def observe(self, events):
        for event in (each for each in events if each.get("type") != "return"):
            self.histories[event["user_id"]].append(
                [self.number[event["domain"], event["item_id"]], event["timestamp"]]
            )


class LiveBestsellers(Peer):
    """Bestsellers, counted live"""

    grid = ((1,), (3,), (7,))

    def __init__(self, task, half_life_days):
        super().__init__(task)
        self._end, self._half_life = self.times.max(), half_life_days * DAY
        self._counts = np.bincount(self.items, self._weight(self.times), self.size)

    def _weight(self, times):
        return 2 ** ((times - self._end) / self._half_life)

    def scores(self, question):
        return self._counts.copy()

    def observe(self, events):
        super().observe(events)
        for event in events:
            self._counts[self.number[event["domain"], event["item_id"]]] += self._weight(event["timestamp"])


class WhatFollowed(Peer):
    """Counts of what followed what"""

    grid = ((0.7, 0.6, 0.3), (0.7, 0.6, 0.2), (0.6, 0.65, 0.25), (0.7, 0.7, 0.0), (0.5, 0.5, 0.1))

    def __init__(self, task, step_decay, query_decay, damping):
        super().__init__(task)
        users, counts = self.rows.user_id.factorize()[0], csr_matrix((self.size, self.size))
        for step in range(1, 11):
            own = users[step:] == users[:-step]
            pairs = (self.items[:-step][own], self.items[step:][own])
            counts += csr_matrix((np.full(own.sum(), step_decay**step), pairs), counts.shape)
        totals = 1 + self.popularity * len(self.items)
        self._next, self._decay = (diags(totals**-0.5) @ counts @ diags(totals**-damping)).tocsr(), query_decay

    def scores(self, question):
        latest = self.history(question)[0][:-11:-1]
        return self._decay ** np.arange(len(latest)) @ self._next[latest] + 1e-6 * self.popularity


class SharedWords(Peer):
    """TF-IDF of titles and categories"""

    grid = tuple(product((1.0, 0.85, 0.7), (1, 2)))

    def __init__(self, task, decay, longest_phrase):
        super().__init__(task)
        texts = np.full(self.size, "", object)
        texts[task.numbers(task.catalog)] = task.catalog.title + " " + task.catalog.categories
        self._rows = TfidfVectorizer(ngram_range=(1, longest_phrase), min_df=2, sublinear_tf=True).fit_transform(texts)
        self._new, self._decay = (diags(1.0 * ~task.is_trained) @ self._rows).T.tocsr(), decay

    def scores(self, question):
        latest = self.history(question)[0][::-1]
        return self._decay ** np.arange(len(latest)) @ (self._rows[latest] @ self._new)


class MostOftenBought(Peer):
    """What the customer bought most often"""

    grid = ((60,), (120,), (240,), (10_000,))

    def __init__(self, task, half_life_days):
        super().__init__(task)
        self._half_life = half_life_days * DAY
        recent = np.bincount(self.items, 0.5 ** ((self.times.max() - self.times) / (14 * DAY)), self.size)
        self._filling = 0.5 * recent / recent.max()

    def scores(self, question):
        items, times = self.history(question)
        return np.bincount(items, 0.5 ** ((question.at - times) / self._half_life), self.size) + self._filling


class EaseOnOrders(Peer):
    """EASE on orders"""

    grid = ((100,), (300,), (1_000,), (3_000,))

    def __init__(self, task, penalty):
        super().__init__(task)
        self._weights = ease(self.rows.order_id.factorize()[0], self.items, self.size, penalty)

    def scores(self, question):
        return self._weights[[self.number[question.domain, item_id] for item_id in question.cart]].sum(axis=0)


def ease(rows, items, size, penalty):
    matrix = csr_matrix((np.ones(len(items), np.float32), (rows, items)), (rows.max() + 1, size)).sign()
    inverse = np.linalg.inv((matrix.T @ matrix).toarray() + penalty * np.eye(size, dtype=np.float32))
    return np.eye(size, dtype=np.float32) - inverse / inverse.diagonal()


PEERS = {
    "live": LiveBestsellers,
    "next": WhatFollowed,
    "new": SharedWords,
    "again": MostOftenBought,
    "cart": EaseOnOrders,
}
