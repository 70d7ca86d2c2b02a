"""Finds each item's neighbours by the users that they share."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix, hstack, identity, vstack

from crossrec.arrays import Ints
from crossrec.data.interactions import Interactions
from crossrec.models.neighbors import Neighbors
from crossrec_training.models.base import Axis, FitInput, ModelSpec, SearchSpace, in_one_go
from crossrec_training.models.likes import Likes
from crossrec_training.models.products import Quota, strongest_in_parts, strongest_products
from crossrec_training.runtime.processes import Processes

_MOST_USERS = 1_000  # of one item, evenly sampled: more of them would change its neighbours little


@dataclass(frozen=True)
class NeighborSettings:
    count: int = 48  # for each item, in its own domain; half as many again come from the others
    user_damping: float = 0.4
    source_damping: float = 0.4
    target_damping: float = 0.35


def fit_neighbors(
    interactions: Interactions, processes: Processes, starts: Ints, settings: NeighborSettings
) -> Neighbors:
    """The similarity of j to i is Σᵤ xᵤᵢ xᵤⱼ / (nᵤ^user · nᵢ^source · nⱼ^target), for the three dampings.

    nᵤ counts a user's likes in j's domain only, so that other domains have no say in neighbours within a domain.
    """
    likes = Likes.of(interactions, processes, starts)
    matrix, popularity = likes.matrix, np.maximum(likes.per_item, 1)
    domain_of = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    boundaries = np.diff(domain_of[matrix.indices], prepend=-1, append=-1) != 0
    boundaries[matrix.indptr] = True
    runs = np.diff(boundaries.nonzero()[0])
    targets = likes.scaled(np.ones_like(likes.per_user), popularity**-settings.target_damping)
    targets.data *= (runs**-settings.user_damping).astype(np.float32).repeat(runs)
    users_by_item = likes.scaled(np.ones_like(likes.per_user), popularity**-settings.source_damping).T.tocsr()

    return strongest_neighbors(users_by_item, targets, starts, settings.count, processes, _MOST_USERS)


def strongest_neighbors(
    left: csr_matrix, right: csr_matrix, starts: Ints, count: int, processes: Processes, most_terms: int
) -> Neighbors:
    """The largest entries in each row of left @ right, summed over the processes. Both are from item `starts[0]` on.

    With several processes, each finds longer lists among its own users, and those are added up.
    """
    domain_of = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    quota, longer = Quota(domain_of, count, count // 2), min(processes.size, 4)
    own_quota = quota._replace(inside=longer * quota.inside, outside=longer * quota.outside)
    parts = []
    for first, part in strongest_in_parts(left, right, own_quota, most_terms):
        if len(everyones := processes.all_gather(part)) > 1:
            adding = hstack([identity(part.shape[0], np.float32)] * len(everyones), "csr")
            part = strongest_products(csr_matrix(adding), csr_matrix(vstack(everyones)), first, quota)
        parts.append(part)
    return as_neighbors(csr_matrix(vstack(parts)), int(starts[0]))


def as_neighbors(similarities: csr_matrix, first: int) -> Neighbors:
    """`similarities` is about the items from number `first` on."""
    row_starts = np.pad(similarities.indptr.astype(np.int64), (first, 0))
    return Neighbors(row_starts, (similarities.indices + first).astype(np.int32), similarities.data.astype(np.float32))


def _fit(data: FitInput, settings: NeighborSettings) -> Neighbors:
    return fit_neighbors(data.histories.interactions, data.processes, data.starts, settings)


_AXES = (Axis("target_damping", 0.15, -0.1, 0.9), Axis("count", 2, 12, 200), Axis("source_damping", 0.3, 0, 1))
NEIGHBORS = ModelSpec(
    Neighbors,
    partial(in_one_go, _fit),
    lambda options, events: SearchSpace(NeighborSettings(), _AXES, trials=7),
    cost=0.1,
    untuned_weights={"own_domain": 1, "other_domains": 0.5},
    feeds_reranker=True,
    complements=True,
)
