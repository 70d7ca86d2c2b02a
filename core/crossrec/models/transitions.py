"""Scores the items that other users went on to after the user's latest ones, and those that they came from."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel
from crossrec.models.base import SparseModel, SparseScores
from crossrec.models.inputs import ModelInput
from crossrec.models.neighbors import Neighbors

_EVENTS = 10


@dataclass(frozen=True)
class Transitions(SparseModel):
    signals = ("after", "before")

    after: Neighbors
    before: Neighbors
    decay: float  # each of a user's events counts this share of the next

    def scores(self, users: ModelInput, weights: Floats) -> SparseScores:
        after, before = users.once(self, self._spread)
        return SparseScores.total([after.scaled(weights[:, 0]), before.scaled(weights[:, 1])], len(weights))

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        return np.concatenate([each.at(positions)[:, None] for each in users.once(self, self._spread)], axis=1)

    def _spread(self, users: ModelInput) -> list[SparseScores]:
        events, ones = users.recent, np.ones((len(users.histories), 2), np.float32)
        strengths = _strengths(events.starts, self.decay)
        return [
            each.spread(events.starts, events.items, strengths, users.target, ones)
            for each in (self.after, self.before)
        ]


@brief_kernel
def _strengths(starts: Ints, decay: float) -> Floats:
    strengths = np.zeros(starts[-1], np.float32)
    for user in range(len(starts) - 1):
        count = starts[user + 1] - starts[user]
        for later in range(min(count, _EVENTS)):
            # The root undoes the damping of long histories, which the decay has seen to.
            strengths[starts[user + 1] - 1 - later] = decay**later * np.sqrt(count)
    return strengths
