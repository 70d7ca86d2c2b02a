"""Puts held-out cases to the engine as requests, against the whole catalog, with the live counts of their time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec.data.item_index import UNKNOWN
from crossrec.engine.candidates import Candidates
from crossrec.engine.catalog import Catalog
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from crossrec.models.base import NOTHING
from crossrec.models.model import Model
from crossrec.threads import in_parallel
from crossrec_training.evaluation.cases import Cases
from crossrec_training.evaluation.timeline import Timeline

K = 10
_TOP_K = Controls(K)
_REQUESTS_PER_TASK = 256

Result = TypeVar("Result")


class Ranked(NamedTuple):
    """How some cases fared in their requests' lists."""

    places: Floats  # (cases,) from 0; infinite for a target that is not among the first K
    coverage: float
    top_item_share: float

    @property
    def ndcg(self) -> Floats:
        gains: Floats = 1 / np.log2(self.places + 2)
        return gains


@dataclass(frozen=True)
class Replay:
    """One model on a timeline. Users and items that it has not seen are served as they would be live."""

    timeline: Timeline
    model: Model

    def recommend(self, domain: str, cases: Cases, controls: Controls = _TOP_K) -> Ranked:
        return self._rank(
            domain, cases, lambda engine, histories, at: engine.recommend(domain, histories, controls._replace(at=at))
        )

    def bought_together(self, domain: str, cases: Cases) -> Ranked:
        return self._rank(
            domain, cases, lambda engine, carts, at: engine.bought_together(domain, carts, Controls(K, at=at))
        )

    def similar_items(self, domain: str, cases: Cases) -> Ranked:
        """For cases whose histories have one like each: the lists of the items that are similar to it."""

        def ask(engine: Engine, histories: Histories, at: Ints) -> Candidates:
            return engine.similar(domain, engine.catalog.positions(domain, histories.items), domain, Controls(K, at=at))

        return self._rank(domain, cases, ask)

    def serve(
        self, domain: str, cases: Cases, answer: Callable[[Engine, Histories, Ints], Result]
    ) -> Iterator[tuple[Ints, Result]]:
        """Calls `answer` on batches of requests, with the engine of their time, their histories and their numbers."""
        timeline, histories = self.timeline, cases.histories.renumbered(self._numbers)
        steps = timeline.moments.searchsorted(cases.request_times, "right") - 1

        def batches() -> Iterator[tuple[Engine, Ints]]:
            engine = self._catalogued
            for step in range(steps.max() + 1):
                changes = timeline.changes(domain)[step]
                changes = changes._replace(items=self._numbers[changes.items])
                engine = engine.counting(changes, int(timeline.moments[step]))
                yield from ((engine, part) for part in _in_parts((steps == step).nonzero()[0]))

        return in_parallel(lambda task: (task[1], answer(task[0], histories.of_users(task[1]), task[1])), batches())

    def with_variant(self, domain: str, model: Model) -> "Replay":
        """For a model that differs only in one domain's ranker, which has the same item vectors."""
        other = Replay(self.timeline, model)
        engine = self._catalogued
        items = replace(engine.catalog[domain], model=other.model)
        engine = replace(engine, catalog=engine.catalog.with_domain(items))
        # What is cached is costly to make, and differs only in that ranker.
        vars(other).update(_catalogued=engine, _numbers=self._numbers)
        return other

    @property
    def catalog(self) -> Catalog:
        return self._catalogued.catalog

    def target_positions(self, domain: str, cases: Cases) -> Ints:
        return self.catalog.positions(domain, self._numbers[cases.targets.items])

    @cached_property
    def _catalogued(self) -> Engine:
        return with_catalog(self.model, self.timeline.dataset)

    @cached_property
    def _numbers(self) -> Ints:
        return self._catalogued.catalog.renumbering(self.timeline.dataset.items)

    def _rank(self, domain: str, cases: Cases, ask: Callable[[Engine, Histories, Ints], Candidates]) -> Ranked:
        lists, times = np.empty((len(cases.histories), K), np.int64), cases.request_times
        for requests, listed in self.serve(
            domain, cases, lambda engine, histories, own: ask(engine, histories, times[own])
        ):
            lists[requests] = listed.positions
        hits = lists[cases.targets.requests] == self.target_positions(domain, cases)[:, None]
        shown, size = np.bincount(lists[lists != NOTHING], minlength=1), self._catalogued.catalog[domain].size
        places = np.where(hits.any(axis=1), hits.argmax(axis=1), np.inf)
        return Ranked(places, np.count_nonzero(shown) / size, float(shown.max() / len(lists)))


def with_catalog(model: Model, dataset: Dataset) -> Engine:
    """An engine that has all the data set's items from the start, so that their numbers never change."""
    engine = Engine.of(model)
    for domain in dataset.items.domains:
        engine = engine.with_items(domain, dataset.features.groups(dataset.items, domain))
        if model.vocabulary:
            new = engine.catalog[domain].new_ids
            texts = (dataset.features.texts[number] for number in dataset.items.find(domain, new).tolist())
            engine = engine.with_texts(domain, dict(zip(new, texts, strict=True)))
    return engine


@dataclass(frozen=True)
class RatingReplay:
    """Asks one model for held-out ratings."""

    engine: Engine
    dataset: Dataset

    @classmethod
    def of(cls, model: Model, dataset: Dataset) -> Self:
        return cls(with_catalog(model, dataset) if model.rating_context else Engine.of(model), dataset)

    def predict(self, cases: Cases) -> Floats:
        """Unclipped, and NaN where the model has no prediction."""
        histories, items = cases.histories.renumbered(self._numbers), self._numbers[cases.targets.items]

        def predict(requests: Ints) -> Floats:
            starts = cases.targets.requests.searchsorted(np.append(requests, requests[-1] + 1))
            return self.engine.predict(histories.of_users(requests), starts - starts[0], items[starts[0] : starts[-1]])

        return np.concatenate(list(in_parallel(predict, _in_parts(np.arange(len(histories))))))

    def errors(self, domain: str, cases: Cases) -> Floats:
        """As a request is answered: within the scale, and with the domain's average for an item that is unknown."""
        model, scale = self.engine.model, self.dataset.scales[domain]
        number = model.items.domain_numbers.get(domain, UNKNOWN)
        average = model.ratings.means[number] if model.ratings and number != UNKNOWN else np.nan
        predictions = np.nan_to_num(self.predict(cases), nan=np.nan_to_num(average, nan=scale.middle))
        errors: Floats = predictions.clip(scale.low, scale.high) - cases.targets.ratings
        return errors

    @cached_property
    def _numbers(self) -> Ints:
        return self.engine.catalog.renumbering(self.dataset.items)


def _in_parts(requests: Ints) -> list[Ints]:
    return np.array_split(requests, -(-len(requests) // _REQUESTS_PER_TASK)) if len(requests) else []
