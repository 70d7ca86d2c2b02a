"""What a caller can ask of a list. docs/api.md describes each control."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Ints
from crossrec.engine.conditions import All, Condition, Not, OneOf
from crossrec.engine.live_counts import Period

_AVAILABLE, _LISTED = (OneOf(name, ("boolean",), (True,)) for name in ("available", "in_catalog"))


class Boost(NamedTuple):
    condition: Condition
    factor: float
    text: str = ""  # of its filter


class Pin(NamedTuple):
    item_id: str
    position: int  # in the list, from 1
    domain: str | None = None


class Controls(NamedTuple):
    k: int = 10
    exclude: Sequence[str] = ()
    categories: Sequence[str] = ()
    exclude_categories: Sequence[str] = ()
    filter: Condition | None = None
    in_catalog: bool = False
    boosts: Sequence[Boost] = ()
    pins: Sequence[Pin] = ()
    max_per: Mapping[str, int] = {}
    diversity: float = 0
    include_seen: bool = False
    new_items: int = 0  # places reserved for items that the model has not seen
    only_repeats: bool = False
    popularity: Period | None = None  # by default, what the model expects to sell, or else all time
    bestsellers_only: bool = False  # no model has a say, as in a hold-out
    at: int | Ints | None = None  # the moment to recommend for, or one for each user; None is now

    def admission(self) -> Condition:
        """What an item must meet to be in the list, whoever asks."""
        parts = [self.filter] if self.filter else []
        parts += [_LISTED] if self.in_catalog else []
        parts += [OneOf("categories", ("list",), tuple(self.categories))] if self.categories else []
        parts += (
            [Not(OneOf("categories", ("list",), tuple(self.exclude_categories)))] if self.exclude_categories else []
        )
        return All((_AVAILABLE, *parts)) if parts else _AVAILABLE

    def moments(self, users: int) -> Ints:
        return np.full(users, clock.now() if self.at is None else self.at)

    def earliest_moment(self) -> int:
        return clock.now() if self.at is None else int(np.min(self.at))
