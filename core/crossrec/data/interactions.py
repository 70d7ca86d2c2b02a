"""What users' events add up to: one row for each pair of a user and an item. `histories` has the rule."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossrec.arrays import Flags, Floats, Ints, brief_kernel
from crossrec.data.user_rows import UserRows


@dataclass(frozen=True)
class Interactions(UserRows):
    """Each user's rows are in order of item number. A row with a weight above 0 is a like."""

    weights: Floats  # how strongly the user likes the item
    owned: Flags  # whether they have had it: bought, watched or rated it well
    rejected: Flags  # whether they have disliked, returned or badly rated it since
    ratings: Floats  # the latest one, or NaN
    times: Ints  # of the latest event, or NO_TIME

    @property
    def likes(self) -> Self:
        return self.where(self.weights > 0)

    def latest(self, count: int, domain_starts: Ints) -> Self:
        """At most the `count` latest rows of each user in each domain."""
        if len(self.items) <= count or np.diff(self.starts).max() <= count:
            return self
        groups = self.users.astype(np.int64) * len(domain_starts) + domain_starts.searchsorted(self.items, "right")
        order = np.lexsort((self.times, groups))
        keep = np.empty(len(order), bool)
        keep[order] = groups.searchsorted(groups, "right") - np.arange(len(order)) <= count
        return self.where(keep)

    def faded(self, half_life: float) -> Self:
        """Shifts each user's weight toward their latest likes, keeping its sum. The oldest still count a tenth."""
        return replace(self, weights=_fade(self.starts, self.weights, self.times, half_life))

    def at_full_strength(self) -> Self:
        """Scales up the weights of a user who has only weak likes, such as views, until the strongest is 1."""
        return replace(self, weights=_scale_up(self.starts, self.weights))


@brief_kernel
def _scale_up(starts: Ints, weights: Floats) -> Floats:
    scaled = weights.copy()
    for user in range(len(starts) - 1):
        strongest = np.float32(0)
        for row in range(starts[user], starts[user + 1]):
            strongest = max(strongest, weights[row])
        if 0 < strongest < 1:
            for row in range(starts[user], starts[user + 1]):
                scaled[row] /= strongest
    return scaled


@brief_kernel
def _fade(starts: Ints, weights: Floats, times: Ints, half_life: float) -> Floats:
    faded = np.empty(len(weights), np.float32)
    for user in range(len(starts) - 1):
        newest = starts[user]
        for row in range(starts[user], starts[user + 1]):
            if times[row] > times[newest]:
                newest = row
        before, after = 0.0, 0.0
        for row in range(starts[user], starts[user + 1]):
            faded[row] = weights[row] * (0.1 + 0.9 * 0.5 ** ((times[newest] - times[row]) / half_life))
            before, after = before + weights[row], after + faded[row]
        for row in range(starts[user], starts[user + 1]):
            faded[row] *= before / after
    return faded
