"""Scores the items that other users went on to after the user's latest ones, and those that they came from."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats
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
        events = users.recent.last(_EVENTS)
        lengths = np.diff(events.starts)
        later = events.starts[1:].repeat(lengths) - 1 - np.arange(len(events.items))
        # The root undoes the damping of long histories, which the decay has seen to.
        strengths = (self.decay**later * np.sqrt(lengths).repeat(lengths)).astype(np.float32)
        parts = [
            lists.spread(events.starts, events.items, strengths, users.target, weights[:, [signal, signal]].copy())
            for signal, lists in enumerate((self.after, self.before))
            if weights[:, signal].any()
        ]
        return SparseScores.total(parts, len(weights))
