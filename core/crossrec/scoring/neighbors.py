"""The sparse term of a score: items that were liked by the same people as the user's own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel
from crossrec.scoring.histories import Histories


class SparseScores(NamedTuple):
    """For each user, amounts to add at some positions in a domain. A position may come more than once."""

    starts: Ints
    positions: Ints
    values: Floats


def no_scores(users: int) -> SparseScores:
    return SparseScores(np.zeros(users + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


@dataclass(frozen=True)
class Neighbors:
    """Item i's neighbours are `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ints
    similarities: Floats

    def scores(self, likes: Histories, target: slice, mix: Floats) -> SparseScores:
        """`mix` (users, 2) weighs the neighbours of likes in the target domain, and of likes elsewhere."""
        return SparseScores(
            *_spread(
                *(self.starts, self.items, self.similarities),
                *(likes.starts, likes.items, likes.weights),
                *(target.start, target.stop, mix),
            )
        )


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
    mix: Floats,
) -> tuple[Ints, Ints, Floats]:
    size = 1
    for item in liked:
        size += row_starts[item + 1] - row_starts[item]
    positions, values = np.empty(size, np.int32), np.empty(size, np.float32)
    score_starts = np.zeros(len(starts), np.int64)
    size = 0
    for user in range(len(mix)):
        # Keeps the term in proportion to the embeddings, whose queries grow little with the history.
        damping = max(starts[user + 1] - starts[user], 1) ** -0.5
        for n in range(starts[user], starts[user + 1]):
            item = liked[n]
            weight = damping * weights[n] * mix[user, 0 if target_start <= item < target_stop else 1]
            if weight != 0:
                for at in range(row_starts[item], row_starts[item + 1]):
                    positions[size], values[size] = neighbors[at] - target_start, weight * similarities[at]
                    size += target_start <= neighbors[at] < target_stop
        score_starts[user + 1] = size
    return score_starts, positions[:size], values[:size]
