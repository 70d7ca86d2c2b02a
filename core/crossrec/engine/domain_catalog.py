"""One domain's items in memory: those that the model was trained on, and the new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from crossrec.arrays import Flags, Floats, Ints
from crossrec.data.attributes import AttributeTypes
from crossrec.data.item_features import ItemGroup
from crossrec.data.item_index import UNKNOWN
from crossrec.data.words import NO_WORDS, ItemText, WordRows
from crossrec.engine.categories import CategoryGroups
from crossrec.engine.columns import Attribute, Categories, Column, Names, Rows, Values
from crossrec.engine.conditions import Condition
from crossrec.engine.matches import Matches
from crossrec.engine.new_items import NewItems
from crossrec.models.allowed import ItemSet
from crossrec.models.model import Model
from crossrec.models.ranker import Ranker


@dataclass(frozen=True)
class DomainCatalog:
    """Items go by position: the model's come first, and new ones follow. A change gives a new object.

    An item that is known from events alone is available and not listed. A deleted one is neither.
    """

    domain: str
    model: Model
    span: slice  # the model's numbers for the trained items
    group_at: Ints  # (positions,) each item's number in `groups`
    available: Flags
    listed: Flags
    groups: CategoryGroups = field(default_factory=CategoryGroups)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    new_positions: dict[str, int] = field(default_factory=dict)
    new_ids: list[str] = field(default_factory=list)
    new_words: WordRows = NO_WORDS  # a row for each of `new_ids`
    # Caches, which a change hands on where they still hold.
    _matches: Matches = field(default_factory=Matches)
    _centroids: dict[str, Floats | None] = field(default_factory=dict)
    _new_items: list[NewItems] = field(default_factory=list)

    @classmethod
    def of(cls, domain: str, model: Model) -> Self:
        size = (span := model.items.span_of(domain)).stop - span.start
        return cls(domain, model, span, np.zeros(size, np.int32), np.ones(size, bool), np.zeros(size, bool))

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

    @property
    def new_items(self) -> NewItems:
        if not self._new_items:
            trained, new = np.split(self.group_at, [self.trained])
            self._new_items.append(NewItems(self.ranker, self.groups, trained, new, self._centroids))
        return self._new_items[0]

    def column(self, name: str) -> Column:
        """An attribute that the domain lacks has no value for any item."""
        match name:
            case "categories":
                return Categories(self.groups, self.group_at)
            case "available" | "in_catalog":
                return Values("boolean", self.available if name == "available" else self.listed)
            case "domain":
                return Names(self.size, lambda _: self.domain, lambda names: slice(self.size * (self.domain in names)))
            case "item_id":
                return Names(self.size, lambda at: self.ids(np.array([at]))[0], self._known_positions)
        return self.attributes.get(name) or Values("text", np.broadcast_to(np.nan, self.size))

    def matching(self, condition: Condition) -> ItemSet:
        return self._matches.of(condition, self.size, partial(self._evaluate, condition))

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
            available=np.pad(self.available, (0, len(added)), constant_values=True),
            listed=np.pad(self.listed, (0, len(added))),
            attributes={name: column.sized(self.size + len(added)) for name, column in self.attributes.items()},
            new_positions=self.new_positions | dict(zip(added, positions[missing].tolist(), strict=True)),
            new_ids=self.new_ids + added,
            new_words=self.new_words.padded(len(added)),
            _matches=self._matches.after(positions[missing]),
            _new_items=[],
        ), positions

    def with_items(self, changed: Sequence[ItemGroup]) -> Self:
        """Adds items, or gives them other categories and standing."""
        if not changed:
            return self
        grown, positions = self.including([item_id for group in changed for item_id in group.item_ids])
        groups, sizes = (
            self.groups.including([group.categories for group in changed]),
            [len(each.item_ids) for each in changed],
        )
        given = zip(*((groups.numbers[each.categories], each.available, each.listed) for each in changed), strict=True)
        group_at, available, listed = (
            _with_values(old, positions, np.repeat(new, sizes))
            for old, new in zip((grown.group_at, grown.available, grown.listed), given, strict=True)
        )
        found = replace(grown, available=available, listed=listed, _matches=grown._matches.after(positions))
        if group_at is grown.group_at:
            return found
        trained = positions[positions < self.trained]
        centroids = self._centroids if np.array_equal(group_at[trained], grown.group_at[trained]) else {}
        return replace(found, groups=groups, group_at=group_at, _centroids=centroids, _new_items=[])

    def with_attributes(self, given: Mapping[str, Mapping[str, Any]], types: AttributeTypes) -> Self:
        """Gives some of its items, by id, all their attributes. `types` has all those of the domain."""
        positions, attributes = self.positions(list(given)), {}
        for name, kind in types.items():
            old = self.attributes.get(name)
            column = old if old and old.type == kind else Attribute.blank(kind, self.size)
            attributes[name] = column.with_values(positions, [each.get(name) for each in given.values()])
        keeps_types = all(types.get(name) == old.type for name, old in self.attributes.items())
        return replace(
            self, attributes=attributes, _matches=self._matches.after(positions) if keeps_types else Matches()
        )

    def with_texts(self, texts: Mapping[str, ItemText]) -> Self:
        """Gives new items their words. Those of trained items stay as they were at training."""
        if self.model.vocabulary is None or not texts:
            return self
        rows = self.model.vocabulary.encode(texts.values())
        return replace(self, new_words=self.new_words.replacing(self.positions(list(texts)) - self.trained, rows))

    def _evaluate(self, condition: Condition, rows: Rows) -> Flags:
        """On all the items, each part's result is kept too, so a filter with one new term costs only that term."""

        def passing(part: Condition) -> Flags:
            return self.matching(part).flags if isinstance(rows, slice) else self._evaluate(part, rows)

        return condition.evaluate(self.column, rows, passing)

    def _known_positions(self, ids: Sequence[str]) -> Ints:
        positions = self.positions(ids)
        return positions.compress(positions != UNKNOWN)


def _with_values(old: Any, positions: Ints, values: Any) -> Any:
    """A copy with these values, or the array itself if it has them."""
    if np.array_equal(old[positions], values):
        return old
    new = old.copy()
    new[positions] = values
    return new
