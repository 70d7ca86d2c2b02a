"""Scores the items of one domain with a weighted sum of the models' signals.

Here an item goes by its position in the domain: its number less that of the domain's first item.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Flags, Floats, Ints, brief_kernel
from crossrec.data.histories import NO_TIME, Histories
from crossrec.models.base import DenseModel, ModelInput, RankingModel, SparseModel, SparseScores
from crossrec.models.linear import dot

LONGEST_HISTORY = 1_000  # likes in each domain that make a query; hiding seen items has no such cap
_FULL_HISTORY = 5  # likes, from which on a user gets the weights of the warm group alone


class UserGroup(IntEnum):
    """Where a user has likes, as seen from the target domain. Each group has blend weights of its own."""

    WARM = 0  # in the target domain
    COLD = 1  # only elsewhere
    EMPTY = 2  # nowhere
    SINGLE = 3  # just one, in the target domain. With a few more, a user's weights lie between these and WARM's


class Queries(NamedTuple):
    """All that is needed of some users to score any item for them."""

    vectors: Floats  # (users, width): the dense models' queries side by side
    sparse: SparseScores
    groups: Ints  # (users,) WARM, COLD or EMPTY


@dataclass(frozen=True)
class Blend:
    domain_starts: Ints  # (domains + 1,) the first item of each domain
    domain: int
    models: dict[str, RankingModel]
    weights: dict[str, Floats]  # for each model, (user groups, its signals)
    half_life: float | None = None  # of a like, in microseconds
    undated_items: Ints | None = None  # such as a free gift: so common that a late like of one shows no change of taste
    scales_up_weak_likes: bool = True  # without this, popularity drowns a history of a few views

    @cached_property
    def target(self) -> slice:
        return slice(int(self.domain_starts[self.domain]), int(self.domain_starts[self.domain + 1]))

    @property
    def size(self) -> int:
        return int(self.target.stop - self.target.start)

    @cached_property
    def tables(self) -> list[Floats]:
        return [model.rows_of(self.target) for model in self.models.values() if isinstance(model, DenseModel)]

    @cached_property
    def personal(self) -> Flags:
        """(user groups,) whether a group's history has any say in its scores."""
        used = [self.weights[name] for name, model in self.models.items() if model.personal]
        return np.array([any(rows[group].any() for rows in used) for group in UserGroup])

    def prepare(self, histories: Histories) -> ModelInput:
        rows = histories.interactions
        likes = rows.where((rows.weights > 0) & (rows.items < self.domain_starts[-1]))
        likes = likes.latest(LONGEST_HISTORY, self.domain_starts)
        likes = likes.at_full_strength() if self.scales_up_weak_likes else likes
        if self.half_life and self.undated_items is not None:
            likes = replace(likes, times=np.where(np.isin(likes.items, self.undated_items), NO_TIME, likes.times))
        return ModelInput(histories, likes.faded(self.half_life) if self.half_life else likes, self.target)

    def queries(self, histories: Histories) -> Queries:
        users = self.prepare(histories)
        return self._queries(users, *self._group_shares(users))

    def affinities(self, histories: Histories) -> Queries:
        """Queries for what the histories add to a score, without the part that all users share."""
        users = self.prepare(histories)
        shares = self._group_shares(users)
        blank = self.prepare(histories.where(histories.items < 0))
        queries, shared = self._queries(users, *shares), self._queries(blank, *shares)
        return queries._replace(vectors=queries.vectors - shared.vectors)

    def vectors(self, positions: Ints | slice) -> Floats:
        """(positions, width): the dense models' item rows side by side."""
        return np.concatenate([table[positions] for table in self.tables], axis=1)

    def scores(self, queries: Queries, positions: Ints) -> Floats:
        """The exact score of each user for their row of `positions` (users, n); -inf for NOTHING."""
        scores, column = queries.sparse.at(positions, self.size), 0
        for table in self.tables:
            _add_dots(scores, queries.vectors, column, table, positions)
            column += table.shape[1]
        return scores

    def _group_shares(self, users: ModelInput) -> tuple[Ints, Floats]:
        return _assign_groups(users.likes.starts, users.likes.items, self.target.start, self.target.stop)

    def _queries(self, users: ModelInput, groups: Ints, shares: Floats) -> Queries:
        vectors, sparse = [], []
        for name, model in self.models.items():
            if isinstance(model, DenseModel):
                vectors.append(model.queries(users, shares @ self.weights[name]))
            elif isinstance(model, SparseModel):
                sparse.append(model.scores(users, shares @ self.weights[name]))
        return Queries(np.concatenate(vectors, axis=1), SparseScores.total(sparse, len(groups)), groups)


@brief_kernel
def _assign_groups(starts: Ints, items: Ints, target_start: int, target_stop: int) -> tuple[Ints, Floats]:
    """Each user's group, and (users, groups) the share that each group's weights have in theirs."""
    groups, shares = (
        np.empty(len(starts) - 1, np.int64),
        np.zeros((len(starts) - 1, UserGroup.SINGLE.value + 1), np.float32),
    )
    for user in range(len(groups)):
        count = starts[user + 1] - starts[user]
        groups[user] = UserGroup.COLD.value if count else UserGroup.EMPTY.value
        for n in range(starts[user], starts[user + 1]):
            if target_start <= items[n] < target_stop:
                groups[user] = UserGroup.WARM.value
        if groups[user] == UserGroup.WARM.value:
            shares[user, UserGroup.SINGLE.value] = max(_FULL_HISTORY - count, 0) / (_FULL_HISTORY - 1)
        shares[user, groups[user]] = 1 - shares[user, UserGroup.SINGLE.value]
    return groups, shares


@brief_kernel
def _add_dots(scores: Floats, vectors: Floats, column: int, table: Floats, positions: Ints) -> None:
    for user in range(len(positions)):
        query = vectors[user, column : column + table.shape[1]]
        for n in range(positions.shape[1]):
            scores[user, n] += dot(query, table[positions[user, n]])
