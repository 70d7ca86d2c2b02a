"""The cosine similarities of users (eq. 9 of the ISGD-MF paper) and of items (eq. 12), as each one's top N."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.sparse import csr_matrix

from crossrec.arrays import Floats, Ints
from crossrec.data.dataset import Dataset
from crossrec_training.models.products import Quota, strongest_in_parts


def most_similar(dataset: Dataset, of: Literal["users", "items"], count: int) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yields numbers, their neighbours' numbers and the cosines, which are exact. Only positive ones are listed."""
    rows = preferences(dataset) if of == "users" else preferences(dataset).T.tocsr()
    lengths = np.sqrt(rows.power(2) @ np.ones(rows.shape[1], np.float32))
    rows.data /= lengths.repeat(np.diff(rows.indptr))
    for first, part in strongest_in_parts(rows, rows.T.tocsr(), Quota(np.zeros(rows.shape[0], np.int32), count)):
        yield first + np.arange(part.shape[0]).repeat(np.diff(part.indptr)), part.indices, part.data.clip(max=1)


def preferences(dataset: Dataset) -> csr_matrix:
    """V in eq. 5. A rating counts as its share of the scale's top, so that no scale drowns another.

    With no rating, the entry is the like's weight.
    """
    rows, index = dataset.interactions, dataset.items
    scales = (dataset.scales.get(domain) for domain in index.domains)
    tops = np.array([max(abs(scale.low), abs(scale.high)) if scale else 1 for scale in scales], np.float32)
    values = np.where(np.isnan(rows.ratings), rows.weights, rows.ratings / tops[index.domain_of(rows.items)])
    matrix = csr_matrix((values, rows.items, rows.starts), shape=(len(rows), len(index)), copy=True)
    matrix.eliminate_zeros()
    return matrix
