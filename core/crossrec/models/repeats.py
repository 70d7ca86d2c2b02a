"""What a user's own past says: which items they come back to, and what kind of customer they are."""

from dataclasses import dataclass

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, brief_kernel
from crossrec.data.histories import NO_TIME
from crossrec.models.base import NOTHING, RankingModel, position_of
from crossrec.models.inputs import ModelInput
from crossrec.models.lookup import EMPTY, enter, new_table, slot_of

VISIT_GAP = 30 * 60 * clock.SECOND  # events that follow each other more closely are one visit
_HALF_LIFE = 60 * clock.DAY  # of a purchase, as a sign of another
_LONGEST_DAYS = 1_000
_PROPOSALS = 60


@dataclass(frozen=True)
class Repeats(RankingModel):
    signals = (
        *("had", "times_had", "share_of_visits", "share_since_first", "visits_since", "recently_had", "days_since"),
        *("usual_days_between", "quantity", "considered", "repeat_rate"),
        *("visits", "events_here", "events_elsewhere", "idle_days", "repeat_share"),  # the same for all items
    )

    first: int  # the number of the first item in `rates`
    rates: Floats  # the share of each item's buyers who bought it again

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        events, rates = users.histories, self.rates[users.target.start - self.first : users.target.stop - self.first]
        columns = (events.items, events.weights, events.hides, events.times, events.quantities)
        distinct = events.interactions.lengths
        return _describe(events.starts, *columns, distinct, users.moments, users.bounds, rates, positions)

    def proposals(self, users: ModelInput) -> Ints:
        events = users.histories
        return _most_often(events.starts, events.items, events.weights, events.times, users.moments, users.bounds)


_SIGNALS = len(Repeats.signals)


@brief_kernel
def _describe(
    starts: Ints,
    items: Ints,
    weights: Floats,
    hides: Flags,
    times: Ints,
    quantities: Floats,
    distinct: Ints,
    moments: Ints,
    bounds: tuple[int, int, int, int],
    rates: Floats,
    positions: Ints,
) -> Floats:
    found, table = np.zeros((len(positions), _SIGNALS, positions.shape[1]), np.float32), new_table(positions.shape[1])
    for user in range(len(positions)):
        slots = enter(table, positions[user])
        counts, recently, quantity, considered = np.zeros((4, len(table)), np.float32)
        first, last, first_visit, last_visit = np.empty((4, len(table)), np.int64)
        visits, here, elsewhere, latest = 0, 0, 0, NO_TIME
        for event in range(starts[user], starts[user + 1]):
            if weights[event] == 0:
                continue
            time, position = times[event], position_of(items[event], bounds)
            visits, latest = visits + (time - latest > VISIT_GAP), max(latest, time)
            here, elsewhere = here + (position != NOTHING), elsewhere + (position == NOTHING)
            slot, age = slot_of(table, position), max(moments[user] - time, 0)
            if table[slot] == EMPTY:
                continue
            if not hides[event]:
                considered[slot] += weights[event] / np.sqrt(1 + age / VISIT_GAP)
            elif counts[slot] == 0 or visits > last_visit[slot]:
                if counts[slot] == 0:
                    first[slot], first_visit[slot] = time, visits
                last[slot], last_visit[slot] = time, visits
                counts[slot], recently[slot] = counts[slot] + 1, recently[slot] + 0.5 ** (age / _HALF_LIFE)
                quantity[slot] = 1 if np.isnan(quantities[event]) else quantities[event]
        own = found[user]
        for n, slot in enumerate(slots):
            count = counts[slot]
            if count:
                own[0, n], own[1, n], own[2, n] = 1, np.log(count), count / (visits + 1)
                own[3, n], own[4, n] = count / (visits - first_visit[slot] + 2), np.log1p(visits - last_visit[slot])
                own[5, n], own[6, n] = np.log1p(recently[slot]), _log_days(moments[user] - last[slot])
                own[7, n] = _log_days((last[slot] - first[slot]) / max(count - 1, 1))
                own[8, n] = np.log1p(quantity[slot])
            own[9, n] = considered[slot]
            own[10, n] = rates[positions[user, n]] if 0 <= positions[user, n] < len(rates) else 0
        own[11], own[12], own[13] = np.log1p(visits), np.log1p(here), np.log1p(elsewhere)
        own[14] = _log_days(moments[user] - latest)
        own[15] = 1 - (distinct[user] + 1) / (starts[user + 1] - starts[user] + 1)
    return found


@brief_kernel
def _log_days(span: float) -> float:
    return np.log1p(min(max(span / clock.DAY, 0), _LONGEST_DAYS))  # type: ignore[no-any-return]


@brief_kernel
def _most_often(
    starts: Ints, items: Ints, weights: Floats, times: Ints, moments: Ints, bounds: tuple[int, int, int, int]
) -> Ints:
    """The positions that each user has been to most, lately."""
    found = np.full((len(moments), _PROPOSALS), NOTHING, np.int64)
    for user in range(len(moments)):
        table = new_table(starts[user + 1] - starts[user])
        totals, latest = np.zeros(len(table), np.float32), NO_TIME
        for event in range(starts[user], starts[user + 1]):
            latest = max(latest, times[event])
        for event in range(starts[user], starts[user + 1]):
            position = position_of(items[event], bounds)
            if position != NOTHING:
                slot = slot_of(table, position)
                table[slot] = position
                totals[slot] += weights[event] * (0.01 + 0.5 ** ((latest - times[event]) / _HALF_LIFE))
        used = (table != EMPTY).nonzero()[0]
        for place, best in enumerate(np.argsort(-totals[used])[:_PROPOSALS]):
            found[user, place] = table[used[best]]
    return found
