"""Conditions on items, such as a parsed filter, and their evaluation on columns.

A test of a missing value is false, and NOT makes it true. Equal conditions hash alike, so their results can be kept.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from crossrec.arrays import Flags
from crossrec.data.attributes import AttributeType
from crossrec.engine.columns import Column, Rows, Values, is_ordered, key_of

Columns = Callable[[str], Column]  # a domain's, by name
Passing = Callable[["Condition"], Flags]
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(ABC):
    @abstractmethod
    def evaluate(self, columns: Columns, rows: Rows, passing: Passing) -> Flags:
        """`passing` gives the result of one of its parts on the same rows, which may be known already."""

    @abstractmethod
    def terms(self) -> Iterator["Term"]: ...


@dataclass(frozen=True)
class Term(Condition):
    """A test of one field. It is false in a domain where that has another type than it `fits`."""

    name: str
    fits: tuple[AttributeType, ...]
    place: int = field(default=0, compare=False, kw_only=True)  # of the name in the filter's text

    def evaluate(self, columns: Columns, rows: Rows, passing: Passing) -> Flags:
        column = columns(self.name)
        return self._test(column, rows) if column.type in self.fits else np.zeros_like(column.known(rows))

    def terms(self) -> Iterator["Term"]:
        yield self

    def _test(self, column: Column, rows: Rows) -> Flags:
        return column.known(rows)


@dataclass(frozen=True)
class HasValue(Term):
    fits: tuple[AttributeType, ...] = ("number", "text", "boolean", "list")


@dataclass(frozen=True)
class OneOf(Term):
    values: tuple[Any, ...]

    def _test(self, column: Column, rows: Rows) -> Flags:
        return column.having([column.key(value) for value in self.values], rows)


@dataclass(frozen=True)
class Compared(Term):
    """With a number or a date. Text that is no date fails it."""

    order: str
    value: float | str

    def _test(self, column: Column, rows: Rows) -> Flags:
        if not isinstance(column, Values):
            return ~column.known(rows)
        keys = column.keys[rows]
        passing: Flags = _ORDERS[self.order](keys, key_of(self.value))
        return passing & is_ordered(keys) if column.type == "text" else passing


@dataclass(frozen=True)
class Not(Condition):
    part: Condition

    def evaluate(self, columns: Columns, rows: Rows, passing: Passing) -> Flags:
        return ~passing(self.part)

    def terms(self) -> Iterator[Term]:
        return self.part.terms()


@dataclass(frozen=True)
class Joined(Condition):
    parts: tuple[Condition, ...]

    def terms(self) -> Iterator[Term]:
        return (term for part in self.parts for term in part.terms())


@dataclass(frozen=True)
class All(Joined):
    def evaluate(self, columns: Columns, rows: Rows, passing: Passing) -> Flags:
        return reduce(np.logical_and, map(passing, self.parts))


@dataclass(frozen=True)
class Either(Joined):
    def evaluate(self, columns: Columns, rows: Rows, passing: Passing) -> Flags:
        return reduce(np.logical_or, map(passing, self.parts))


@dataclass(frozen=True)
class AtLeast(Joined):
    """True where the amounts of the parts that are true add up to a threshold."""

    amounts: tuple[float, ...]
    threshold: float

    def evaluate(self, columns: Columns, rows: Rows, passing: Passing) -> Flags:
        pairs = zip(self.parts, self.amounts, strict=True)
        total = reduce(np.add, (passing(part) * np.float32(amount) for part, amount in pairs))
        reached: Flags = total >= self.threshold - 1e-4  # however the sum was rounded
        return reached
