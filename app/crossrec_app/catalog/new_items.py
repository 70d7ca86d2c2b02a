"""An item that the model has not seen borrows the mean vector of the trained items in its categories."""

from functools import cached_property

import numpy as np

from crossrec.arrays import Floats, Ints, offsets
from crossrec.scoring.ranker import Ranker
from crossrec_app.catalog.kinds import Kinds

UNKNOWN_SCORE = -1e9  # of an item that nothing is known about: below every other, and still a JSON number
_SAMPLE = 128  # trained items that stand for a category


class NewItems:
    def __init__(
        self,
        ranker: Ranker | None,
        kinds: Kinds,
        trained_kinds: Ints,
        new_kinds: Ints,
        centroids: dict[str, Floats | None],
    ) -> None:
        """`centroids` is a cache that outlives this object for as long as no trained item changes category."""
        self._kinds, self._trained_kinds = kinds, trained_kinds
        distinct, self._kind_of_item = np.unique(new_kinds, return_inverse=True)
        self._kind_count = len(distinct)
        columns: dict[str, int] = {}
        vectors: list[Floats] = []
        links = []
        for row, kind in enumerate(distinct.tolist() if ranker else ()):
            for category in kinds.categories[kind]:
                if ranker and category not in centroids:
                    sample = self.sample(category)
                    centroids[category] = ranker.blend.vectors(sample).mean(axis=0) if len(sample) else None
                if (centroid := centroids[category]) is not None:
                    if category not in columns:
                        columns[category] = len(vectors)
                        vectors.append(centroid)
                    links.append((row, columns[category]))
        self._centroids = np.array(vectors)
        self._link_kinds, self._link_categories = np.array(links, np.int64).reshape(-1, 2).T
        self._link_counts = np.bincount(self._link_kinds, minlength=len(distinct))

    def ceilings(self, vectors: Floats) -> Floats:
        """For each query, a score that no new item exceeds."""
        if not len(self._centroids):
            return np.full(len(vectors), UNKNOWN_SCORE)
        ceilings: Floats = (vectors @ self._centroids.T).max(axis=1)
        return ceilings

    def scores(self, vector: Floats) -> Floats:
        """The score of each new item for one query."""
        by_kind = np.full(self._kind_count, UNKNOWN_SCORE, np.float32)
        if len(self._centroids):
            totals = np.bincount(self._link_kinds, (self._centroids @ vector)[self._link_categories], self._kind_count)
            np.divide(totals, self._link_counts, out=by_kind, where=self._link_counts > 0)
        return by_kind[self._kind_of_item]

    def sample(self, category: str) -> Ints:
        """The positions of some trained items in a category, evenly spread."""
        order, starts = self._trained_by_kind
        kinds = self._kinds.by_category[category]
        ends = offsets(starts[kinds + 1] - starts[kinds])
        picks = np.linspace(0, ends[-1], min(ends[-1], _SAMPLE), endpoint=False).astype(np.int64)
        runs = ends.searchsorted(picks, "right") - 1
        return order[starts[kinds[runs]] + picks - ends[runs]]

    @cached_property
    def _trained_by_kind(self) -> tuple[Ints, Ints]:
        counts = np.bincount(self._trained_kinds, minlength=len(self._kinds.categories))
        return np.argsort(self._trained_kinds, kind="stable"), offsets(counts)
