"""Each item's likes up to this moment, which change after a model is trained. A user counts once for an item."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats, Ints
from crossrec.data.interactions import Interactions
from crossrec.models.scan import Filter

Period = Literal["all_time", "recent"]

_MINUTE = 60 * clock.SECOND
_HEAD = 2_000  # most lists come from this many bestsellers, and sorting only those is far quicker


class LikeChanges(NamedTuple):
    """Likes to add to the counts. A negative weight takes back a like that was added before."""

    items: Ints = np.empty(0, np.int64)
    weights: Floats = np.empty(0, np.float32)
    times: Ints = np.empty(0, np.int64)

    @classmethod
    def between(cls, before: Interactions, after: Interactions) -> "LikeChanges":
        """What further events did to some users' likes."""
        old, new = before.likes, after.likes
        return cls(old.items, -old.weights, old.times).joined(cls(new.items, new.weights, new.times)).netted()

    def joined(self, other: "LikeChanges") -> "LikeChanges":
        return type(self)._make(map(np.concatenate, zip(self, other, strict=True)))

    def take(self, rows: Ints) -> "LikeChanges":
        return LikeChanges(self.items[rows], self.weights[rows], self.times[rows])

    def netted(self) -> "LikeChanges":
        """With one entry for each item and time, and none for those that cancel out."""
        ordered = self.take(np.lexsort((self.times, self.items)))
        firsts = ((np.diff(ordered.items, prepend=-1) != 0) | (np.diff(ordered.times, prepend=0) != 0)).nonzero()[0]
        totals = np.add.reduceat(ordered.weights.astype(np.float64), firsts)
        return ordered.take(firsts)._replace(weights=totals).take(totals.nonzero()[0])


class Bestsellers:
    """Ranks a domain's items by their likes. An item's score is its share of all the likes."""

    def __init__(self, likes: Floats) -> None:
        self.scores: Floats = (likes / max(likes.sum(), 1e-9)).astype(np.float32)

    def first(self, allowed: Filter, user: int, k: int) -> Ints:
        """The best k positions that a user may be shown."""
        found = allowed.first(user, self._head, k)
        return found if len(found) == k else allowed.first(user, self._order, k)

    @cached_property
    def _head(self) -> Ints:
        if len(self.scores) <= _HEAD:
            return self._order
        above = (self.scores > np.partition(self.scores, -_HEAD)[-_HEAD]).nonzero()[0]
        head: Ints = above[np.argsort(-self.scores[above], kind="stable")]
        return head

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(-self.scores, kind="stable")


@dataclass(frozen=True)
class LiveCounts:
    """The counts of one domain, by position. Items past the end of `totals` have no likes."""

    totals: Floats
    recent: LikeChanges = field(default_factory=LikeChanges)
    _rankings: dict[tuple[int, int | None], Bestsellers] = field(default_factory=dict, init=False)

    def with_changes(self, changes: LikeChanges, keep_from: int) -> Self:
        """`changes` has positions as its items. Likes from before `keep_from` count toward the totals only."""
        totals = np.bincount(changes.items, changes.weights, len(self.totals)).astype(np.float64)
        totals[: len(self.totals)] += self.totals
        recent = self.recent.joined(changes)
        return type(self)(totals, recent.take((recent.times >= keep_from).nonzero()[0]))

    def at_least(self, floors: Floats) -> Self:
        """With the totals of the first items raised to these."""
        size = max(len(floors), len(self.totals))
        return type(self)(
            np.maximum(*(np.pad(each, (0, size - len(each))) for each in (self.totals, floors))), self.recent
        )

    def bestsellers(self, size: int, since: int | None = None) -> Bestsellers:
        """Ranks `size` items by all their likes, or by those since a time, which is taken to the minute."""
        key = size, None if since is None else since // _MINUTE
        if (found := self._rankings.get(key)) is None:
            likes = np.pad(self.totals, (0, size - len(self.totals))).clip(min=0)
            if since is not None:
                counted = self.recent.weights * (self.recent.times >= since - since % _MINUTE)
                # Among items that are level on recent likes, the all-time favourites come first.
                tie_break = 0.1 * likes / (1 + likes.max(initial=0))
                likes = np.bincount(self.recent.items, counted, size).clip(min=0) + tie_break
            if len(self._rankings) > 1:
                self._rankings.clear()
            found = self._rankings[key] = Bestsellers(likes)
        return found
