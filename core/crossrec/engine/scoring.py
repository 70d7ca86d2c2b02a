"""Scores any item of a domain for some users. A score never depends on what else is in the list."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.engine.candidates import Candidates, Strategy
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.engine.live_counts import Bestsellers, LiveCounts
from crossrec.engine.new_items import UNKNOWN_SCORE
from crossrec.models.base import NOTHING
from crossrec.models.blend import Queries
from crossrec.models.inputs import ModelInput
from crossrec.models.reranker import Reranker


@dataclass(frozen=True)
class Scorer:
    """The first stage is the live counts for users whose strategy is `popular`, and the blend for the others.

    The re-ranker has the last word for the users in `reranked`.
    """

    items: DomainCatalog
    strategies: list[Strategy]
    counts: LiveCounts
    counted_period: tuple[int, int] | None  # None for all time
    users: ModelInput | None = None  # None if the domain has no model
    queries: Queries | None = None  # None if all the users get the popular items
    reranker: Reranker | None = None
    reranked: list[int] | None = None

    @cached_property
    def popular_users(self) -> list[int]:
        return [user for user, strategy in enumerate(self.strategies) if strategy == "popular"]

    @property
    def bestsellers(self) -> Bestsellers:
        return self.counts.bestsellers(self.items.size, self.counted_period)

    def score(self, positions: Ints) -> Candidates:
        """The final score of each user's row of `positions` (users, n), which keep their order."""
        if not (self.reranker and self.reranked):
            return self.first_stage(positions)
        signals = self.signals(positions)
        scores = self.reranker.scores(signals)
        scores[positions == NOTHING] = -np.inf
        if len(self.reranked) < len(positions):
            others = np.setdiff1d(np.arange(len(positions)), self.reranked)
            scores[others] = self.first_stage(positions).scores[others]
        return Candidates(positions, scores, self.strategies, signals)

    def signals(self, positions: Ints) -> Floats:
        assert self.items.ranker
        assert self.users
        return self.items.ranker.blend.signals_at(self.users, positions)

    def first_stage(self, positions: Ints) -> Candidates:
        scores = self._blend_scores(positions)
        for user in self.popular_users:
            real = positions[user] != NOTHING
            scores[user, real] = self.bestsellers.scores[positions[user, real]]
        return Candidates(positions, scores, self.strategies)

    def new_item_scores(self, user: int) -> Floats:
        """One user's first-stage score for each of the domain's new items."""
        trained, sparse = self.items.trained, self.queries and self.queries.sparse
        if self.queries is None or sparse is None or self.strategies[user] == "popular":
            return self.bestsellers.scores[trained:]
        scores, own = self.items.new_items.scores(self.queries.vectors[user]), slice(*sparse.starts[user : user + 2])
        if (is_new := sparse.positions[own] >= trained).any():
            extra = np.bincount(sparse.positions[own][is_new] - trained, sparse.values[own][is_new], len(scores))
            scores = np.where((scores == UNKNOWN_SCORE) & (extra != 0), 0, scores) + extra.astype(np.float32)
        return scores

    def _blend_scores(self, positions: Ints) -> Floats:
        items = self.items
        if items.ranker is None or self.queries is None:
            return np.full(positions.shape, -np.inf, np.float32)
        scores = items.ranker.blend.scores(self.queries, positions)
        if items.new_ids:
            is_new = positions >= items.trained
            for user in np.flatnonzero(is_new.any(axis=1)).tolist():
                scores[user, is_new[user]] = self.new_item_scores(user)[positions[user, is_new[user]] - items.trained]
        return scores
