"""A domain's blend, with the index that finds its best items quickly and the re-rankers that order them."""

from dataclasses import dataclass, replace

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.models.allowed import Allowed
from crossrec.models.blend import Blend, Queries
from crossrec.models.reranker import Reranker
from crossrec.models.scan import ScanIndex


@dataclass(frozen=True)
class Ranker:
    blend: Blend
    index: ScanIndex
    reranker: Reranker | None = None  # without one, the blend has the last word
    basket_reranker: Reranker | None = None  # for what goes into the same order

    def shortlist(self, queries: Queries, allowed: Allowed, k: int, spare: int = 0) -> Ints:
        """(users, more than k + spare) positions in no order, padded with NOTHING, that hold each user's best k."""
        return self.index.shortlist(queries.vectors, queries.sparse, allowed, k, spare)

    def directions(self, positions: Ints) -> Floats:
        """Unit vectors that tell some items apart: theirs as users' queries weigh them, less their mean."""
        vectors = self.blend.vectors(positions) @ self.index.item_basis
        vectors -= vectors.mean(axis=0)
        directions: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return directions

    def without(self, name: str) -> "Ranker":
        """With one model silenced: it has no weight in the blend, and the re-ranker takes its signals for average."""
        blend = replace(self.blend, weights=self.blend.weights | {name: 0 * self.blend.weights[name]})
        silent = np.array([each == name for each, model in blend.informants.items() for _ in model.signals])
        return Ranker(blend, self.index, self.reranker and self.reranker.ignoring(silent))
