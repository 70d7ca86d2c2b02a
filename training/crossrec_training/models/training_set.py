"""The events that models are fitted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.data.dataset import Dataset
from crossrec.data.histories import NO_TIME, Histories
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.data.words import Vocabulary, WordRows
from crossrec.models.isgd import evidence
from crossrec.models.model import Model
from crossrec.models.ranker import Ranker
from crossrec_training.runtime.processes import Processes
from crossrec_training.runtime.selection import Selected, Selection


@dataclass(frozen=True)
class TrainingSet:
    """It has only the items with a like or a rating among its events. To its models, all others are new."""

    items: ItemIndex
    scales: dict[str, RatingScale]
    numbers: Ints  # the number here of each item of the data set, or UNKNOWN
    events: Selected
    likes: Floats  # (items,) the summed weight of each one's likes, by the users of all processes
    vocabulary: Vocabulary  # of the whole catalog
    words: WordRows  # of its own items

    @classmethod
    def of(
        cls, dataset: Dataset, processes: Processes, histories: Histories | None = None, before: Ints | None = None
    ) -> Self:
        """By default, all events. `histories` stands in for the leader's, and `before` has a time for each item."""
        by_time = Selection(before)
        own = by_time.apply(dataset.histories if histories is None else histories)
        rows, likes = processes.run(_count_by_item, Selected(own, by_time), len(dataset.items))
        known = rows > 0
        items, numbers = dataset.items.subset(known), np.where(known, known.cumsum() - 1, UNKNOWN)
        scales = {name: scale for name, scale in dataset.scales.items() if name in items.domain_numbers}
        vocabulary, words = dataset.features.words
        events = Selected(own.of_items(known), Selection(before, numbers))
        return cls(
            items, scales, numbers, events, likes[known].astype(np.float32), vocabulary, words.take(known.nonzero()[0])
        )

    @property
    def histories(self) -> Histories:
        return self.events.histories

    def bounds(self, domain: str = "") -> Ints:
        """The item numbers at which one domain begins and ends, or by default, at which all of them do."""
        number = self.items.domain_numbers[domain] if domain else None
        return self.items.starts if number is None else self.items.starts[number : number + 2]

    def model(self, rankers: dict[str, Ranker] | None = None) -> Model:
        times = self.histories.times[self.histories.times != NO_TIME]
        latest = int(np.quantile(times, 0.99)) if len(times) else None
        return Model(self.items, self.scales, self.likes, rankers or {}, None, self.vocabulary or None, latest)


def _count_by_item(histories: Histories, processes: Processes, items: int) -> tuple[Floats, Floats]:
    """How many users like or have rated each item, and the summed weight of its likes."""
    rows = evidence(histories.interactions)
    return processes.sum(np.bincount(rows.items, None, items)), processes.sum(
        np.bincount(rows.items, rows.weights, items)
    )
