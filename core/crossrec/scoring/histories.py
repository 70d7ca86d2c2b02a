"""What users' events add up to: one row for each pair of a user and an item."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from crossrec.arrays import Flags, Floats, Ints, brief_kernel, offsets


@dataclass(frozen=True)
class Histories:
    """The rows of some users, user by user, each user's in order of item number. A request has one user."""

    starts: Ints  # (users + 1,)
    items: Ints
    weights: Floats  # how strong a like this is; 0 for none
    hidden: Flags  # whether the item is kept out of this user's recommendations
    ratings: Floats  # the latest one, or NaN
    times: Ints  # of the latest event

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def users(self) -> Ints:
        """The user of each row."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def where(self, keep: Flags) -> Self:
        """The same users with only some of their rows."""
        rows = keep.nonzero()[0]
        return self._take(rows, rows.searchsorted(self.starts))

    def of_users(self, users: Ints) -> Self:
        lengths = self.starts[users + 1] - self.starts[users]
        starts = offsets(lengths)
        return self._take(np.arange(starts[-1]) + np.repeat(self.starts[users] - starts[:-1], lengths), starts)

    def renumbered(self, numbers: Ints) -> Self:
        """With item i as `numbers[i]`, and without those that become negative. The order of items must hold."""
        items = numbers.astype(np.int32)[self.items]
        return replace(self, items=items).where(items >= 0)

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

    def _take(self, rows: Ints, starts: Ints) -> Self:
        return type(self)(starts, *[getattr(self, name)[rows] for name in _COLUMNS])


_COLUMNS = [field.name for field in fields(Histories)][1:]


def summarize(
    starts: Ints, items: Ints, weights: Floats, hides: Flags, ratings: Floats, middles: Floats, times: Ints
) -> tuple[Histories, Ints]:
    """Reduces events to histories, and gives the first event of each row too.

    User u's events are `starts[u]:starts[u + 1]`, sorted by item, then time, then arrival. `weights` and `hides`
    come from each event's type, and `middles` from its domain's rating scale.
    """
    first, strongest, hidden, latest, last_times = _summarize(starts, items, weights, hides, ratings, middles, times)
    return Histories(first.searchsorted(starts), items[first], strongest, hidden, latest, last_times), first


@brief_kernel
def _summarize(
    starts: Ints, items: Ints, weights: Floats, hides: Flags, ratings: Floats, middles: Floats, times: Ints
) -> tuple[Ints, Floats, Flags, Floats, Ints]:
    size = len(items)
    first, last_times = np.empty(size, np.int64), np.empty(size, np.int64)
    strongest, latest, hidden = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.bool_)
    row = -1
    for user in range(len(starts) - 1):
        for event in range(starts[user], starts[user + 1]):
            if event == starts[user] or items[event] != items[event - 1]:
                row += 1
                first[row], strongest[row], hidden[row], latest[row] = event, 0, False, np.nan
            weight, hide = weights[event], hides[event]
            if ratings[event] == ratings[event]:
                rejected = ratings[event] < middles[event] or (hide and weight == 0)
                weight, hide = np.float32(0) if rejected else max(weight, np.float32(1)), True
                latest[row] = ratings[event]
            strongest[row] = 0 if hide and weight == 0 else max(strongest[row], weight)
            hidden[row] |= hide
            last_times[row] = times[event]
    row += 1
    return first[:row], strongest[:row], hidden[:row], latest[:row], last_times[:row]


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
