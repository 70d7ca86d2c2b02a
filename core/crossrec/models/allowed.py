"""Which of a domain's items each user may be shown."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Flags, Ints, brief_kernel
from crossrec.models.base import NOTHING
from crossrec.models.lookup import EMPTY, enter, new_table, slot_of


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Some positions in a domain. Many requests share one, and so what is derived from it."""

    flags: Flags
    _rows: list[tuple[Ints, Ints]] = field(default_factory=list, init=False)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.flags))

    @cached_property
    def positions(self) -> Ints:
        return self.flags.nonzero()[0]

    def rows_in(self, rows: Ints) -> Ints:
        """Its sorted rows in an index that has position p in `rows[p]`, and lacks the positions past those."""
        if not self._rows or self._rows[-1][0] is not rows:
            self._rows.append((rows, np.sort(rows[self.positions[: self.positions.searchsorted(len(rows))]])))
        return self._rows[-1][1]


class Allowed(NamedTuple):
    """The admitted items, less each user's own blocked ones."""

    admitted: ItemSet
    blocked_starts: Ints  # (users + 1,)
    blocked: Ints  # positions; any that is out of range is ignored

    def blocking(self, positions: Ints) -> "Allowed":
        """With each user's row of `positions` (users, n) blocked too."""
        count = positions.shape[1]
        blocked = np.insert(self.blocked, self.blocked_starts[1:].repeat(count), positions.ravel())
        return self._replace(
            blocked_starts=self.blocked_starts + count * np.arange(len(positions) + 1), blocked=blocked
        )

    def distinct(self, positions: Ints) -> Ints:
        """Each user's row of `positions` (users, n), with NOTHING for those that are not allowed or came before."""
        return _distinct(self.admitted.flags, self.blocked_starts, self.blocked, positions)

    def first(self, user: int, order: Ints, k: int) -> Ints:
        """The first k positions in `order` that a user may be shown."""
        blocked = self.blocked[self.blocked_starts[user] : self.blocked_starts[user + 1]]
        return _first(self.admitted.flags, blocked, order, k)


@brief_kernel
def _first(admitted: Flags, blocked: Ints, order: Ints, k: int) -> Ints:
    barred = new_table(len(blocked))
    enter(barred, blocked)
    found, count = np.empty(k, np.int64), 0
    for position in order:
        if count == k:
            break
        if admitted[position] and barred[slot_of(barred, position)] == EMPTY:
            found[count] = position
            count += 1
    return found[:count]


@brief_kernel
def _distinct(admitted: Flags, blocked_starts: Ints, blocked: Ints, positions: Ints) -> Ints:
    kept = np.full(positions.shape, NOTHING, np.int64)
    for user in range(len(positions)):
        table = new_table(positions.shape[1] + blocked_starts[user + 1] - blocked_starts[user])
        for position in blocked[blocked_starts[user] : blocked_starts[user + 1]]:
            table[slot_of(table, position)] = max(position, EMPTY)
        for n, position in enumerate(positions[user]):
            slot = slot_of(table, position)
            if position != NOTHING and table[slot] == EMPTY and admitted[position]:
                table[slot] = kept[user, n] = position
    return kept
