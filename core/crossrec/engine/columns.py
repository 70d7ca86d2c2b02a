"""One field of all a domain's items, as arrays that a filter tests at once. A change gives a new column.

An attribute's value is held as a *key*, a float: a number is itself, true is 1, an ISO date is its time, and any other
text is a hash. So a million URLs take 8 MB, and cannot be read back.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, kernel, offsets, ranges
from crossrec.data.attributes import AttributeType, type_of
from crossrec.engine.categories import CategoryGroups

Rows = Ints | slice  # some positions, or all of them
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:|$)")
_LEAST_TIME = -(2.0**56)  # before year 1. Hashes lie below it
_FEW_KEYS = 4  # for which comparing with each is quicker than searching


def key_of(value: float | str | bool) -> float:
    if not isinstance(value, str):
        return float(value)
    if _DATE.match(value):
        with suppress(ValueError, OverflowError):
            return float(clock.from_datetime(datetime.fromisoformat(value)))
    return -float(2**57 + 32 * (xxh3_64_intdigest(value.encode()) >> 12))


def is_ordered(keys: Any) -> Any:
    """Whether keys are those of numbers or dates."""
    return keys > _LEAST_TIME


class Column(ABC):
    type: AttributeType

    def key(self, value: Any) -> Any:
        return key_of(value)

    @abstractmethod
    def having(self, keys: Collection[Any], rows: Rows) -> Flags:
        """Which items have one of these as their value, or in their list."""

    @abstractmethod
    def known(self, rows: Rows) -> Flags:
        """Which items have a value. An empty list is none."""

    @abstractmethod
    def keys_of(self, position: int) -> Collection[Any]: ...


class Attribute(Column):
    """Its arrays may be longer than the domain, so that adding an item seldom copies them."""

    @staticmethod
    def blank(kind: AttributeType, size: int) -> "Attribute":
        return (Lists(np.empty((0, 2), np.int64), np.empty(0)) if kind == "list" else Values(kind, np.empty(0))).sized(
            size
        )

    @abstractmethod
    def sized(self, size: int) -> "Attribute":
        """With room for so many items."""

    @abstractmethod
    def with_values(self, positions: Ints, values: Sequence[Any]) -> "Attribute":
        """Itself if it has them already. A value of another type counts as none."""


@dataclass(frozen=True)
class Values(Attribute):
    type: AttributeType
    keys: Any  # (positions,) NaN for no value

    def having(self, keys: Collection[Any], rows: Rows) -> Flags:
        own = self.keys[rows]
        if 0 < len(keys) <= _FEW_KEYS:
            found: Flags = np.logical_or.reduce([own == key for key in keys])
            return found
        return _among(own.astype(np.float64, copy=False), np.sort(np.fromiter(keys, np.float64)))

    def known(self, rows: Rows) -> Flags:
        known: Flags = ~np.isnan(self.keys[rows])
        return known

    def keys_of(self, position: int) -> Collection[Any]:
        return () if np.isnan(key := float(self.keys[position])) else (key,)

    def sized(self, size: int) -> "Values":
        if size <= len(self.keys):
            return self
        return Values(self.type, np.pad(self.keys, (0, _room(size, len(self.keys))), constant_values=np.nan))

    def with_values(self, positions: Ints, values: Sequence[Any]) -> "Values":
        fitting = [value if type_of(value) == self.type else None for value in values]
        given = np.array(_keys_of(fitting) if self.type == "text" else fitting, np.float64)
        if np.array_equal(self.keys[positions], given, equal_nan=True):
            return self
        keys = self.keys.copy()
        keys[positions] = given
        return Values(self.type, keys)


@dataclass(frozen=True)
class Lists(Attribute):
    type = "list"

    spans: Ints  # (positions, 2) where each item's entries begin and end
    keys: Floats  # a changed list is added at the end

    def having(self, keys: Collection[Any], rows: Rows) -> Flags:
        return _any_among(self.spans[rows], self.keys, np.sort(np.fromiter(keys, np.float64)))

    def known(self, rows: Rows) -> Flags:
        known: Flags = self.spans[rows, 0] < self.spans[rows, 1]
        return known

    def keys_of(self, position: int) -> Collection[Any]:
        return set(self.keys[slice(*self.spans[position])].tolist())

    def sized(self, size: int) -> "Lists":
        if size <= len(self.spans):
            return self
        return Lists(np.pad(self.spans, ((0, _room(size, len(self.spans))), (0, 0))), self.keys)

    def with_values(self, positions: Ints, values: Sequence[Any]) -> "Lists":
        lists = [value if type_of(value) == "list" else () for value in values]
        given, lengths = np.array(_keys_of([*chain.from_iterable(lists)]), np.float64), [len(each) for each in lists]
        firsts, stops = self.spans[positions].T
        if np.array_equal(stops - firsts, lengths) and np.array_equal(self.keys[ranges(firsts, stops)[1]], given):
            return self
        spans, keys = self.spans.copy(), np.append(self.keys, given)
        spans[positions] = _spans(lengths) + len(self.keys)
        if len(keys) > 2 * (spans[:, 1] - spans[:, 0]).sum():
            spans, keys = _spans(spans[:, 1] - spans[:, 0]), keys[ranges(*spans.T)[1]]
        return Lists(spans, keys)


@dataclass(frozen=True)
class Categories(Column):
    type = "list"

    groups: CategoryGroups
    group_at: Ints

    def key(self, value: Any) -> Any:
        return value

    def having(self, keys: Collection[Any], rows: Rows) -> Flags:
        return self.groups.having(keys).take(self.group_at[rows])

    def known(self, rows: Rows) -> Flags:
        known: Flags = self.group_at[rows] != 0
        return known

    def keys_of(self, position: int) -> Collection[Any]:
        return self.groups.categories[int(self.group_at[position])]


@dataclass(frozen=True)
class Names(Column):
    """The items' ids, or their domain's name."""

    type = "text"

    size: int
    name_at: Callable[[int], str]
    find: Callable[[list[str]], Rows]  # the positions of the items that have one of some names

    def key(self, value: Any) -> Any:
        return value

    def having(self, keys: Collection[Any], rows: Rows) -> Flags:
        flags = np.zeros(self.size, bool)
        flags[self.find(list(keys))] = True
        return flags[rows]

    def known(self, rows: Rows) -> Flags:
        return np.ones(self.size, bool)[rows]

    def keys_of(self, position: int) -> Collection[Any]:
        return (self.name_at(position),)


def _keys_of(texts: list[str | None]) -> list[float | None]:
    keys = {text: None if text is None else key_of(text) for text in set(texts)}
    return [keys[text] for text in texts]


def _room(size: int, held: int) -> int:
    return size + size // 16 + 64 - held


def _spans(lengths: Ints | list[int]) -> Ints:
    starts = offsets(lengths)
    return np.column_stack([starts[:-1], starts[1:]])


@partial(kernel, inline=True)
def _is_among(key: float, wanted: Floats) -> bool:
    """`wanted` is sorted."""
    place, count = 0, len(wanted)
    while count > 1:
        place += count // 2 * (wanted[place + count // 2] <= key)
        count -= count // 2
    return count > 0 and wanted[place] == key


@kernel
def _among(keys: Floats, wanted: Floats) -> Flags:
    found = np.empty(len(keys), np.bool_)
    for n in range(len(keys)):
        found[n] = _is_among(keys[n], wanted)
    return found


@kernel
def _any_among(spans: Ints, keys: Floats, wanted: Floats) -> Flags:
    found = np.zeros(len(spans), np.bool_)
    for n in range(len(spans)):
        for at in range(spans[n, 0], spans[n, 1]):
            found[n] |= _is_among(keys[at], wanted)
    return found
