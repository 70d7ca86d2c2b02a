"""Ranks the items of one domain with a blend of models.

Here an item goes by its position in the domain: its number less that of the domain's first item.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Flags, Floats, Ints, brief_kernel
from crossrec.scoring.histories import Histories
from crossrec.scoring.linear import dot
from crossrec.scoring.members import Embedding, rows_for
from crossrec.scoring.neighbors import Neighbors, SparseScores, no_scores
from crossrec.scoring.scan import NOTHING, Filter, ScanIndex

POPULARITY, NEIGHBORS = "popularity", "neighbors"
LONGEST_HISTORY = 1_000  # likes in each domain that make a query; hiding seen items has no such cap


class Group(IntEnum):
    """Where a user has likes, as seen from the target domain. Each group has blend weights of its own."""

    WARM = 0  # in the target domain
    COLD = 1  # only elsewhere
    EMPTY = 2  # nowhere


class Queries(NamedTuple):
    vectors: Floats  # (users, width): the members' queries side by side
    sparse: SparseScores


@dataclass(frozen=True)
class Blend:
    """A score is the sum of the embeddings' dot products and the neighbour term."""

    domain_starts: Ints
    domain: int
    embeddings: dict[str, Embedding]
    neighbors: Neighbors | None
    mixes: dict[str, Floats]  # for each member, (groups, 2): the weights of its two signals
    half_life: float | None = None  # of a like, in microseconds

    @cached_property
    def target(self) -> slice:
        return slice(int(self.domain_starts[self.domain]), int(self.domain_starts[self.domain + 1]))

    @property
    def size(self) -> int:
        return int(self.target.stop - self.target.start)

    @cached_property
    def tables(self) -> list[Floats]:
        return [rows_for(member, self.target) for member in self.embeddings.values()]

    @cached_property
    def personal(self) -> Flags:
        """(groups,) whether a group's history has any say in its scores."""
        return np.array([any(mix[g].any() for name, mix in self.mixes.items() if name != POPULARITY) for g in Group])

    def likes(self, histories: Histories) -> Histories:
        """The part of the histories that queries are made from."""
        liked = histories.weights > 0
        likes = (histories if liked.all() else histories.where(liked)).latest(LONGEST_HISTORY, self.domain_starts)
        return likes.faded(self.half_life) if self.half_life else likes

    def groups(self, likes: Histories) -> Ints:
        return _groups(likes.starts, likes.items, self.target.start, self.target.stop)

    def queries(self, likes: Histories, groups: Ints) -> Queries:
        mixes = {name: mix.take(groups, axis=0) for name, mix in self.mixes.items()}
        vectors = [member.queries(likes, self.target, mixes[name]) for name, member in self.embeddings.items()]
        sparse = self.neighbors.scores(likes, self.target, mixes[NEIGHBORS]) if self.neighbors else None
        return Queries(np.concatenate(vectors, axis=1), sparse or no_scores(len(likes)))

    def affinities(self, likes: Histories) -> Queries:
        """Queries for what the likes add to a score, without the part that every user shares."""
        groups = self.groups(likes)
        queries, shared = self.queries(likes, groups), self.queries(likes.where(likes.weights < 0), groups)
        return Queries(queries.vectors - shared.vectors, queries.sparse)

    def vectors(self, positions: Ints | slice) -> Floats:
        """(positions, width): the members' item rows side by side."""
        return np.concatenate([table[positions] for table in self.tables], axis=1)

    def scores(self, queries: Queries, positions: Ints) -> Floats:
        """The exact score of each user for their row of `positions` (users, n); -inf for NOTHING."""
        scores = sparse_scores(*queries.sparse, self.size, positions)
        column = 0
        for table in self.tables:
            _add_dots(scores, queries.vectors, column, table, positions)
            column += table.shape[1]
        return scores


@dataclass(frozen=True)
class Ranker:
    blend: Blend
    index: ScanIndex

    def top(self, queries: Queries, allowed: Filter, k: int) -> tuple[Ints, Floats]:
        """Each user's best k positions with their exact scores, both (users, k), padded with NOTHING and -inf."""
        positions = self.index.shortlist(queries.vectors, queries.sparse, allowed, k)
        scores = self.blend.scores(queries, positions)
        order = best_first(positions, scores)[:, :k]
        users = np.arange(len(order))[:, None]
        return positions[users, order], scores[users, order]

    def directions(self, positions: Ints) -> Floats:
        """Unit vectors that tell some items apart: theirs as users' queries weigh them, less their mean."""
        vectors = self.blend.vectors(positions) @ self.index.item_basis
        vectors -= vectors.mean(axis=0)
        directions: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return directions


def hidden_positions(histories: Histories, target: slice) -> tuple[Ints, Ints]:
    """A domain's items that each user must not be shown: where each user's run starts, and the positions."""
    rows = (histories.hidden & (histories.items >= target.start) & (histories.items < target.stop)).nonzero()[0]
    return rows.searchsorted(histories.starts), histories.items[rows] - np.int64(target.start)


def best_first(positions: Ints, scores: Floats) -> Ints:
    """The one order of every ranking, along the last axis: by score, and among equal scores by position."""
    return np.lexsort((positions, -scores))


@brief_kernel
def _groups(starts: Ints, items: Ints, target_start: int, target_stop: int) -> Ints:
    groups = np.empty(len(starts) - 1, np.int64)
    for user in range(len(groups)):
        groups[user] = Group.EMPTY.value if starts[user] == starts[user + 1] else Group.COLD.value
        for n in range(starts[user], starts[user + 1]):
            if target_start <= items[n] < target_stop:
                groups[user] = Group.WARM.value
    return groups


@brief_kernel
def sparse_scores(starts: Ints, touched: Ints, values: Floats, size: int, positions: Ints) -> Floats:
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


@brief_kernel
def _add_dots(scores: Floats, vectors: Floats, column: int, table: Floats, positions: Ints) -> None:
    for user in range(len(positions)):
        query = vectors[user, column : column + table.shape[1]]
        for n in range(positions.shape[1]):
            scores[user, n] += dot(query, table[positions[user, n]])
