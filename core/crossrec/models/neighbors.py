"""Scores the items that were liked by the same people as the user's own."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel
from crossrec.models.base import BY_DOMAIN, SparseModel, SparseScores
from crossrec.models.inputs import ModelInput


@dataclass(frozen=True)
class Neighbors(SparseModel):
    """Item i's neighbours are `items[starts[i]:starts[i + 1]]`. Items past the end of `starts` have none."""

    signals = BY_DOMAIN

    starts: Ints
    items: Ints
    similarities: Floats

    def scores(self, users: ModelInput, weights: Floats) -> SparseScores:
        likes = users.likes
        return self.spread(likes.starts, likes.items, likes.weights, users.target, weights)

    def spread(self, starts: Ints, items: Ints, strengths: Floats, target: slice, weights: Floats) -> SparseScores:
        """Sums the neighbours of each user's `items`, each times its strength."""
        lists = (self.starts, self.items, self.similarities)
        return SparseScores(*_spread(*lists, starts, items, strengths, target.start, target.stop, weights))


@brief_kernel
def _spread(
    row_starts: Ints,
    neighbors: Ints,
    similarities: Floats,
    starts: Ints,
    liked: Ints,
    weights: Floats,
    target_start: int,
    target_stop: int,
    signal_weights: Floats,
) -> tuple[Ints, Ints, Floats]:
    size, known = 1, len(row_starts) - 1
    for item in liked:
        if item < known:
            size += row_starts[item + 1] - row_starts[item]
    positions, values = np.empty(size, np.int32), np.empty(size, np.float32)
    score_starts = np.zeros(len(starts), np.int64)
    size = 0
    for user in range(len(signal_weights)):
        # Keeps the term in proportion to the embeddings, whose queries grow little with the history.
        damping = max(starts[user + 1] - starts[user], 1) ** -0.5
        for n in range(starts[user], starts[user + 1]):
            item = liked[n]
            weight = damping * weights[n] * signal_weights[user, 0 if target_start <= item < target_stop else 1]
            if weight != 0 and item < known:
                for at in range(row_starts[item], row_starts[item + 1]):
                    positions[size], values[size] = neighbors[at] - target_start, weight * similarities[at]
                    size += target_start <= neighbors[at] < target_stop
        score_starts[user + 1] = size
    return score_starts, positions[:size], values[:size]
