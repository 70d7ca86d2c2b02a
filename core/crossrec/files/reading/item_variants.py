"""Makes one item of the rows that a file has for it: its variants, its store views, or the lines that ordered it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from crossrec import limits
from crossrec.files.reading.availability import Availability


class ItemRows:
    """A field takes its most frequent value, and of equals the first. Lists are joined. One row in stock is enough."""

    def __init__(self, stock_attribute: str | None) -> None:
        self._stock = ("attributes", stock_attribute)
        self._votes: dict[tuple[str, ...], Counter[Any]] = defaultdict(Counter)
        self._lists: dict[tuple[str, ...], dict[str, None]] = {}
        self._availability: list[set[bool | None]] = [set(), set()]

    def add(self, change: dict[str, Any], availability: Availability) -> None:
        attributes = change.pop("attributes", None) or {}
        values = {(name,): each for name, each in change.items()} | {
            ("attributes", n): v for n, v in attributes.items()
        }
        for key, value in values.items():
            if isinstance(value, list):
                self._lists.setdefault(key, {}).update(dict.fromkeys(value))
            else:
                self._votes[key][value] += 1
        for seen, value in zip(self._availability, availability, strict=True):
            seen.add(value)

    def differences(self) -> list[str]:
        """The fields and attributes that its rows disagree on."""
        is_mixed = any({True, False} <= seen for seen in self._availability)
        return [key[-1] for key, votes in self._votes.items() if len(votes) > 1] + ["available"] * is_mixed

    def merged(self) -> dict[str, Any]:
        change: dict[str, Any] = {}
        for key, value in self._values():
            (change.setdefault("attributes", {}) if len(key) > 1 else change)[key[-1]] = value
        if stated := [True in seen for seen in self._availability if seen != {None}]:
            change["available"] = all(stated)
        return change

    def _values(self) -> Iterable[tuple[tuple[str, ...], Any]]:
        for key, names in self._lists.items():
            yield key, list(names)[: limits.ATTRIBUTE_ENTRIES if len(key) > 1 else limits.CATEGORIES_PER_ITEM]
        for key, votes in self._votes.items():
            is_count = key == self._stock and all(isinstance(each, int | float) for each in votes)
            yield key, max(votes) if is_count else max(votes, key=votes.__getitem__)
