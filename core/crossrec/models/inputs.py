"""What a model is given to score with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats, Ints
from crossrec.data.histories import Histories
from crossrec.data.interactions import Interactions
from crossrec.data.words import NO_WORDS, WordRows

RECENT_EVENTS = 50
Derived = TypeVar("Derived")


class Trends(NamedTuple):
    """A domain's likes at one moment."""

    likes: Floats  # (positions, 4) log(1 + likes): of all of them, and then decayed by each of TREND_HALF_LIVES
    leaders: Ints  # the positions with the most recent likes
    activity: float  # the sum of the likes that are decayed by the middle half-life


TREND_HALF_LIVES = (clock.DAY // 2, 3 * clock.DAY, 14 * clock.DAY)  # which a kernel reads


@dataclass(frozen=True)
class NewWords:
    """The words of the items that the model lacks, in all domains. Row 0 is the item after the model's last."""

    first: int = 0  # that item's number
    rows: WordRows = NO_WORDS
    neighborhoods: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))  # each one's domain's trained items


class LiveItems(NamedTuple):
    """What is known of the target domain that training did not see."""

    new: slice = slice(0, 0)  # the numbers of its new items, whose positions follow those of the trained ones
    words: NewWords = NewWords()
    trends: Callable[[], Trends] | None = None


@dataclass(frozen=True)
class ModelInput:
    """Some users, and the domain to score for them."""

    histories: Histories  # all their events; an item that is new to the model has a number past the model's own
    likes: Interactions  # their likes of the model's items: at most the latest thousand in each domain, reweighted
    target: slice  # the numbers of the domain's trained items
    moments: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # (users,) when each is asked about
    live: LiveItems = field(default_factory=LiveItems)
    uninformative: Ints | None = None  # items that nearly everyone has
    _derived: dict[int, Any] = field(default_factory=dict, init=False)

    def once(self, model: object, derive: Callable[["ModelInput"], Derived]) -> Derived:
        """What a model makes of these users. It is kept, since the blend and the re-ranker both ask."""
        if id(model) not in self._derived:
            self._derived[id(model)] = (model, derive(self))  # holding the model keeps its id its own
        found: Derived = self._derived[id(model)][1]
        return found

    @cached_property
    def recent(self) -> Histories:
        """Each user's last few events for items that they like, from first to last."""
        liked = self.histories.still_liked()
        if self.uninformative is not None:
            liked = liked.where((liked.items[:, None] != self.uninformative).all(axis=1))
        return liked.last(RECENT_EVENTS)

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """Where the numbers of the domain's trained items begin and end, and those of its new ones."""
        return self.target.start, self.target.stop, self.live.new.start, self.live.new.stop
