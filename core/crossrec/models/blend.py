"""Scores the items of one domain with a weighted sum of the models' signals.

Here an item goes by its position in the domain: its number less that of the domain's first item.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, brief_kernel
from crossrec.data.histories import NO_TIME, Histories
from crossrec.data.interactions import Interactions
from crossrec.models.base import NOTHING, DenseModel, RankingModel, SparseModel, SparseScores, add_dots
from crossrec.models.inputs import LiveItems, ModelInput

LONGEST_HISTORY = 1_000  # likes in each domain that make a query; hiding seen items has no such cap
_FULL_HISTORY = 5  # likes, from which on a user gets the weights of the warm group alone
_NEW_LIKES = 10  # of items that the model lacks, for which trained items stand in
_NOTHING_LIVE = LiveItems()


class UserGroup(IntEnum):
    """Where a user has likes, as seen from the target domain. Each group has blend weights of its own."""

    WARM = 0  # in the target domain
    COLD = 1  # only elsewhere
    EMPTY = 2  # nowhere
    SINGLE = 3  # just one, in the target domain. With a few more, a user's weights lie between these and WARM's
    BASKET = 4  # not a user, but a cart that has an item of the target domain


class Queries(NamedTuple):
    """All that is needed of some users to score any item for them."""

    vectors: Floats  # (users, width): the dense models' queries side by side
    sparse: SparseScores
    groups: Ints  # (users,) WARM, COLD, EMPTY or BASKET


@dataclass(frozen=True)
class Blend:
    domain_starts: Ints  # (domains + 1,) the first item of each domain
    domain: int
    models: dict[str, RankingModel]  # some may have no weight, and be there for a re-ranker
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

    @cached_property
    def informants(self) -> dict[str, RankingModel]:
        """The models whose signals a re-ranker gets."""
        return {name: model for name, model in self.models.items() if model.informs_reranker}

    def prepare(self, histories: Histories, moments: Ints | None = None, live: LiveItems = _NOTHING_LIVE) -> ModelInput:
        """`moments` (users,) is now by default."""
        moments = np.full(len(histories), clock.now()) if moments is None else moments
        users = ModelInput(histories, histories.interactions.likes, self.target, moments, live, self.undated_items)
        likes = users.likes if users.likes.items.max(initial=0) < self.domain_starts[-1] else self._trained_likes(users)
        likes = likes.latest(LONGEST_HISTORY, self.domain_starts)
        likes = likes.at_full_strength() if self.scales_up_weak_likes else likes
        if self.half_life and self.undated_items is not None:
            likes = replace(
                likes, times=np.where((likes.items[:, None] == self.undated_items).any(axis=1), NO_TIME, likes.times)
            )
        likes = likes.faded(self.half_life) if self.half_life else likes
        return ModelInput(histories, likes, self.target, moments, live, self.undated_items)

    def queries(self, users: ModelInput, *, baskets: bool = False) -> Queries:
        return self._queries(users, *self._group_shares(users, baskets))

    def affinities(self, users: ModelInput) -> Queries:
        """Queries for what the histories add to a score, without the part that all users share."""
        shares, blank = self._group_shares(users, False), users.histories.where(users.histories.items < 0)
        queries, shared = (
            self._queries(each, *shares) for each in (users, self.prepare(blank, users.moments, users.live))
        )
        return queries._replace(vectors=queries.vectors - shared.vectors)

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        """(users, signals, n): every signal of the informants, in order."""
        return np.concatenate([model.signals_at(users, positions) for model in self.informants.values()], axis=1)

    def vectors(self, positions: Ints | slice) -> Floats:
        """(positions, width): the dense models' item rows side by side."""
        return np.concatenate([table[positions] for table in self.tables], axis=1)

    def scores(self, queries: Queries, positions: Ints) -> Floats:
        """The exact score of each user for their row of `positions` (users, n); -inf for NOTHING.

        For a new item, it is only the sparse models' part.
        """
        scores, column = queries.sparse.at(positions), 0
        for table in self.tables:
            add_dots(scores, queries.vectors, column, table, positions)
            column += table.shape[1]
        scores[positions == NOTHING] = -np.inf
        return scores

    @cached_property
    def _weighted_sparse(self) -> list[tuple[SparseModel, Floats]]:
        pairs = ((model, self.weights[name]) for name, model in self.models.items())
        return [(model, weights) for model, weights in pairs if isinstance(model, SparseModel) and weights.any()]

    def _trained_likes(self, users: ModelInput) -> Interactions:
        """The likes, with each user's latest few of new items shared out among trained items that are like them."""
        likes, is_new = users.likes, users.likes.items >= self.domain_starts[-1]
        new, trained = likes.where(is_new).latest(_NEW_LIKES, self.domain_starts), likes.where(~is_new)
        parts = [(trained.users, trained.items, trained.weights, trained.times)]
        for user, item, weight, time in zip(new.users, new.items.tolist(), new.weights, new.times, strict=True):
            if found := next(filter(None, (model.stand_ins(users, item) for model in self.models.values())), None):
                parts.append((np.full(len(found[0]), user), found[0], weight * found[1], np.full(len(found[0]), time)))
        if len(parts) == 1:
            return trained
        owners, items, weights, times = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = owners.argsort(kind="stable")
        events = Histories.of_likes(owners[order].searchsorted(np.arange(len(likes) + 1)), items[order])
        return replace(events, weights=weights[order].astype(np.float32), times=times[order]).interactions

    def _group_shares(self, users: ModelInput, baskets: bool) -> tuple[Ints, Floats]:
        return _assign_groups(users.likes.starts, users.likes.items, self.target.start, self.target.stop, baskets)

    def _queries(self, users: ModelInput, groups: Ints, shares: Floats) -> Queries:
        dense = ((model, self.weights[name]) for name, model in self.models.items())
        vectors = [model.queries(users, shares @ weights) for model, weights in dense if isinstance(model, DenseModel)]
        sparse = [model.scores(users, shares @ weights) for model, weights in self._weighted_sparse]
        return Queries(np.concatenate(vectors, axis=1), SparseScores.total(sparse, len(groups)), groups)


@brief_kernel
def _assign_groups(
    starts: Ints, items: Ints, target_start: int, target_stop: int, baskets: bool
) -> tuple[Ints, Floats]:
    """Each user's group, and (users, groups) the share that each group's weights have in theirs."""
    groups, shares = (
        np.empty(len(starts) - 1, np.int64),
        np.zeros((len(starts) - 1, UserGroup.BASKET.value + 1), np.float32),
    )
    for user in range(len(groups)):
        count = starts[user + 1] - starts[user]
        groups[user] = UserGroup.COLD.value if count else UserGroup.EMPTY.value
        for n in range(starts[user], starts[user + 1]):
            if target_start <= items[n] < target_stop:
                groups[user] = UserGroup.BASKET.value if baskets else UserGroup.WARM.value
        if groups[user] == UserGroup.WARM.value:
            shares[user, UserGroup.SINGLE.value] = max(_FULL_HISTORY - count, 0) / (_FULL_HISTORY - 1)
        shares[user, groups[user]] = 1 - shares[user, UserGroup.SINGLE.value]
    return groups, shares
