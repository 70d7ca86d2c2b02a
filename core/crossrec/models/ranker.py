"""A domain's blend, with the index that finds its best items quickly."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.models.blend import Blend, Queries
from crossrec.models.scan import Filter, ScanIndex


@dataclass(frozen=True)
class Ranker:
    blend: Blend
    index: ScanIndex

    def shortlist(self, queries: Queries, allowed: Filter, k: int) -> Ints:
        """(users, more than k) positions in no order, padded with NOTHING, that hold each user's best k."""
        return self.index.shortlist(queries.vectors, queries.sparse, allowed, k)

    def directions(self, positions: Ints) -> Floats:
        """Unit vectors that tell some items apart: theirs as users' queries weigh them, less their mean."""
        vectors = self.blend.vectors(positions) @ self.index.item_basis
        vectors -= vectors.mean(axis=0)
        directions: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return directions
