"""Users' events in order, and the one rule that turns events into likes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, brief_kernel, find_keys, pair_keys
from crossrec.data.interactions import Interactions
from crossrec.data.user_rows import UserRows

NO_TIME = clock.EARLIEST - 1  # of an event whose time is unknown; to the models it is older than any other
NO_ORDER = 0


@dataclass(frozen=True)
class Histories(UserRows):
    """Each user's events from first to last. Events that mean nothing are left out, so no weight means a rejection."""

    weights: Floats
    hides: Flags  # whether the event keeps the item out of the user's lists
    ratings: Floats  # or NaN
    times: Ints  # in microseconds since 1970, or NO_TIME
    quantities: Floats  # how many were bought or returned, or NaN
    orders: Ints  # the same number for a user's events in one order, or NO_ORDER

    @cached_property
    def interactions(self) -> Interactions:
        """Adds up each user's events for each item.

        A like is as strong as the strongest event since the last rejection. A rejection stands until the user buys,
        likes or rates the item again. A return of fewer than they have bought is no rejection.
        """
        keys = self.items if len(self) == 1 else pair_keys(self.users, self.items)
        columns = (self.items, self.weights, self.hides, self.ratings, self.times, self.quantities)
        return Interactions(*_add_up(self.starts, keys.argsort(kind="stable"), *columns))

    def still_liked(self) -> Self:
        """Without rejections, and without the events of items that a rejection has left unliked."""
        if self.weights.all():
            return self
        likes = self.interactions.likes
        liked = find_keys(pair_keys(likes.users, likes.items), pair_keys(self.users, self.items)) >= 0
        return self.where(liked & (self.weights > 0))

    def last(self, count: int) -> Self:
        """Each user's last `count` events. Those at an unknown time are taken for the first."""
        rows, starts = _last(self.starts, self.times, count)
        return self._take(rows, starts)

    def renumbered(self, numbers: Ints) -> Self:
        """With item i as `numbers[i]`, and without the events of those that become negative."""
        items = numbers[self.items].astype(np.int32)
        return replace(self, items=items).where(items >= 0)

    def of_items(self, kept: Flags) -> Self:
        """Only the events of some items, which are numbered anew in the same order."""
        if kept.all():
            return self
        numbers = np.where(kept, kept.cumsum(dtype=np.int32) - 1, -1)
        own, rows = self.renumbered(numbers), self.interactions
        # The rows keep their order, so they need not be added up again, and mostly not even copied.
        vars(own)["interactions"] = replace(rows, items=numbers[rows.items]).where(kept[rows.items])
        return own

    @classmethod
    def of_likes(cls, starts: Ints, items: Ints, time: int = NO_TIME) -> Self:
        """Users who have liked some items, all at one time."""
        ones, gaps = np.ones(len(items), np.float32), np.full(len(items), np.nan, np.float32)
        times, orders = np.full(len(items), time), np.full(len(items), NO_ORDER, np.int32)
        return cls(starts, items.astype(np.int32), ones, ones > 0, gaps, times, gaps, orders)


@brief_kernel
def _add_up(
    starts: Ints,
    order: Ints,
    items: Ints,
    weights: Floats,
    hides: Flags,
    ratings: Floats,
    times: Ints,
    quantities: Floats,
) -> tuple[Ints, Ints, Floats, Flags, Flags, Floats, Ints]:
    """`order` lists the events by user, then by item, then from first to last."""
    size = len(items)
    row_starts, row_items = np.zeros(len(starts), np.int64), np.empty(size, np.int32)
    strongest, owned, rejected = np.zeros(size, np.float32), np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    last_ratings, last_times = np.empty(size, np.float32), np.empty(size, np.int64)
    row, held = -1, 0.0
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            event = order[at]
            if at == starts[user] or items[event] != row_items[row]:
                row, held = row + 1, 0.0
                row_items[row], last_ratings[row], last_times[row] = items[event], np.nan, NO_TIME
            is_rated = not np.isnan(ratings[event])
            if weights[event] > 0:
                strongest[row] = max(strongest[row], weights[event])
                if hides[event]:
                    owned[row], rejected[row] = True, False
                    held += 1.0 if np.isnan(quantities[event]) else quantities[event]
            elif quantities[event] < held and not is_rated:
                held -= quantities[event]
                continue
            else:
                strongest[row], rejected[row], held = 0, True, 0.0
            if is_rated:
                last_ratings[row] = ratings[event]
            last_times[row] = max(last_times[row], times[event])
        row_starts[user + 1] = row + 1
    end = row + 1
    return (
        row_starts,
        row_items[:end],
        strongest[:end],
        owned[:end],
        rejected[:end],
        last_ratings[:end],
        last_times[:end],
    )


@brief_kernel
def _last(starts: Ints, times: Ints, count: int) -> tuple[Ints, Ints]:
    kept_starts = np.zeros(len(starts), np.int64)
    for user in range(len(starts) - 1):
        kept_starts[user + 1] = kept_starts[user] + min(starts[user + 1] - starts[user], count)
    rows = np.empty(kept_starts[-1], np.int64)
    for user in range(len(starts) - 1):
        at = kept_starts[user + 1]
        for timed in (True, False):
            for event in range(starts[user + 1] - 1, starts[user] - 1, -1):
                if at == kept_starts[user]:
                    break
                if (times[event] != NO_TIME) == timed:
                    at -= 1
                    rows[at] = event
    return rows, kept_starts
