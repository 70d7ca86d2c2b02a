"""One domain's items in memory: those that the model was trained on, and the new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.data.item_features import ItemGroup
from crossrec.data.item_index import UNKNOWN
from crossrec.data.words import ItemText
from crossrec.engine.categories import CategoryGroups
from crossrec.engine.new_items import NewItems
from crossrec.models.model import Model
from crossrec.models.ranker import Ranker


@dataclass(frozen=True)
class DomainCatalog:
    """Items go by position: the model's come first, and new ones follow. A change gives a new object."""

    domain: str
    model: Model
    span: slice  # the model's numbers for the trained items
    group_at: Ints  # (positions,) each item's number in `groups`
    groups: CategoryGroups = field(default_factory=CategoryGroups)
    new_positions: dict[str, int] = field(default_factory=dict)
    new_ids: list[str] = field(default_factory=list)
    new_words: dict[str, tuple[Ints, Floats]] = field(default_factory=dict)  # by id, of the new items that have any
    centroids: dict[str, Floats | None] = field(default_factory=dict)  # a cache for `new_items`

    @classmethod
    def of(cls, domain: str, model: Model) -> Self:
        span = model.items.span_of(domain)
        return cls(domain, model, span, np.zeros(span.stop - span.start, np.int32))

    @property
    def size(self) -> int:
        return len(self.group_at)

    @cached_property
    def trained(self) -> int:
        """How many of the items the model has."""
        return int(self.span.stop - self.span.start)

    @property
    def ranker(self) -> Ranker | None:
        return self.model.rankers.get(self.domain)

    @cached_property
    def new_items(self) -> NewItems:
        trained, new = np.split(self.group_at, [self.trained])
        return NewItems(self.ranker, self.groups, trained, new, self.centroids)

    def positions(self, ids: Sequence[str]) -> Ints:
        """The position of each id, or UNKNOWN."""
        positions = self.model.items.find(self.domain, ids)
        untrained = (positions == UNKNOWN).nonzero()[0]
        positions -= self.span.start
        positions[untrained] = [self.new_positions.get(ids[n], UNKNOWN) for n in untrained.tolist()]
        return positions

    def ids(self, positions: Ints) -> list[str]:
        if not self.new_ids:
            return self.model.items.ids(positions + self.span.start)
        trained = iter(self.model.items.ids(positions[positions < self.trained] + self.span.start))
        return [next(trained) if at < self.trained else self.new_ids[at - self.trained] for at in positions.tolist()]

    def including(self, ids: Sequence[str]) -> tuple[Self, Ints]:
        """Adds those of some distinct ids that it lacks. Also returns the position of each."""
        positions = self.positions(ids)
        missing = (positions == UNKNOWN).nonzero()[0]
        if not len(missing):
            return self, positions
        missing = np.array(sorted(missing.tolist(), key=ids.__getitem__))  # so that processes break ties alike
        positions[missing] = self.size + np.arange(len(missing))
        added = [ids[n] for n in missing.tolist()]
        return replace(
            self,
            group_at=np.pad(self.group_at, (0, len(added))),
            new_positions=self.new_positions | dict(zip(added, positions[missing].tolist(), strict=True)),
            new_ids=self.new_ids + added,
        ), positions

    def with_items(self, changed: Sequence[ItemGroup]) -> Self:
        """Adds items, or gives them other categories and availability."""
        if not changed:
            return self
        grown, positions = self.including([item_id for group in changed for item_id in group.item_ids])
        groups = self.groups.including([(group.categories, group.available) for group in changed])
        numbers = [groups.numbers[group.categories, group.available] for group in changed]
        group_at = grown.group_at.copy()
        group_at[positions] = np.repeat(numbers, [len(group.item_ids) for group in changed])
        trained = positions[positions < self.trained]
        moves = zip(grown.group_at[trained].tolist(), group_at[trained].tolist(), strict=True)
        stale = not self.centroids or any(groups.categories[old] != groups.categories[new] for old, new in moves)
        return replace(grown, groups=groups, group_at=group_at, centroids={} if stale else self.centroids)

    def with_texts(self, texts: Mapping[str, ItemText]) -> Self:
        """Gives new items their words. Those of trained items stay as they were at training."""
        if self.model.vocabulary is None or not texts:
            return self
        rows = self.model.vocabulary.encode(texts.values())
        return replace(self, new_words=self.new_words | {item_id: rows.row(n) for n, item_id in enumerate(texts)})
