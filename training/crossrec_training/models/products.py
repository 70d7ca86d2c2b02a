"""The largest entries in each row of a product of sparse matrices, in memory that grows only with the result."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from crossrec.arrays import Floats, Ints, kernel
from crossrec.models.scan import replace_least
from crossrec.threads import in_parallel

_ROWS_PER_PART = 2_048
_ALL = 2**31


class Quota(NamedTuple):
    """How many entries a row keeps from the columns in its own group, and from the others."""

    groups: Ints
    inside: int
    outside: int = 0


def strongest_in_parts(
    left: csr_matrix, right: csr_matrix, quota: Quota, most_terms: int = _ALL
) -> Iterator[tuple[int, csr_matrix]]:
    """For a square product. Yields the first row of each part, and the part."""

    def part(first: int) -> tuple[int, csr_matrix]:
        return first, strongest_products(left[first : first + _ROWS_PER_PART], right, first, quota, most_terms)

    return in_parallel(part, range(0, left.shape[0], _ROWS_PER_PART))


def strongest_products(
    left: csr_matrix, right: csr_matrix, first: int, quota: Quota, most_terms: int = _ALL
) -> csr_matrix:
    """`left` has the rows from `first` on. Only positive entries off the diagonal count, and they come in no order.

    A row of `left` with more than `most_terms` entries is sampled evenly.
    """
    arrays = (left.indptr, left.indices, left.data, right.indptr, right.indices, right.data)
    found = _strongest(*arrays, first, quota.groups, quota.inside, quota.outside, most_terms)
    return csr_matrix(found, shape=(left.shape[0], right.shape[1]))


@kernel
def _strongest(
    starts: Ints,
    links: Ints,
    weights: Floats,
    right_starts: Ints,
    right_columns: Ints,
    right_weights: Floats,
    first: int,
    groups: Ints,
    inside: int,
    outside: int,
    most_terms: int,
) -> tuple[Floats, Ints, Ints]:
    totals, seen = np.zeros(len(groups), np.float32), np.zeros(len(groups), np.bool_)
    touched, found_starts = np.empty(len(groups) + 1, np.int32), np.zeros(len(starts), np.int32)
    room = (len(starts) - 1) * (inside + outside)
    values, columns, size = np.empty(room, np.float32), np.empty(room, np.int32), 0
    for row in range(len(starts) - 1):
        reached, stride = 0, (starts[row + 1] - starts[row]) // most_terms + 1
        for at in range(starts[row], starts[row + 1], stride):
            weight = np.float32(stride) * weights[at]
            for entry in range(right_starts[links[at]], right_starts[links[at] + 1]):
                column = touched[reached] = right_columns[entry]
                reached += not seen[column]
                seen[column] = True
                totals[column] += weight * right_weights[entry]
        totals[first + row] = 0
        for own, count in ((True, inside), (False, outside)):
            best, best_columns = np.zeros(count, np.float32), np.zeros(count, np.int64)
            for column in touched[: reached if count else 0]:
                if (groups[column] == groups[first + row]) == own and totals[column] > best[0]:
                    replace_least(best, best_columns, totals[column], column)
            for n in range(count):
                if best[n] > 0:
                    columns[size], values[size] = best_columns[n], best[n]
                    size += 1
        found_starts[row + 1] = size
        for column in touched[:reached]:
            totals[column], seen[column] = 0, False
    return values[:size].copy(), columns[:size].copy(), found_starts
