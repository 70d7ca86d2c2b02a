"""Puts held-out cases to the engine as requests, against the whole catalog, with the live counts of their time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.data.dataset import Dataset
from crossrec.data.histories import NO_TIME, Histories
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from crossrec.engine.live_counts import LikeChanges, Period
from crossrec.models.base import NOTHING
from crossrec.models.model import Model
from crossrec.threads import in_parallel
from crossrec_training.evaluation.cases import Cases

K = 10
_STEPS = 24  # moments at which the live counts are brought up to date
_REQUESTS_PER_TASK = 256


class Ranked(NamedTuple):
    """How some cases fared in their requests' lists."""

    places: Floats  # (cases,) from 0; infinite for a target that is not among the first K
    coverage: float
    top_item_share: float

    @property
    def ndcg(self) -> Floats:
        gains: Floats = 1 / np.log2(self.places + 2)
        return gains


class Timeline:
    """The log in steps: at each of `moments`, what has changed in the likes since the one before."""

    def __init__(self, dataset: Dataset, visible: Histories, cases: Iterable[Cases]) -> None:
        times = np.concatenate([np.empty(0, np.int64), *(each.request_times for each in cases)])
        self.dataset, self._visible = dataset, visible
        shares = np.arange(_STEPS) / _STEPS
        self.moments = (
            np.unique(np.append(np.quantile(times, shares, method="lower"), times.max())) if len(times) else times
        )

    @cached_property
    def changes(self) -> list[tuple[ItemIndex, LikeChanges]]:
        found, visible, users = [], self._visible, self._visible.users
        for start, end in pairwise([NO_TIME, *self.moments.tolist()]):
            active = visible.of_users(np.unique(users[(visible.times >= start) & (visible.times < end)]))
            changes = LikeChanges.between(*(active.where(active.times < time).interactions for time in (start, end)))
            changed = np.bincount(changes.items, minlength=len(self.dataset.items)) > 0
            found.append(
                (self.dataset.items.subset(changed), changes._replace(items=(changed.cumsum() - 1)[changes.items]))
            )
        return found


@dataclass(frozen=True)
class Replay:
    """One model on a timeline. Users and items that it has not seen are served as they would be live."""

    timeline: Timeline
    model: Model

    def recommend(self, domain: str, cases: Cases, popularity: Period = "all_time") -> Ranked:
        def ask(engine: Engine, histories: Histories, at: int) -> Candidates:
            return engine.recommend(domain, histories, Controls(K, popularity=popularity, at=at))

        return self._rank(domain, cases, ask)

    def similar_items(self, domain: str, cases: Cases) -> Ranked:
        """For cases whose histories have one like each: the lists of the items that are similar to it."""

        def ask(engine: Engine, histories: Histories, at: int) -> Candidates:
            return engine.similar(domain, engine.catalog.positions(domain, histories.items), domain, Controls(K, at=at))

        return self._rank(domain, cases, ask)

    @cached_property
    def _engines(self) -> list[Engine]:
        """One for each moment. All have the whole catalog, and so the same item numbers."""
        dataset, engine, engines = self.timeline.dataset, Engine.of(self.model), []
        for domain in dataset.items.domains:
            engine = engine.with_items(domain, dataset.features.groups(dataset.items, domain))
        for moment, (index, changes) in zip(self.timeline.moments.tolist(), self.timeline.changes, strict=True):
            engines.append(engine := engine.with_likes(index, changes, moment))
        return engines

    @cached_property
    def _numbers(self) -> Ints:
        return self._engines[0].catalog.renumbering(self.timeline.dataset.items)

    def _rank(self, domain: str, cases: Cases, ask: Callable[[Engine, Histories, int], Candidates]) -> Ranked:
        moments, engines, histories = self.timeline.moments, self._engines, cases.histories.renumbered(self._numbers)
        steps = moments.searchsorted(cases.request_times, "right") - 1
        lists = np.empty((len(histories), K), np.int64)

        def serve(requests: Ints) -> None:
            step = steps[requests[0]]
            lists[requests] = ask(engines[step], histories.of_users(requests), int(moments[step])).positions

        by_step = ((steps == step).nonzero()[0] for step in np.unique(steps))
        list(in_parallel(serve, (part for each in by_step for part in _in_parts(each))))
        catalog = engines[0].catalog
        hits = lists[cases.targets.requests] == catalog.positions(domain, self._numbers[cases.targets.items])[:, None]
        shown = np.bincount(lists[lists != NOTHING], minlength=1)
        places = np.where(hits.any(axis=1), hits.argmax(axis=1), np.inf)
        return Ranked(places, np.count_nonzero(shown) / catalog[domain].size, float(shown.max() / len(lists)))


def predict_ratings(model: Model, dataset: Dataset, cases: Cases) -> Floats:
    """Unclipped, and NaN where the model has no prediction."""
    engine, numbers = Engine.of(model), dataset.items.numbers_in(model.items)
    histories, items = cases.histories.renumbered(numbers), numbers[cases.targets.items]

    def predict(requests: Ints) -> Floats:
        starts = cases.targets.requests.searchsorted(np.append(requests, requests[-1] + 1))
        return engine.predict(histories.of_users(requests), starts - starts[0], items[starts[0] : starts[-1]])

    return np.concatenate(list(in_parallel(predict, _in_parts(np.arange(len(histories))))))


def rating_errors(model: Model, dataset: Dataset, domain: str, cases: Cases) -> Floats:
    """As a request is answered: within the scale, and for an item that the model lacks, with the domain's average."""
    scale, number = dataset.scales[domain], model.items.domain_numbers.get(domain, UNKNOWN)
    average = model.ratings.means[number] if model.ratings and number != UNKNOWN else np.nan
    predictions = np.nan_to_num(predict_ratings(model, dataset, cases), nan=np.nan_to_num(average, nan=scale.middle))
    errors: Floats = predictions.clip(scale.low, scale.high) - cases.targets.ratings
    return errors


def _in_parts(requests: Ints) -> list[Ints]:
    return np.array_split(requests, -(-len(requests) // _REQUESTS_PER_TASK))
