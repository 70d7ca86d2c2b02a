"""Each item's likes up to this moment, which change after a model is trained. A user counts once for an item."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, kernel
from crossrec.data.histories import NO_TIME
from crossrec.data.interactions import Interactions
from crossrec.models.allowed import Allowed
from crossrec.models.inputs import TREND_HALF_LIVES, Trends

Period = Literal["all_time", "recent"]
Key = TypeVar("Key")
Value = TypeVar("Value")

TREND_HORIZON = 5 * TREND_HALF_LIVES[-1]  # older likes have decayed to next to nothing
_MOST_FOR_TRENDS = 500_000  # likes, which are all read again each minute
_A_FEW = 20
_LEADERS = 25  # for each half-life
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

    def condensed(self, keep_from: int) -> "LikeChanges":
        """One domain's likes in fewer entries that count the same: those whose times do not matter are added up."""
        is_timed = _needs_time(self, keep_from)
        totals = np.bincount(self.items, self.weights * ~is_timed).astype(np.float64)
        older = LikeChanges(items := totals.nonzero()[0], totals[items], np.full(len(items), NO_TIME))
        return older.joined(self.take(is_timed.nonzero()[0])).netted()


class Bestsellers:
    """Ranks a domain's items by their likes. An item's score is its share of all the likes."""

    def __init__(self, likes: Floats) -> None:
        self.scores: Floats = (likes / max(likes.sum(), 1e-9)).astype(np.float32)

    def first(self, allowed: Allowed, user: int, k: int) -> Ints:
        """The best k positions that a user may be shown."""
        if allowed.admitted.count <= _HEAD:
            few = allowed.admitted.positions
            return allowed.first(user, few[np.argsort(-self.scores[few], kind="stable")], k)
        found = allowed.first(user, self._head, k)
        return found if len(found) == k else allowed.first(user, self._order, k)

    @cached_property
    def _head(self) -> Ints:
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
    _rankings: dict[tuple[int, tuple[int, int] | None], Bestsellers] = field(default_factory=dict, init=False)
    _trends: dict[tuple[int, int, bool], Trends] = field(default_factory=dict, init=False)

    def with_changes(self, changes: LikeChanges, keep_from: int) -> Self:
        """`changes` has positions as its items. The times of likes are kept from `keep_from` on, and as trends need."""
        totals = np.bincount(changes.items, changes.weights, len(self.totals)).astype(np.float64)
        totals[: len(self.totals)] += self.totals
        recent = self.recent.joined(changes)
        return type(self)(totals, recent.take(_needs_time(recent, keep_from).nonzero()[0]))

    def at_least(self, floors: Floats) -> Self:
        """With the totals of the first items raised to these."""
        size = max(len(floors), len(self.totals))
        return type(self)(
            np.maximum(*(np.pad(each, (0, size - len(each))) for each in (self.totals, floors))), self.recent
        )

    @cached_property
    def total(self) -> float:
        return max(float(self.totals.sum()), 0)

    @cached_property
    def busy_until(self) -> int:
        return _busy_until(self.recent)

    def bestsellers(self, size: int, period: tuple[int, int] | None = None) -> Bestsellers:
        """Ranks `size` items by all their likes, or by those between two times, which are taken to the minute."""
        key = size, period and (period[0] // _MINUTE, period[1] // _MINUTE)
        if (found := self._rankings.get(key)) is None:
            likes = self._all_time(size)
            if key[1]:
                minutes = self.recent.times // _MINUTE
                counted = self.recent.weights * ((minutes >= key[1][0]) & (minutes <= key[1][1]))
                # Among items that are level on recent likes, the all-time favourites come first.
                tie_break = 0.1 * likes / (1 + likes.max(initial=0))
                likes = np.bincount(self.recent.items, counted, size).clip(min=0) + tie_break
            found = _remember(self._rankings, key, Bestsellers(likes))
        return found

    def trends(self, size: int, at: int, with_later: bool = False) -> Trends:
        """The likes of `size` items at a moment, which is taken to the minute. Later ones count in full, if at all."""
        if (found := self._trends.get(key := (size, at // _MINUTE, with_later))) is None:
            likes = np.zeros((size, 1 + len(TREND_HALF_LIVES)), np.float32)
            _add_decayed(likes[:, 1:], *self.recent, (at // _MINUTE + 1) * _MINUTE, with_later)
            likes[:, 0], active = self._all_time(size), (likes[:, -1] > 1e-3).nonzero()[0]
            np.maximum(likes, 0, out=likes)
            top = (
                np.argpartition(-likes[active, 1:], min(_LEADERS, len(active) - 1), axis=0)[:_LEADERS]
                if len(active)
                else active
            )
            found = Trends(np.log1p(likes), np.unique(active[top]), float(likes[active, 2].sum()))
            _remember(self._trends, key, found)
        return found

    def _all_time(self, size: int) -> Floats:
        likes = np.zeros(size)
        np.maximum(self.totals, 0, out=likes[: len(self.totals)])
        return likes


def _needs_time(likes: LikeChanges, keep_from: int) -> Flags:
    for_trends = max(_busy_until(likes), 0) - TREND_HORIZON
    if len(likes.times) > _MOST_FOR_TRENDS:
        for_trends = max(for_trends, np.partition(likes.times, -_MOST_FOR_TRENDS)[-_MOST_FOR_TRENDS])
    return likes.times >= min(keep_from, for_trends)


def _busy_until(likes: LikeChanges) -> int:
    """When likes last came in any number. A few, as from someone who tries the service out, do not count."""
    times = likes.times[likes.weights > 0]
    return int(np.partition(times, -_A_FEW)[-_A_FEW]) if len(times) >= _A_FEW else NO_TIME


def _remember(cache: dict[Key, Value], key: Key, value: Value) -> Value:
    """A cache holds little more than the current minute's values."""
    if len(cache) > 2:
        cache.clear()
    cache[key] = value
    return value


@kernel
def _add_decayed(likes: Floats, positions: Ints, weights: Floats, times: Ints, end: int, with_later: bool) -> None:
    for n in range(len(positions)):
        if with_later or times[n] < end:
            for column, half_life in enumerate(TREND_HALF_LIVES):
                likes[positions[n], column] += weights[n] * np.exp2(np.float32(min(times[n] - end, 0) / half_life))
