"""The users × items matrix of likes, which every ranking model is fitted on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from crossrec.arrays import Flags, Floats, Ints, distinct
from crossrec.data.interactions import Interactions
from crossrec_training.runtime.processes import Processes

_OUTLIERS = 4  # that many items, users or days can be out of line without raising the cap on them all
_HEADROOM = 2  # how many times heavier than the next one those may be


@dataclass(frozen=True)
class Likes:
    """Covers consecutive domains. Column 0 is item `starts[0]`, and users with no likes here are left out.

    The matrix has this process's users. The figures about items and about the whole count everyone's.
    """

    matrix: csr_matrix
    starts: Ints
    processes: Processes
    taken: Flags  # which rows of the interactions the matrix holds

    @classmethod
    def of(cls, interactions: Interactions, processes: Processes, starts: Ints, *, with_rated: bool = False) -> Self:
        """`with_rated` keeps the rows that are rated but not liked, as entries of 0."""
        taken = (interactions.weights > 0) | (with_rated and ~np.isnan(interactions.ratings))
        taken &= (interactions.items >= starts[0]) & (interactions.items < starts[-1])
        row_starts = distinct(taken.nonzero()[0].searchsorted(interactions.starts))
        entries = (interactions.weights[taken], interactions.items[taken] - int(starts[0]), row_starts)
        return cls(
            csr_matrix(entries, shape=(len(row_starts) - 1, int(starts[-1] - starts[0]))), starts, processes, taken
        )

    @cached_property
    def users(self) -> int:
        return int(self.processes.sum(self.matrix.shape[0]))

    @cached_property
    def count(self) -> int:
        return int(self.processes.sum(self.matrix.nnz))

    @cached_property
    def per_user(self) -> Floats:
        """How many likes each user has."""
        return np.diff(self.matrix.indptr).astype(np.float32)

    @cached_property
    def per_item(self) -> Floats:
        """The summed weight of each item's likes."""
        sums = np.bincount(self.matrix.indices, self.matrix.data, self.matrix.shape[1])
        return self.processes.sum(sums).astype(np.float32)

    @property
    def density(self) -> float:
        return self.count / (self.users * self.matrix.shape[1])

    def damping(self, users: float, items: float) -> tuple[Floats, Floats]:
        """Factors count^-power for each user and item, which take weight from heavy users and bestsellers.

        The items' factors are scaled so that the mean weight of a like becomes 1.
        """
        by_user, by_item = self.per_user**-users, np.maximum(self.per_item, 1) ** -items
        return by_user, by_item * np.float32(self.count / self.processes.sum(by_user @ (self.matrix @ by_item)))

    def scaled(self, by_user: Floats, by_item: Floats) -> csr_matrix:
        matrix = self.matrix
        values = matrix.data * by_user.repeat(np.diff(matrix.indptr)) * by_item[matrix.indices]
        return csr_matrix((values.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)

    def noise_level(self, matrix: csr_matrix) -> float:
        """About the largest singular value of a `scaled` matrix, if its entries were dealt out at random.

        A penalty on factors erases the directions whose singular value is below it. Measured against this level, the
        same setting suits data of any size and density.
        """
        squares = matrix.data.astype(np.float64) ** 2
        rows = np.add.reduceat(squares, matrix.indptr[:-1])
        columns = self.processes.sum(np.bincount(matrix.indices, squares, matrix.shape[1]))
        return float(
            sum(np.sqrt(each / columns.sum()) for each in (self.processes.sum(rows @ rows), columns @ columns))
        )


def usual_most(totals: Floats | Ints) -> float:
    """The level above which a total is out of line with the other large ones."""
    return float(_HEADROOM * np.sort(totals)[-1 - min(_OUTLIERS, len(totals) // 2)])
