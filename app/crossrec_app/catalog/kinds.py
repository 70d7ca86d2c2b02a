"""A large catalog has few combinations of categories and availability. Filters test those, not each item."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from crossrec.arrays import Flags, Ints

Kind = tuple[tuple[str, ...], bool]  # categories, available
PLAIN: Kind = ((), True)  # of an item that the catalog does not mention


class Kinds:
    """Numbers the kinds of one domain. PLAIN is 0, and a kind keeps its number."""

    def __init__(self, kinds: Iterable[Kind] = (PLAIN,)) -> None:
        self.numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        self.categories = [categories for categories, _ in self.numbers]
        self.available: Flags = np.array([available for _, available in self.numbers])

    def including(self, kinds: Collection[Kind]) -> "Kinds":
        return self if all(kind in self.numbers for kind in kinds) else Kinds([*self.numbers, *kinds])

    @cached_property
    def by_category(self) -> dict[str, Ints]:
        found: dict[str, list[int]] = {}
        for number, categories in enumerate(self.categories):
            for category in categories:
                found.setdefault(category, []).append(number)
        return {category: np.array(numbers) for category, numbers in found.items()}

    def admitted(self, required: Collection[str], forbidden: Collection[str]) -> Flags:
        """The available kinds that have a required category, if any is named, and no forbidden one."""
        admitted = self.available & self._having(required) if required else self.available
        return admitted & ~self._having(forbidden) if forbidden else admitted

    def _having(self, categories: Collection[str]) -> Flags:
        having = np.zeros(len(self.available), bool)
        for category in self.by_category.keys() & categories:
            having[self.by_category[category]] = True
        return having
