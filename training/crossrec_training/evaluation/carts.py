"""Cases for what is bought together: some lines of an order are the cart, and another one is the target."""

from dataclasses import replace

import numpy as np

from crossrec.arrays import Ints, offsets, ranges
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec_training.evaluation.cases import Cases, Targets, weighed
from crossrec_training.evaluation.sampling import at_most
from crossrec_training.models.baskets import find_baskets

_LONGEST_CART, _CARTS_PER_ORDER = 5, 8


class Carts:
    """An order's lines are shuffled. A log often has them by shelf or by id, which would give the target away."""

    def __init__(self, dataset: Dataset, rng: np.random.Generator) -> None:
        baskets, kept = find_baskets(dataset.histories)
        order = np.lexsort((rng.random(len(baskets.items)), baskets.users))
        self._dataset, self._baskets = dataset, replace(baskets, items=baskets.items[order])
        self._users, self._arrivals = dataset.histories.users[kept], dataset.arrivals[kept]

    def cases(self, domain: str, start: int, end: int, most: int, rng: np.random.Generator) -> Cases:
        """From the orders between two times. A cart has an item of the domain."""
        baskets, span = self._baskets, self._dataset.items.span_of(domain)
        owners, rows = baskets.users, np.arange(len(baskets.items))
        firsts = baskets.starts[owners]
        times = baskets.times[firsts]
        usable = baskets.within(span) & (rows > firsts) & (times >= start) & (times < end)
        rows = rows[usable & self._dataset.features.available[baskets.items]]
        rows = np.sort(rng.permutation(rows[at_most(_CARTS_PER_ORDER, owners[rows], rng)])[:most])
        begins: Ints = np.maximum(rows - rng.integers(1, _LONGEST_CART + 1, len(rows)), firsts[rows])
        requests, lines = ranges(begins, rows)
        ones = np.ones(len(rows), np.float32)
        carts = Histories.of_likes(offsets(rows - begins), baskets.items[lines])
        carts.times[:] = baskets.times[rows][requests]
        targets = Targets(
            np.arange(len(rows)),
            self._users[rows],
            baskets.items[rows],
            ones,
            np.full_like(ones, np.nan),
            self._arrivals[rows],
            baskets.times[rows],
            baskets.orders[rows],
        )
        in_cart, in_domain = (
            np.bincount(requests, flags, len(rows)) > 0
            for flags in (carts.items == targets.items[requests], carts.within(span))
        )
        return weighed(Cases(carts, targets, ones).where(in_domain & ~in_cart))
