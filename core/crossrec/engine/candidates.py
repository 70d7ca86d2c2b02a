"""What the engine's stages hand on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from crossrec.arrays import Flags, Floats, Ints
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

    def beside(self, other: "Candidates") -> "Candidates":
        return Candidates(
            np.hstack([self.positions, other.positions]), np.hstack([self.scores, other.scores]), self.strategies
        )

    def joined(self, other: "Candidates") -> "Candidates":
        """Each user's items here, and then those in `other`, with all the filling last."""
        both = self.beside(other)
        return both.take((both.positions == NOTHING).argsort(kind="stable"))

    def keeping(self, kept: Flags) -> "Candidates":
        """With NOTHING in place of the others."""
        return Candidates(
            np.where(kept, self.positions, NOTHING), np.where(kept, self.scores, -np.inf), self.strategies
        )

    def cut_to(self, lengths: Ints) -> "Candidates":
        return self.keeping(np.arange(self.positions.shape[1]) < lengths[:, None])

    def padded(self, width: int) -> "Candidates":
        """At least so wide."""
        room = ((0, 0), (0, max(width - self.positions.shape[1], 0)))
        positions, scores = (
            np.pad(self.positions, room, constant_values=NOTHING),
            np.pad(self.scores, room, constant_values=-np.inf),
        )
        return Candidates(positions, scores, self.strategies)

    def shifted(self, first: int) -> "Candidates":
        """With the positions counted from `first`."""
        return self._replace(positions=np.where(self.positions == NOTHING, NOTHING, self.positions + first))

    @staticmethod
    def stacked(parts: Sequence["Candidates"]) -> "Candidates":
        """The users of several equally wide lists."""
        positions, scores, strategies, _ = zip(*parts, strict=True)
        return Candidates(np.vstack(positions), np.vstack(scores), [each for own in strategies for each in own])

    @property
    def lengths(self) -> Ints:
        lengths: Ints = (self.positions != NOTHING).sum(axis=1)
        return lengths

    def of_user(self, user: int) -> tuple[Ints, Floats]:
        """One user's positions and scores, without the filling."""
        real = self.positions[user] != NOTHING
        return self.positions[user, real], self.scores[user, real]
