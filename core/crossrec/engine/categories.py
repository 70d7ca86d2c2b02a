"""Groups a domain's items by their categories, of which there are far fewer combinations than items."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from crossrec.arrays import Flags, Ints


class CategoryGroups:
    """Numbers the groups of one domain. That of no category is 0, and each keeps its number as others are added."""

    def __init__(self, keys: Iterable[tuple[str, ...]] = ((),)) -> None:
        self.categories = list(dict.fromkeys(keys))
        self.numbers = {key: number for number, key in enumerate(self.categories)}

    def including(self, keys: Collection[tuple[str, ...]]) -> "CategoryGroups":
        return self if all(key in self.numbers for key in keys) else CategoryGroups([*self.numbers, *keys])

    @cached_property
    def by_category(self) -> dict[str, Ints]:
        found: dict[str, list[int]] = {}
        for number, categories in enumerate(self.categories):
            for category in categories:
                found.setdefault(category, []).append(number)
        return {category: np.array(numbers) for category, numbers in found.items()}

    def having(self, categories: Collection[str]) -> Flags:
        """Which groups have one of these."""
        having = np.zeros(len(self.categories), bool)
        for category in self.by_category.keys() & categories:
            having[self.by_category[category]] = True
        return having
