"""What the catalog says about items."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Flags, Ints
from crossrec.data.item_index import ItemIndex
from crossrec.data.words import ItemText, Vocabulary, WordRows


class ItemGroup(NamedTuple):
    """Items of one domain that have the same categories and standing."""

    categories: tuple[str, ...]
    available: bool
    item_ids: list[str]
    listed: bool = True  # false for deleted items


@dataclass(frozen=True)
class ItemFeatures:
    """One entry for each item of an index. An item that the catalog lacks is available, and has no text."""

    texts: list[ItemText]
    available: Flags
    _groups: dict[str, list[ItemGroup]] = field(default_factory=dict, init=False)  # a cache

    @classmethod
    def blank(cls, count: int) -> Self:
        return cls([ItemText()] * count, np.ones(count, bool))

    @cached_property
    def words(self) -> tuple[Vocabulary, WordRows]:
        return Vocabulary.of(self.texts)

    def groups(self, index: ItemIndex, domain: str) -> list[ItemGroup]:
        if domain not in self._groups:
            span, members = index.span_of(domain), defaultdict(list)
            ids = index.ids(np.arange(span.start, span.stop))
            for item_id, text, available in zip(ids, self.texts[span], self.available[span].tolist(), strict=True):
                members[tuple(text.categories), available].append(item_id)
            self._groups[domain] = [ItemGroup(*key, ids) for key, ids in members.items()]
        return self._groups[domain]

    def take(self, numbers: Ints) -> Self:
        """Those of some items. UNKNOWN stands for one that the catalog lacks."""
        texts = [*self.texts, ItemText()]
        return type(self)([texts[n] for n in numbers.tolist()], np.append(self.available, True)[numbers])
