"""Turns stored events into histories: what each event means, and when it happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, brief_kernel
from crossrec.data.event_types import EventTypes, meaning
from crossrec.data.histories import NO_ORDER, NO_TIME, Histories
from crossrec.data.scales import RatingScale

PLACEHOLDER_TIME = 0  # what an imported event with no time is given: its arrival says nothing about when it happened
_HALF_HOUR = clock.DAY // 48
_LATEST_PLACEHOLDER = 28 * _HALF_HOUR  # the start of 1970 in some time zone
_CLOCK_ERROR = clock.DAY  # a time further past the event's arrival is made up, and not just in the wrong zone


class PastEvent(NamedTuple):
    """One event of a user, as it is read for a history."""

    domain: str
    item_id: str
    type: str | None
    rating: float | None
    stated_time: int  # its own, or else a request's arrival, or else PLACEHOLDER_TIME
    received_at: int
    seq: int
    quantity: float | None = None
    order_id: str | None = None


class EventColumns(NamedTuple):
    """Events as arrays, in any order."""

    items: Ints
    weights: Floats  # of each event's type
    hides: Flags  # likewise
    ratings: Floats  # or NaN
    middles: Floats  # of each event's rating scale
    stated_times: Ints
    arrivals: Ints
    seqs: Ints
    quantities: Floats  # or NaN
    orders: Ints

    def joined(self, other: "EventColumns") -> "EventColumns":
        return type(self)._make(map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class EventRules:
    """What an installation's events mean."""

    types: EventTypes
    scales: Mapping[str, RatingScale | None]

    def middle(self, domain: str) -> float:
        """A rating below this is a rejection."""
        return scale.middle if (scale := self.scales.get(domain)) else -np.inf

    def columns(self, events: Sequence[tuple[Any, ...]], items: Ints) -> EventColumns:
        """`events` have the fields of PastEvent, and `items` is the number of each one's item."""
        fields = zip(*events, strict=True) if events else ((),) * len(PastEvent._fields)
        domains, _, types, ratings, stated_times, arrivals, seqs, quantities, order_ids = fields
        meanings = {name: meaning(name, self.types) for name in set(types)}
        middles = {name: self.middle(name) for name in set(domains)}
        return EventColumns(
            items.astype(np.int32),
            np.array([meanings[name].weight for name in types], np.float32),
            np.array([meanings[name].hides for name in types], bool),
            np.array(ratings, np.float32),
            np.array([middles[name] for name in domains], np.float32),
            np.array(stated_times, np.int64),
            np.array(arrivals, np.int64),
            np.array(seqs, np.int64),
            np.array(quantities, np.float32),
            np.array([hash(name) >> 33 | 1 if name else NO_ORDER for name in order_ids], np.int32),
        )


def to_histories(events: EventColumns, users: Ints | None = None, user_count: int = 1) -> tuple[Histories, Ints]:
    """Also returns the place in `events` of each event that is kept. With no `users`, all are of one user.

    Events that mean nothing are left out, and so are those of items with a negative number. The rest are put in
    order of time. One whose time is unknown takes its place by its arrival, and none is later than its arrival.
    """
    kept, weights, hides, times, moments = _interpret(*events[:7])
    if users is None:
        order = np.lexsort((events.seqs[kept], moments))
        starts = np.array([0, len(order)])
    else:
        order = np.lexsort((events.seqs[kept], moments, users[kept]))
        starts = users[kept][order].searchsorted(np.arange(user_count + 1))
    kept = kept[order]
    columns = (weights[order], hides[order], events.ratings[kept], times[order], events.quantities[kept])
    return Histories(starts, events.items[kept], *columns, events.orders[kept]), kept


@brief_kernel
def _interpret(
    items: Ints, type_weights: Floats, type_hides: Flags, ratings: Floats, middles: Floats, stated: Ints, arrivals: Ints
) -> tuple[Ints, Floats, Flags, Ints, Ints]:
    """The events that mean something, with the weight, the hiding, the time and the moment to sort by of each."""
    size, count = len(items), 0
    kept, weights, hides = np.empty(size, np.int64), np.empty(size, np.float32), np.empty(size, np.bool_)
    times, moments = np.empty(size, np.int64), np.empty(size, np.int64)
    for event in range(size):
        weight, hide, time = type_weights[event], type_hides[event], stated[event]
        if not np.isnan(ratings[event]):
            rejects = ratings[event] < middles[event] or (hide and weight == 0)
            weight, hide = np.float32(0) if rejects else max(weight, np.float32(1)), True
        if items[event] < 0 or (weight == 0 and not hide):
            continue
        is_placeholder = time <= 0 or (time <= _LATEST_PLACEHOLDER and time % _HALF_HOUR == 0)
        is_known = not is_placeholder and time <= arrivals[event] + _CLOCK_ERROR
        moments[count] = min(time, arrivals[event]) if is_known else arrivals[event]
        times[count] = moments[count] if is_known else NO_TIME
        kept[count], weights[count], hides[count] = event, weight, hide
        count += 1
    return kept[:count], weights[:count], hides[:count], times[:count], moments[:count]
