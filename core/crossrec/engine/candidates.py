"""What the engine's stages hand on."""

from typing import Literal, NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.models.base import NOTHING

Strategy = Literal["personalized", "cross_domain", "similar", "bought_together", "popular"]


class Candidates(NamedTuple):
    """A row of items for each user, as positions in one domain. A short row is filled up with NOTHING and -inf."""

    positions: Ints  # (users, n)
    scores: Floats  # (users, n)
    strategies: list[Strategy]  # what each user's scores come from
    signals: Floats | None = None  # (users, signals, n) what a re-ranker makes its scores from

    def best(self, k: int) -> "Candidates":
        """Each user's best k, in the one order of every list: by score, and among equal scores by position."""
        return self.take(np.lexsort((self.positions, -self.scores))[:, :k])

    def take(self, places: Ints) -> "Candidates":
        """Each user's items at their row of `places`."""
        users = np.arange(len(places))[:, None]
        return Candidates(self.positions[users, places], self.scores[users, places], self.strategies)

    def joined(self, other: "Candidates") -> "Candidates":
        """Each user's items here, and then those in `other`."""
        both = Candidates(
            np.hstack([self.positions, other.positions]), np.hstack([self.scores, other.scores]), self.strategies
        )
        return both.take((both.positions == NOTHING).argsort(kind="stable"))

    def cut_to(self, lengths: Ints) -> "Candidates":
        beyond = np.arange(self.positions.shape[1]) >= lengths[:, None]
        return Candidates(
            np.where(beyond, NOTHING, self.positions), np.where(beyond, -np.inf, self.scores), self.strategies
        )

    @property
    def lengths(self) -> Ints:
        lengths: Ints = (self.positions != NOTHING).sum(axis=1)
        return lengths

    def of_user(self, user: int) -> tuple[Ints, Floats]:
        """One user's positions and scores, without the filling."""
        real = self.positions[user] != NOTHING
        return self.positions[user, real], self.scores[user, real]
