"""Cuts a domain's events by time, and picks the visits to replay."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Ints, pair_keys, ranges
from crossrec.data.dataset import Dataset
from crossrec.data.histories import NO_ORDER, NO_TIME
from crossrec_training.evaluation.cases import Targets
from crossrec_training.evaluation.sampling import at_most
from crossrec_training.evaluation.statistics import balanced

_STRETCH, _SHORTEST_STRETCH = 0.1, 0.02  # as shares of the domain's events
_ENOUGH_EVENTS = 100_000  # in a stretch; a longer one would only make the validation model staler
_SHORTEST_SPAN = 3 * clock.DAY  # times that are closer together come from one upload, and not from a shop's life
_FEWEST_RETURNING_USERS = 40  # in each stretch
_MOST_SAMPLED = 1_000_000  # events that the cuts are found from
_OPENING_HOURS = clock.DAY // 3
_VISITS_PER_USER, _LIKES_PER_VISIT, _RATINGS_PER_VISIT = 8, 40, 20


class Cuts(NamedTuple):
    """Models are fitted on what came before `tuned_from`."""

    tuned_from: int
    reported_from: int


def find_cuts(dataset: Dataset, events: Ints, users: Ints) -> Cuts | None:
    """None if the times of these events, which are a domain's likes or ratings, cannot carry a validation."""
    histories = dataset.histories
    timed = events[histories.times[events] != NO_TIME]
    if len(timed) < max(len(events) / 2, 1):
        return None
    sample = timed[:: len(timed) // _MOST_SAMPLED + 1]
    sample = sample[np.argsort(histories.times[sample], kind="stable")]
    times = histories.times[sample]
    reach = balanced(np.ones(len(sample)), users[sample], histories.items[sample], times // clock.DAY).cumsum()

    def quantile(share: float, end: int = len(sample)) -> int:
        return int(times[reach.searchsorted(share * reach[end - 1])])

    stretch = np.clip(_ENOUGH_EVENTS / len(timed), _SHORTEST_STRETCH, _STRETCH)
    reported_from = quantile(1 - stretch)
    cuts = Cuts(quantile(1 - stretch, max(int(times.searchsorted(reported_from)), 1)), reported_from)
    is_later = histories.times[events] >= cuts.tuned_from
    earlier, later = events[~is_later], events[is_later]
    # Only a user with earlier events who likes an item with earlier events shows how good a fitted model is.
    later = later[np.isin(histories.items[later], histories.items[earlier])]
    first_times = np.full(len(histories), clock.LATEST)
    np.minimum.at(first_times, users[events], histories.times[events])
    returning = later[histories.times[later] > first_times[users[later]]]
    is_reported = histories.times[returning] >= cuts.reported_from
    fewest = min(len(np.unique(users[returning[part]])) for part in (is_reported, ~is_reported))
    is_usable = len(earlier) >= len(events) / 2 and fewest >= _FEWEST_RETURNING_USERS
    return cuts if is_usable and cuts.reported_from - quantile(0.05) >= _SHORTEST_SPAN else None


def with_times_of_day(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Gives each order, or else each event, a random time of day if the log has only dates.

    A live request sees what happened earlier that day, and so should a replayed one.
    """
    histories = dataset.histories
    timed = histories.times != NO_TIME
    of_day, counts = np.unique(
        histories.times[timed][:: len(timed) // _MOST_SAMPLED + 1] % clock.DAY, return_counts=True
    )
    if not len(counts) or counts.max() < counts.sum() / 3:
        return dataset
    begins = (histories.orders == NO_ORDER) | (
        np.diff(pair_keys(histories.users, histories.orders.view(np.uint32)), prepend=-1) != 0
    )
    delays = rng.integers(_OPENING_HOURS, size=len(timed))[begins.cumsum() - 1]
    is_date = timed & (histories.times % clock.DAY == of_day[counts.argmax()])
    return replace(dataset, histories=replace(histories, times=histories.times + is_date * delays))


def pick_visits(
    dataset: Dataset, events: Ints, users: Ints, most: int, rng: np.random.Generator, *, rated: bool
) -> Targets:
    """Makes requests of at most `most` visits among some events.

    A visit is one user's order, or their events at one time. A request's targets are likes of its visit, or the
    user's next ratings.
    """
    histories, users = dataset.histories, users[events]
    times, orders = histories.times[events], histories.orders[events]
    goes_on: Flags = (np.diff(times) == 0) | ((np.diff(orders) == 0) & (orders[1:] != NO_ORDER))
    firsts = np.append(len(events) > 0, ~goes_on | (np.diff(users) != 0)).nonzero()[0]
    stops = np.append(firsts[1:], len(events))
    if rated:
        stops = np.minimum(users.searchsorted(users[firsts], "right"), firsts + _RATINGS_PER_VISIT)
    chosen = at_most(_VISITS_PER_USER, users[firsts], rng)
    chosen = np.sort(rng.permutation(chosen)[:most])
    requests, rows = ranges(firsts[chosen], stops[chosen])
    if not rated:
        distinct = np.sort(np.unique(pair_keys(requests, histories.items[events[rows]]), return_index=True)[1])
        kept = distinct[at_most(_LIKES_PER_VISIT, requests[distinct], rng)]
        requests, rows = requests[kept], rows[kept]
    found, first = events[rows], firsts[chosen][requests]
    return Targets(
        requests,
        users[rows],
        histories.items[found],
        histories.weights[found],
        histories.ratings[found],
        dataset.arrivals[found],
        times[first],
        orders[first],
    )
