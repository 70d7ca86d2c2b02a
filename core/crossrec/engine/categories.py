"""Groups a domain's items by their categories and availability, so that a filter tests groups and not items."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from crossrec.arrays import Flags, Ints

GroupKey = tuple[tuple[str, ...], bool]  # categories, available
UNLISTED: GroupKey = ((), True)  # of an item that the catalog does not mention


class CategoryGroups:
    """Numbers the groups of one domain. UNLISTED is 0, and a group keeps its number as others are added."""

    def __init__(self, keys: Iterable[GroupKey] = (UNLISTED,)) -> None:
        self.numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.categories = [categories for categories, _ in self.numbers]
        self.available: Flags = np.array([available for _, available in self.numbers])

    def including(self, keys: Collection[GroupKey]) -> "CategoryGroups":
        return self if all(key in self.numbers for key in keys) else CategoryGroups([*self.numbers, *keys])

    @cached_property
    def by_category(self) -> dict[str, Ints]:
        found: dict[str, list[int]] = {}
        for number, categories in enumerate(self.categories):
            for category in categories:
                found.setdefault(category, []).append(number)
        return {category: np.array(numbers) for category, numbers in found.items()}

    def admitted(self, required: Collection[str], forbidden: Collection[str]) -> Flags:
        """Which groups are available, have a required category if any is named, and have no forbidden one."""
        admitted = self.available & self._having(required) if required else self.available
        return admitted & ~self._having(forbidden) if forbidden else admitted

    def _having(self, categories: Collection[str]) -> Flags:
        having = np.zeros(len(self.available), bool)
        for category in self.by_category.keys() & categories:
            having[self.by_category[category]] = True
        return having
