"""Divides the log in three: events to fit on, cases to tune on, and cases to report on that nothing was tuned on.

A domain whose events have times is cut by time. In any other, whole pairs of a user and an item are drawn at random.
In both, some users give up the whole domain, which shows what their other domains tell about it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Ints, distinct, pair_keys
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec.reports import HeldOut
from crossrec_training.evaluation.carts import Carts
from crossrec_training.evaluation.cases import END_OF_TIME, Cases, Segment, Targets, make_cases, make_visits
from crossrec_training.evaluation.sampling import at_most, shuffled_places
from crossrec_training.evaluation.time_split import Cuts, find_cuts, pick_visits, with_times_of_day
from crossrec_training.evaluation.timeline import STEPS, LikeLog, Timeline
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.runtime.processes import Processes

# Enough for a steady figure. Holding out more would only take data from the validation model.
_REQUESTS, _REQUESTS_IN_ALL = 4_000, 40_000  # to tune on, in each domain and in all; the report gets half as many
_COLD_USERS, _COLD_SHARE = 400, 0.25  # for each purpose: in each domain, and of the users who have several
_LIKES_PER_COLD_USER = 20
_RATINGS, _RATINGS_SHARE = 200_000, 0.1  # to tune on, where they are drawn at random
_NEGLIGIBLE = 0.03  # the share of all pairs that tuning can do without, which saves fitting again for the report


class Timed(NamedTuple):
    """A timed domain's further cases. Each pair has those for tuning, and those for the report."""

    visits: list[Cases]  # of all groups, with repeat purchases if there are many
    repeat_share: float
    carts: list[Cases]


@dataclass(frozen=True)
class Split:
    training: TrainingSet  # to fit on while tuning
    tuning: dict[Segment, Cases]
    report_training: TrainingSet  # to fit on for the report; the same object if the two would hardly differ
    report: dict[Segment, Cases]
    likes: LikeLog | None  # None for ratings, which live counts have no say in
    cuts: dict[str, Cuts | None]
    timed: dict[str, Timed]  # none for ratings

    def timeline(self, cases: Iterable[Cases], steps: int = STEPS) -> Timeline:
        assert self.likes
        return Timeline(self.likes, cases, steps)

    @property
    def held_out(self) -> dict[str, HeldOut]:
        return {
            domain: HeldOut("time", *(clock.to_datetime(time).isoformat() for time in cuts))
            if cuts
            else HeldOut("random")
            for domain, cuts in self.cuts.items()
        }


def split_log(dataset: Dataset, processes: Processes, seed: int, *, rated: bool = False) -> Split:
    """The cases are likes, or with `rated`, ratings. They are all from the leader's users."""
    return _Splitter(dataset, np.random.default_rng(seed), rated).split(processes)


class _Splitter:
    """`events` are rows of the histories, and `pairs` are rows of the interactions."""

    def __init__(self, dataset: Dataset, rng: np.random.Generator, rated: bool) -> None:
        self.dataset, self.rng, self.rated = dataset, rng, rated
        self.histories, self.pairs = dataset.histories, dataset.interactions
        self.event_users, self.pair_users = self.histories.users, self.pairs.users
        self.requests = min(_REQUESTS, _REQUESTS_IN_ALL // len(dataset.items.domains))

    @cached_property
    def pair_of_event(self) -> Ints:
        keys = pair_keys(self.pair_users, self.pairs.items)
        return keys.searchsorted(pair_keys(self.event_users, self.histories.items))

    @cached_property
    def pair_arrivals(self) -> Ints:
        arrivals = np.full(len(self.pairs.items), clock.LATEST)
        np.minimum.at(arrivals, self.pair_of_event, self.dataset.arrivals)
        return arrivals

    @cached_property
    def replayed(self) -> Dataset:
        """The log as the requests see it."""
        return self.dataset if self.rated else with_times_of_day(self.dataset, self.rng)

    @cached_property
    def carts(self) -> Carts:
        return Carts(self.dataset, self.rng)

    def split(self, processes: Processes) -> Split:
        index, histories = self.dataset.items, self.histories
        can_be_case = ~np.isnan(histories.ratings) if self.rated else histories.weights > 0
        events = {name: (can_be_case & histories.within(index.span_of(name))).nonzero()[0] for name in index.domains}
        cuts = {name: find_cuts(self.dataset, own, self.event_users) for name, own in events.items() if len(own)}
        testable = {
            name: events[name][histories.times[events[name]] >= cut[0]] if cut else events[name]
            for name, cut in cuts.items()
        }
        cold_users = self.draw_cold_users(testable)

        withheld = np.zeros((2, len(self.pairs.items)), bool)  # the pairs that are drawn for tuning, and for the report
        targets: dict[str, list[Targets]] = {}
        for name, cut in cuts.items():
            in_domain = self.pairs.within(index.span_of(name))
            cold = [in_domain & np.isin(self.pair_users, users) for users in cold_users[name]]
            if cut:
                withheld |= cold[0]
                targets[name] = self.visits_after(cut, testable[name])
            else:
                withheld |= cold
                drawn = self.draw_pairs(in_domain, cold)
                withheld[0, drawn[0]] = withheld[1, drawn[1]] = True
                targets[name] = [Targets.of_pairs(self.pairs, each, self.pair_arrivals[each]) for each in drawn]

        ends = [cuts.get(name) or (END_OF_TIME, END_OF_TIME) for name in index.domains]
        before = np.repeat(ends, np.diff(index.starts), axis=0).T.copy()  # (tuning and report, items)
        is_tuned_on = (histories.times >= before[0, histories.items]) & (histories.times < before[1, histories.items])
        shares_training_set = (withheld[1] & ~withheld[0]).mean() + is_tuned_on.mean() <= _NEGLIGIBLE
        withheld[0] |= withheld[1] & shares_training_set
        kept = ~withheld[:, self.pair_of_event]
        replayed = self.replayed.histories if any(cuts.values()) else histories
        tuning = self.cases_of(replayed.where(kept[0]), {name: each[0] for name, each in targets.items()})
        visible = replayed.where(kept[1])
        report = self.cases_of(visible, {name: each[1] for name, each in targets.items()})
        timed = {
            name: self.more_cases(name, cut, targets[name], visible)
            for name, cut in cuts.items()
            if cut and not self.rated
        }
        likes = None if self.rated else LikeLog.of(self.dataset, visible, min(each[0] for each in ends), processes)
        del visible
        training = report_training = TrainingSet.of(self.dataset, processes, histories.where(kept[0]), before[0])
        if not shares_training_set:
            report_training = TrainingSet.of(self.dataset, processes, histories.where(kept[1]), before[1])
        return Split(training, tuning, report_training, report, likes, cuts, timed)

    def cases_of(self, visible: Histories, targets: Mapping[str, Targets]) -> dict[Segment, Cases]:
        found: dict[Segment, Cases] = {}
        for domain, own in targets.items():
            found |= make_cases(self.dataset, visible, domain, own, rated=self.rated)
        return found

    def more_cases(self, domain: str, cuts: Cuts, targets: list[Targets], visible: Histories) -> Timed:
        (to_tune_on, share), (to_report_on, _) = (make_visits(self.dataset, visible, each) for each in targets)
        stretches = ((*cuts, 2 * self.requests), (cuts.reported_from, END_OF_TIME, self.requests // 2))
        return Timed(
            [to_tune_on, to_report_on], share, [self.carts.cases(domain, *each, self.rng) for each in stretches]
        )

    def draw_cold_users(self, testable: Mapping[str, Ints]) -> dict[str, list[Ints]]:
        """For each domain, two sets of users who have testable events in it and are known elsewhere. None is in two."""
        index, known = self.dataset.items, (self.pairs.weights > 0) | (self.rated & ~np.isnan(self.pairs.ratings))
        first, last = np.full(len(self.pairs), len(index)), np.full(len(self.pairs), -1)
        np.minimum.at(first, self.pair_users[known], self.pairs.items[known])
        np.maximum.at(last, self.pair_users[known], self.pairs.items[known])
        has_several = index.domain_of(first) < index.domain_of(last)
        candidates = [distinct(self.event_users[events]) for events in testable.values()]
        users = np.concatenate([np.empty(0, np.int32), *candidates])
        domains = np.arange(len(candidates)).repeat([len(each) for each in candidates])
        users, domains = users[has_several[users]], domains[has_several[users]]
        drawn = self.rng.permutation(at_most(1, users, self.rng))
        parts = np.array_split(drawn[: int(2 * _COLD_SHARE * len(drawn))], 2)
        return {
            name: [users[part[domains[part] == number][:_COLD_USERS]] for part in parts]
            for number, name in enumerate(testable)
        }

    def visits_after(self, cuts: Cuts, events: Ints) -> list[Targets]:
        is_reported = self.histories.times[events] >= cuts.reported_from
        return [
            pick_visits(self.replayed, events[part], self.event_users, most, self.rng, rated=self.rated)
            for part, most in ((~is_reported, 3 * self.requests), (is_reported, self.requests))
        ]

    def draw_pairs(self, in_domain: Flags, cold: list[Flags]) -> list[Ints]:
        """The pairs of a domain to tune on, and those to report on. `cold` has the pairs of each one's cold users."""
        can_be_case = in_domain & (~np.isnan(self.pairs.ratings) if self.rated else self.pairs.weights > 0)
        warm = (can_be_case & ~cold[0] & ~cold[1]).nonzero()[0]
        drawn = []
        for of_warm, own in zip(self.draw_ratings(warm) if self.rated else self.draw_likes(warm), cold, strict=True):
            of_cold = (can_be_case & own).nonzero()[0]
            if not self.rated:
                of_cold = of_cold[at_most(_LIKES_PER_COLD_USER, self.pair_users[of_cold], self.rng)]
            drawn.append(np.union1d(of_warm, of_cold))
        return drawn

    def draw_ratings(self, pairs: Ints) -> tuple[Ints, Ints]:
        draws = self.rng.random(len(pairs)) / min(_RATINGS_SHARE, _RATINGS / max(len(pairs), 1))
        return pairs[draws < 1], pairs[(draws >= 1) & (draws < 1.5)]

    def draw_likes(self, pairs: Ints) -> tuple[Ints, Ints]:
        """One like of a user for each purpose, and only of users who have at least two."""
        users = self.pair_users[pairs]
        chosen = self.rng.permutation((np.bincount(users) > 1).nonzero()[0])[: self.requests + self.requests // 2]
        pairs, users = pairs[np.isin(users, chosen)], users[np.isin(users, chosen)]
        places = shuffled_places(users, self.rng)
        tuned, reported = np.isin(users, chosen[: self.requests]), np.isin(users, chosen[-self.requests // 2 :])
        return pairs[(places == 0) & tuned], pairs[(places == 1) & reported]
