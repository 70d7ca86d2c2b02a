"""The likes as they stood at moments along the log, for the live counts of replayed requests."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Ints, distinct, find_keys, pair_keys
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec.engine.engine import RECENT_DAYS
from crossrec.engine.live_counts import LikeChanges
from crossrec_training.evaluation.cases import Cases
from crossrec_training.runtime.processes import Processes
from crossrec_training.runtime.selection import Selected, Selection

STEPS, _FEWEST_STEPS, _WORK = 60, 12, 200_000_000  # moments at which the live counts are brought up to date
_REQUESTS_PER_STEP = 30  # at least; with fewer, the counts hardly change from one step to the next


@dataclass(frozen=True)
class LikeLog:
    """What it takes to count the likes of all processes' users at any moment from `since` on."""

    dataset: Dataset
    since: int
    earlier: LikeChanges  # the likes at that moment
    changing: Histories  # all the events of each user and item that has one from then on
    events: int

    @classmethod
    def of(cls, dataset: Dataset, visible: Histories, since: int, processes: Processes) -> Self:
        """`visible` has those of the leader's events that requests can know of, once their time has come."""
        shares = processes.run(_divide, Selected(visible, Selection()), dataset.items.starts, since)
        earlier, changing, events = zip(*shares, strict=True)
        return cls(dataset, since, reduce(LikeChanges.joined, earlier), Histories.stacked(changing), sum(events))


class Timeline:
    """The log in steps, each up to a moment at which some cases' requests are made."""

    def __init__(self, log: LikeLog, cases: Iterable[Cases], steps: int = STEPS) -> None:
        times = np.concatenate([np.empty(0, np.int64), *(each.request_times for each in cases)])
        self.dataset, self._log, self._changes = log.dataset, log, dict[str, list[LikeChanges]]()
        # Each step costs about as much as going over the catalog and the likes of some weeks.
        affordable = _WORK // (10 * len(log.dataset.items) + log.events // 5)
        steps = int(np.clip(min(affordable, len(times) // _REQUESTS_PER_STEP), _FEWEST_STEPS, steps))
        shares = np.append(np.arange(steps) / steps, 1)
        self.moments = np.unique(np.quantile(times, shares, method="lower")) if len(times) else times

    def changes(self, domain: str) -> list[LikeChanges]:
        """For each moment, what has changed in a domain's likes since the one before. The first has them all."""
        if domain not in self._changes:
            self._changes[domain] = self._find_changes(self.dataset.items.span_of(domain))
        return self._changes[domain]

    def _find_changes(self, span: slice) -> list[LikeChanges]:
        log, found = self._log, []
        events = log.changing.where(log.changing.within(span))
        earlier = log.earlier.take(((log.earlier.items >= span.start) & (log.earlier.items < span.stop)).nonzero()[0])
        steps = self.moments.searchsorted(events.times, "right")
        order = steps.argsort(kind="stable")
        users_by_step = np.split(events.users[order], steps[order].searchsorted(np.arange(1, len(self.moments) + 1)))
        for users, period in zip(users_by_step, pairwise([log.since, *self.moments.tolist()]), strict=False):
            active = events.of_users(distinct(users))
            found.append(LikeChanges.between(*(active.where(active.times < time).interactions for time in period)))
        return [earlier.joined(found[0]), *found[1:]]


def _divide(
    events: Histories, processes: Processes, starts: Ints, since: int
) -> list[tuple[LikeChanges, Histories, int]]:
    is_later, keep_from = events.times >= since, since - int(RECENT_DAYS * clock.DAY)
    rows, earlier = events.where(~is_later).interactions, LikeChanges()
    likes = LikeChanges(rows.items, rows.weights, rows.times)
    for bounds in pairwise(starts.tolist()):
        own = (rows.within(slice(*bounds)) & (rows.weights > 0)).nonzero()[0]
        earlier = earlier.joined(likes.take(own).condensed(keep_from))
    pairs = pair_keys(events.users, events.items)
    changing = events.where(find_keys(distinct(pairs[is_later]), pairs) >= 0).without_empty_users()
    return processes.all_gather((earlier, changing, len(events.items)))
