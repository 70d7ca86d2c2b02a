"""The users × items matrix of likes, which every ranking model is fitted on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from crossrec.arrays import Floats, Ints
from crossrec.scoring.histories import Histories


@dataclass(frozen=True)
class Likes:
    """Covers consecutive domains. Column 0 is item `starts[0]`, and users with no likes here are left out."""

    matrix: csr_matrix
    starts: Ints

    @classmethod
    def of(cls, histories: Histories, starts: Ints) -> Self:
        rows = histories.where(
            (histories.weights > 0) & (histories.items >= starts[0]) & (histories.items < starts[-1])
        )
        row_starts = np.unique(rows.starts)
        shape = (len(row_starts) - 1, int(starts[-1] - starts[0]))
        return cls(csr_matrix((rows.weights, rows.items - int(starts[0]), row_starts), shape=shape), starts)

    @cached_property
    def per_user(self) -> Floats:
        """How many likes each user has."""
        return np.diff(self.matrix.indptr).astype(np.float32)

    @cached_property
    def per_item(self) -> Floats:
        """The summed weight of each item's likes."""
        return np.bincount(self.matrix.indices, self.matrix.data, self.matrix.shape[1]).astype(np.float32)

    @property
    def density(self) -> float:
        return self.matrix.nnz / (self.matrix.shape[0] * self.matrix.shape[1])

    def damping(self, users: float, items: float) -> tuple[Floats, Floats]:
        """Factors count^-power for each user and item, which take weight from heavy users and bestsellers.

        The items' factors are scaled so that the mean weight of a like becomes 1.
        """
        by_user, by_item = self.per_user**-users, np.maximum(self.per_item, 1) ** -items
        return by_user, by_item * np.float32(self.matrix.nnz / (by_user @ (self.matrix @ by_item)))

    def scaled(self, by_user: Floats, by_item: Floats) -> csr_matrix:
        matrix = self.matrix
        values = matrix.data * by_user.repeat(np.diff(matrix.indptr)) * by_item[matrix.indices]
        return csr_matrix((values.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def noise_level(matrix: csr_matrix) -> float:
    """About the largest singular value that the matrix would have if its entries were dealt out at random.

    A penalty on factors erases the directions whose singular value is below it. Measured against this level, the
    same setting suits data of any size and density.
    """
    squares = matrix.data.astype(np.float64) ** 2
    rows, columns = np.add.reduceat(squares, matrix.indptr[:-1]), np.bincount(matrix.indices, squares)
    return float(sum(np.sqrt(sums @ sums / squares.sum()) for sums in (rows, columns)))
