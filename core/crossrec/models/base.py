"""The interface of a ranking model.

A model has named signals, each of which gives a user and an item a number. A blend asks dense and sparse
models for a weighted sum of their signals. A re-ranker asks any model for each signal, on a few candidates.
"""

from abc import ABC, abstractmethod
from functools import lru_cache, partial
from typing import ClassVar, NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel, kernel
from crossrec.models.inputs import ModelInput
from crossrec.models.linear import dot
from crossrec.models.lookup import enter, new_table, slot_of

NOTHING = -1  # in place of a position, where a list is shorter than its array
OTHER_DOMAINS = "other_domains"
BY_DOMAIN = ("own_domain", OTHER_DOMAINS)  # the usual signals: from likes in the target domain, and from the rest


class SparseScores(NamedTuple):
    """For each user, amounts to add at some positions in a domain. A position may come more than once."""

    starts: Ints  # (users + 1,)
    positions: Ints
    values: Floats

    @classmethod
    def total(cls, parts: list["SparseScores"], users: int) -> "SparseScores":
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls(np.zeros(users + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        starts, positions, values = zip(*parts, strict=True)
        if users == 1:
            joined = np.concatenate(positions)
            return cls(np.array([0, len(joined)]), joined, np.concatenate(values))
        order = np.concatenate([np.arange(users).repeat(np.diff(each)) for each in starts]).argsort(kind="stable")
        return cls(sum(starts[1:], starts[0]), np.concatenate(positions)[order], np.concatenate(values)[order])

    def scaled(self, factors: Floats) -> "SparseScores":
        """With each user's amounts times their factor."""
        each = factors if len(factors) == 1 else factors.repeat(np.diff(self.starts))
        return SparseScores(self.starts, self.positions, self.values * each)

    def at(self, positions: Ints) -> Floats:
        """Each user's sum at their row of `positions` (users, n)."""
        return _sum_at(*self, positions)


class RankingModel(ABC):
    """A frozen dataclass of arrays and plain values, which is what a checkpoint stores of it."""

    signals: ClassVar[tuple[str, ...]]
    personal: ClassVar[bool] = True  # whether its signals depend on the user
    informs_reranker: ClassVar[bool] = True

    @abstractmethod
    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        """(users, signals, n) for each user's row of `positions` (users, n). What NOTHING gets does not matter."""

    def proposals(self, users: ModelInput) -> Ints | None:
        """(users, any) positions that a re-ranker should see whatever the blend makes of them, padded with NOTHING."""
        return None

    def stand_ins(self, users: ModelInput, item: int) -> tuple[Ints, Floats] | None:
        """Trained items that are like a new one, with shares that add up to 1, if this model can tell."""
        return None


class DenseModel(RankingModel):
    """A model whose score is a user's query vector times the item's row of `table`."""

    starts: Ints  # the item numbers at which the domains that it was fitted on begin and end
    table: Floats  # (items, width), from item `starts[0]` on

    @abstractmethod
    def queries(self, users: ModelInput, weights: Floats) -> Floats:
        """(users, width) vectors for the sum of its signals, each times its column of `weights` (users, signals)."""

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        found = np.zeros((len(positions), len(self.signals), positions.shape[1]), np.float32)
        table = self.rows_of(users.target)
        for signal, weights in enumerate(_one_at_a_time(len(self.signals), len(positions))):
            add_dots(found[:, signal], self.queries(users, weights), 0, table, positions)
        return found

    def rows_of(self, target: slice) -> Floats:
        """A view of one domain's part of the table."""
        first = int(self.starts[0])
        return self.table[target.start - first : target.stop - first]


class SparseModel(RankingModel):
    """A model that gives few items a score, and leaves the rest at 0."""

    @abstractmethod
    def scores(self, users: ModelInput, weights: Floats) -> SparseScores:
        """The sum of its signals, each times its column of `weights` (users, signals)."""

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        found = np.empty((len(positions), len(self.signals), positions.shape[1]), np.float32)
        for signal, weights in enumerate(_one_at_a_time(len(self.signals), len(positions))):
            found[:, signal] = self.scores(users, weights).at(positions)
        return found


@lru_cache(16)
def _one_at_a_time(signals: int, users: int) -> list[Floats]:
    """For each signal, (users, signals) weights that pick it alone."""
    return [row[None].repeat(users, axis=0) for row in np.eye(signals, dtype=np.float32)]


@partial(kernel, inline=True)
def position_of(item: int, bounds: tuple[int, int, int, int]) -> int:
    """An item's position in the domain with these `ModelInput.bounds`, or NOTHING."""
    if bounds[0] <= item < bounds[1]:
        return item - bounds[0]
    return item - bounds[2] + bounds[1] - bounds[0] if bounds[2] <= item < bounds[3] else NOTHING


@brief_kernel
def add_dots(scores: Floats, vectors: Floats, column: int, table: Floats, positions: Ints) -> None:
    """Adds the products of `vectors`, from a column on, with the rows at `positions`."""
    for user in range(len(positions)):
        query = vectors[user, column : column + table.shape[1]]
        for n in range(positions.shape[1]):
            position = positions[user, n]
            if 0 <= position < len(table):
                scores[user, n] += dot(query, table[position])


@brief_kernel
def _sum_at(starts: Ints, touched: Ints, values: Floats, positions: Ints) -> Floats:
    scores, table = np.zeros(positions.shape, np.float32), new_table(positions.shape[1])
    for user in range(len(positions)):
        if starts[user] < starts[user + 1]:
            slots, totals = enter(table, positions[user]), np.zeros(len(table), np.float32)
            for n in range(starts[user], starts[user + 1]):
                totals[slot_of(table, touched[n])] += values[n]
            for n in range(len(slots)):
                scores[user, n] = totals[slots[n]]
    return scores
