"""The interface of a ranking model.

A model has named signals, each of which gives a user and an item a number. A blend asks it for a weighted sum of them.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel
from crossrec.data.histories import Histories
from crossrec.data.interactions import Interactions

NOTHING = -1  # in place of a position, where a list is shorter than its array
OTHER_DOMAINS = "other_domains"
BY_DOMAIN = ("own_domain", OTHER_DOMAINS)  # the usual signals: from likes in the target domain, and from the rest


class ModelInput(NamedTuple):
    """Some users, and the domain to score for them."""

    histories: Histories  # all their events; an item that is new to the model has a number past the model's own
    likes: Interactions  # their likes of the model's items: at most the latest thousand in each domain, reweighted
    target: slice  # the numbers of the domain's items


class SparseScores(NamedTuple):
    """For each user, amounts to add at some positions in a domain. A position may come more than once."""

    starts: Ints  # (users + 1,)
    positions: Ints
    values: Floats

    @classmethod
    def total(cls, parts: list["SparseScores"], users: int) -> "SparseScores":
        if not parts:
            return cls(np.zeros(users + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        total = parts[0]
        for part in parts[1:]:
            places = total.starts[1:].repeat(np.diff(part.starts))
            positions = np.insert(total.positions, places, part.positions)
            total = cls(total.starts + part.starts, positions, np.insert(total.values, places, part.values))
        return total

    def at(self, positions: Ints, size: int) -> Floats:
        """Each user's sum at their row of `positions` (users, n), in a domain of `size` items; -inf for NOTHING."""
        return _sum_at(*self, size, positions)


class RankingModel(ABC):
    """A frozen dataclass of arrays and plain values, which is what a checkpoint stores of it."""

    signals: ClassVar[tuple[str, ...]]
    personal: ClassVar[bool] = True  # whether its signals depend on the user


class DenseModel(RankingModel):
    """A model whose score is a user's query vector times the item's row of `table`."""

    starts: Ints  # the item numbers at which the domains that it was fitted on begin and end
    table: Floats  # (items, width), from item `starts[0]` on

    @abstractmethod
    def queries(self, users: ModelInput, weights: Floats) -> Floats:
        """(users, width) vectors for the sum of its signals, each times its column of `weights` (users, signals)."""

    def rows_of(self, target: slice) -> Floats:
        """A view of one domain's part of the table."""
        first = int(self.starts[0])
        return self.table[target.start - first : target.stop - first]


class SparseModel(RankingModel):
    """A model that gives few items a score, and leaves the rest at 0."""

    @abstractmethod
    def scores(self, users: ModelInput, weights: Floats) -> SparseScores:
        """The sum of its signals, each times its column of `weights` (users, signals)."""


@brief_kernel
def _sum_at(starts: Ints, touched: Ints, values: Floats, size: int, positions: Ints) -> Floats:
    scores = np.empty(positions.shape, np.float32)
    totals = np.zeros(size, np.float32)
    for user in range(len(positions)):
        for n in range(starts[user], starts[user + 1]):
            totals[touched[n]] += values[n]
        for n in range(positions.shape[1]):
            scores[user, n] = -np.inf if positions[user, n] == NOTHING else totals[positions[user, n]]
        for n in range(starts[user], starts[user + 1]):
            totals[touched[n]] = 0
    return scores
