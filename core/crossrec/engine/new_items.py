"""Scores items that the model has not seen: each borrows the mean vector of the trained items in its categories."""

from functools import cached_property

import numpy as np

from crossrec.arrays import Floats, Ints, offsets
from crossrec.engine.categories import CategoryGroups
from crossrec.models.ranker import Ranker

UNKNOWN_SCORE = -1e9  # of an item that nothing is known about: below every other, and still a JSON number
_SAMPLE = 128  # trained items that stand for a category


class NewItems:
    def __init__(
        self,
        ranker: Ranker | None,
        groups: CategoryGroups,
        trained_groups: Ints,
        new_groups: Ints,
        centroids: dict[str, Floats | None],
    ) -> None:
        """Takes the group of each trained item, and of each new one.

        `centroids` caches each category's mean vector, for as long as no trained item changes category.
        """
        self._groups, self._trained_groups = groups, trained_groups
        distinct, self._row_of_item = np.unique(new_groups, return_inverse=True)
        columns: dict[str, int] = {}
        links = []
        for row, group in enumerate(distinct.tolist() if ranker else ()):
            for category in groups.categories[group]:
                if ranker and category not in centroids:
                    sample = self.sample(category)
                    centroids[category] = ranker.blend.vectors(sample).mean(axis=0) if len(sample) else None
                if centroids[category] is not None:
                    links.append((row, columns.setdefault(category, len(columns))))
        self._centroids = np.array([centroids[category] for category in columns])
        self._link_rows, self._link_columns = np.array(links, np.int64).reshape(-1, 2).T
        self._link_counts = np.bincount(self._link_rows, minlength=len(distinct))

    def scores(self, vector: Floats) -> Floats:
        """The dense part of each new item's score for one query vector, or UNKNOWN_SCORE."""
        by_group = np.full(len(self._link_counts), UNKNOWN_SCORE, np.float32)
        if len(self._centroids):
            totals = np.bincount(self._link_rows, (self._centroids @ vector)[self._link_columns], len(by_group))
            np.divide(totals, self._link_counts, out=by_group, where=self._link_counts > 0)
        return by_group[self._row_of_item]

    def sample(self, category: str) -> Ints:
        """The positions of some trained items in a category, evenly spread."""
        order, starts = self._trained_by_group
        groups = self._groups.by_category[category]
        ends = offsets(starts[groups + 1] - starts[groups])
        picks = np.linspace(0, ends[-1], min(ends[-1], _SAMPLE), endpoint=False).astype(np.int64)
        runs = ends.searchsorted(picks, "right") - 1
        return order[starts[groups[runs]] + picks - ends[runs]]

    @cached_property
    def _trained_by_group(self) -> tuple[Ints, Ints]:
        counts = np.bincount(self._trained_groups, minlength=len(self._groups.categories))
        return np.argsort(self._trained_groups, kind="stable"), offsets(counts)
