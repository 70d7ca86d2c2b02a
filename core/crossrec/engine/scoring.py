"""Scores any item of a domain for some users. A score never depends on what else is in the list."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.engine.candidates import Candidates, Strategy
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.engine.live_counts import Bestsellers, LiveCounts
from crossrec.models.base import NOTHING
from crossrec.models.blend import Queries


@dataclass(frozen=True)
class Scorer:
    """Users whose strategy is `popular` are scored by the live counts, and the others by the blend."""

    items: DomainCatalog
    strategies: list[Strategy]
    queries: Queries | None  # None if all the users get the popular items
    counts: LiveCounts
    counted_since: int | None  # None for all time

    @cached_property
    def popular_users(self) -> list[int]:
        return [user for user, strategy in enumerate(self.strategies) if strategy == "popular"]

    @property
    def bestsellers(self) -> Bestsellers:
        return self.counts.bestsellers(self.items.size, self.counted_since)

    def score(self, positions: Ints) -> Candidates:
        """Scores each user's row of `positions` (users, n), and keeps their order."""
        scores = self._blend_scores(positions)
        for user in self.popular_users:
            real = positions[user] != NOTHING
            scores[user, real] = self.bestsellers.scores[positions[user, real]]
        return Candidates(positions, scores, self.strategies)

    def new_item_scores(self, user: int) -> Floats:
        """One user's score for each of the domain's new items."""
        if self.queries is None or self.strategies[user] == "popular":
            return self.bestsellers.scores[self.items.trained :]
        return self.items.new_items.scores(self.queries.vectors[user])

    def _blend_scores(self, positions: Ints) -> Floats:
        items = self.items
        if items.ranker is None or self.queries is None:
            return np.full(positions.shape, -np.inf, np.float32)
        if not items.new_ids:
            return items.ranker.blend.scores(self.queries, positions)
        is_new = positions >= items.trained
        scores = items.ranker.blend.scores(self.queries, np.where(is_new, NOTHING, positions))
        for user in np.flatnonzero(is_new.any(axis=1)).tolist():
            scores[user, is_new[user]] = self.new_item_scores(user)[positions[user, is_new[user]] - items.trained]
        return scores
