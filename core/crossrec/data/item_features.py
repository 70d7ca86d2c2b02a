"""What the catalog says about items."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Flags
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

    @classmethod
    def blank(cls, count: int) -> Self:
        return cls([ItemText()] * count, np.ones(count, bool))

    @cached_property
    def words(self) -> tuple[Vocabulary, WordRows]:
        return Vocabulary.of(self.texts)

    def groups(self, index: ItemIndex, domain: str) -> list[ItemGroup]:
        span, members = index.span_of(domain), defaultdict(list)
        ids = index.ids(np.arange(span.start, span.stop))
        for item_id, text, available in zip(ids, self.texts[span], self.available[span].tolist(), strict=True):
            members[tuple(text.categories), available].append(item_id)
        return [ItemGroup(categories, available, ids) for (categories, available), ids in members.items()]
