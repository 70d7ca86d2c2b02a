"""The shape that histories and interactions share: columns of rows, grouped by user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossrec.arrays import Flags, Ints, distinct, offsets, ranges


@dataclass(frozen=True)
class UserRows:
    """User u has the rows `starts[u]:starts[u + 1]` of `items`, and of each column that a subclass adds."""

    starts: Ints  # (users + 1,)
    items: Ints  # (rows,) item numbers

    def __len__(self) -> int:
        """The number of users."""
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        """How many rows each user has."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def users(self) -> Ints:
        """The user of each row."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def where(self, keep: Flags) -> Self:
        """The same users with only some of their rows."""
        rows = keep.nonzero()[0]
        return self if len(rows) == len(keep) else self._take(rows, rows.searchsorted(self.starts))

    def of_users(self, users: Ints) -> Self:
        """The given users in the given order. One may come several times."""
        return self.of_ranges(self.starts[users], self.starts[users + 1])

    def of_ranges(self, firsts: Ints, stops: Ints) -> Self:
        """A user for each range of rows."""
        return self._take(ranges(firsts, stops)[1], offsets(stops - firsts))

    def beside(self, other: "UserRows") -> "UserRows":
        """Each user's items here and in `other`."""
        order = np.concatenate([self.users, other.users]).argsort(kind="stable")
        return UserRows(self.starts + other.starts, np.concatenate([self.items, other.items])[order])

    def without_empty_users(self) -> Self:
        return self if self.lengths.all() else replace(self, starts=distinct(self.starts))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The users of several, one after the other."""
        columns = (np.concatenate([getattr(each, name) for each in parts]) for name in cls.__match_args__[1:])
        return cls(offsets(np.concatenate([each.lengths for each in parts])), *columns)

    def within(self, span: slice) -> Flags:
        """Which rows are about an item whose number lies in `span`."""
        inside: Flags = (self.items >= span.start) & (self.items < span.stop)
        return inside

    def _take(self, rows: Ints, starts: Ints) -> Self:
        return type(self)(starts, *[getattr(self, name)[rows] for name in self.__match_args__[1:]])
