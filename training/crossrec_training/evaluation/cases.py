"""Held-out likes or ratings, each with what its user had done before."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, find_keys, pair_keys
from crossrec.data.dataset import Dataset
from crossrec.data.histories import NO_ORDER, Histories
from crossrec.data.interactions import Interactions
from crossrec.models.blend import UserGroup
from crossrec_training.evaluation.statistics import Estimate, balanced, estimate

END_OF_TIME = clock.LATEST  # the moment of a request that sees all of a user's other events
MANY_REPEATS = 0.03  # the share of purchases from which on it is worth learning which items are bought again


class Segment(NamedTuple):
    domain: str
    group: UserGroup


class Targets(NamedTuple):
    """What some requests should have found, in order of request."""

    requests: Ints  # the same number for the targets of one request
    users: Ints
    items: Ints
    weights: Floats  # of the like
    ratings: Floats
    arrivals: Ints
    times: Ints  # of the request
    orders: Ints  # of the request; the order's other lines are not in its history

    @classmethod
    def of_pairs(cls, pairs: Interactions, rows: Ints, arrivals: Ints) -> "Targets":
        """One request for each user, which sees all their other events."""
        users = pairs.starts.searchsorted(rows, "right") - 1
        times, orders = np.full(len(rows), END_OF_TIME), np.full(len(rows), NO_ORDER)
        return cls(users, users, pairs.items[rows], pairs.weights[rows], pairs.ratings[rows], arrivals, times, orders)

    def take(self, rows: Ints | Flags) -> "Targets":
        return Targets._make(column[rows] for column in self)


@dataclass(frozen=True)
class Cases:
    """A case is one target of a request. Items have the data set's numbers."""

    histories: Histories  # one for each request
    targets: Targets  # whose `requests` are places in `histories`
    weights: Floats  # how much each case counts in a figure

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def user_count(self) -> int:
        return len(np.unique(self.targets.users))

    @property
    def request_times(self) -> Ints:
        return self.targets.times[self.targets.requests.searchsorted(np.arange(len(self.histories)))]

    def mean(self, values: Floats) -> Estimate:
        return estimate(values, self.targets.users, self.weights)

    def where(self, keep: Flags) -> Self:
        """Some of the cases, with only the requests that they belong to."""
        targets = self.targets.take(keep)
        kept, requests = np.unique(targets.requests, return_inverse=True)
        return type(self)(self.histories.of_users(kept), targets._replace(requests=requests), self.weights[keep])

    def some(self, requests: int) -> Self:
        """The cases of at most so many of the requests, evenly spread."""
        if len(self.histories) <= requests:
            return self
        return self.where(np.isin(self.targets.requests, np.arange(requests) * len(self.histories) // requests))

    def with_events(self, keep: Flags) -> Self:
        return replace(self, histories=self.histories.where(keep))

    def with_latest_like_only(self, span: slice) -> Self:
        """As for a visitor who has liked one item of the domain. Among equally late likes, one is drawn at random."""
        likes = self.histories.interactions.likes
        likes = likes.where(likes.within(span))
        order = np.lexsort((np.random.default_rng(0).random(len(likes.items)), likes.times, likes.users))
        latest = likes.items[rows := order[likes.starts[1:] - 1]]
        single = replace(
            self, histories=replace(Histories.of_likes(np.arange(len(latest) + 1), latest), times=likes.times[rows])
        )
        return single.where(self.targets.items != latest[self.targets.requests])


def make_cases(
    dataset: Dataset, visible: Histories, domain: str, targets: Targets, *, rated: bool
) -> dict[Segment, Cases]:
    """Gives each request its user's `visible` events from before it, and sorts the cases by the users' groups.

    Targets that no list could hold are left out: likes of items that are unavailable, or that the user had already.
    """
    cases = _with_histories(visible, targets)
    rows, before = cases.histories.interactions, _rows_of_targets(cases)
    if rated:
        is_news = np.isnan(np.append(rows.ratings, np.nan)[before])
    else:
        strengths = np.append(np.where(rows.owned | rows.rejected, np.inf, rows.weights), 0)[before]
        is_news = (strengths < targets.weights) & dataset.features.available[targets.items]
    known = (rows.weights > 0) | (rated & ~np.isnan(rows.ratings))
    here, anywhere = (
        np.bincount(rows.users, flags, len(rows))[cases.targets.requests] > 0
        for flags in (known & rows.within(dataset.items.span_of(domain)), known)
    )
    groups = ((UserGroup.WARM, here), (UserGroup.COLD, anywhere & ~here), (UserGroup.EMPTY, ~anywhere))
    found = {Segment(domain, group): cases.where(members & is_news) for group, members in groups}
    return {segment: weighed(each, rated) for segment, each in found.items() if len(each)}


def make_visits(dataset: Dataset, visible: Histories, targets: Targets) -> tuple[Cases, float]:
    """The cases of all groups together, and the share of repeat purchases, which are among them if there are many."""
    cases = _with_histories(visible, targets)
    rows, before = cases.histories.interactions, _rows_of_targets(cases)
    owned, rejected = np.append(rows.owned, False)[before], np.append(rows.rejected, False)[before]
    strengths, possible = np.append(rows.weights, 0)[before], ~rejected & dataset.features.available[targets.items]
    is_news = possible & ~owned & (strengths < targets.weights)
    is_repeat = possible & owned & (targets.weights >= strengths)
    share = float(is_repeat.sum() / max((is_news | is_repeat).sum(), 1))
    return weighed(cases.where(is_news | (is_repeat & (share >= MANY_REPEATS)))), share


def _with_histories(visible: Histories, targets: Targets) -> Cases:
    _, firsts, requests = np.unique(targets.requests, return_index=True, return_inverse=True)
    histories = visible.of_users(targets.users[firsts])
    times, orders = (column[firsts][histories.users] for column in (targets.times, targets.orders))
    histories = histories.where((histories.times < times) & ((orders == NO_ORDER) | (histories.orders != orders)))
    return Cases(histories, targets._replace(requests=requests), targets.weights)


def _rows_of_targets(cases: Cases) -> Ints:
    """For each target, its row among the interactions of the histories, or -1."""
    rows = cases.histories.interactions
    return find_keys(pair_keys(rows.users, rows.items), pair_keys(cases.targets.requests, cases.targets.items))


def weighed(cases: Cases, rated: bool = False) -> Cases:
    """A rating counts once. So does a visit, however many items it had, but a view counts less than a purchase."""
    targets = cases.targets
    weights = np.ones(len(targets.items)) if rated else targets.weights.astype(np.float64)
    if not rated and END_OF_TIME not in targets.times[:1]:
        weights /= np.bincount(targets.requests)[targets.requests]
    return replace(cases, weights=balanced(weights, targets.users, targets.times // clock.DAY, targets.items))
