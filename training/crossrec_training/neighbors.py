"""Finds each item's neighbours by the users that they share."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, hstack, identity, vstack

from crossrec.arrays import Ints
from crossrec.scoring.histories import Histories
from crossrec.scoring.neighbors import Neighbors
from crossrec_training.likes import Likes
from crossrec_training.products import Quota, strongest_in_parts, strongest_products
from crossrec_training.team import Team

_MOST_FANS = 1_000  # of one item, evenly sampled: more of them would change its neighbours little


@dataclass(frozen=True)
class NeighborSettings:
    count: int = 48  # for each item, in its own domain; half as many again come from the others
    user_damping: float = 0.4
    source_damping: float = 0.4
    target_damping: float = 0.35


def fit_neighbors(histories: Histories, team: Team, starts: Ints, settings: NeighborSettings) -> Neighbors:
    """The similarity of j to i is Σᵤ xᵤᵢ xᵤⱼ / (nᵤ^user · nᵢ^source · nⱼ^target), for the three dampings.

    nᵤ counts a user's likes in j's domain only, so that other domains have no say in neighbours within a domain.
    In a team, each process finds longer lists among its own users, and those are added up.
    """
    likes = Likes.of(histories, team, starts)
    matrix, popularity = likes.matrix, np.maximum(likes.per_item, 1)
    domain_of = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    boundaries = np.diff(domain_of[matrix.indices], prepend=-1, append=-1) != 0
    boundaries[matrix.indptr] = True
    runs = np.diff(boundaries.nonzero()[0])
    targets = likes.scaled(np.ones_like(likes.per_user), popularity**-settings.target_damping)
    targets.data *= (runs**-settings.user_damping).astype(np.float32).repeat(runs)
    fans = likes.scaled(np.ones_like(likes.per_user), popularity**-settings.source_damping).T.tocsr()

    quota, longer = Quota(domain_of, settings.count, settings.count // 2), min(team.size, 4)
    own_quota = quota._replace(inside=longer * quota.inside, outside=longer * quota.outside)
    parts = []
    for first, part in strongest_in_parts(fans, targets, own_quota, _MOST_FANS):
        if len(everyones := team.gather(part)) > 1:
            adding = hstack([identity(part.shape[0], np.float32)] * len(everyones), "csr")
            part = strongest_products(csr_matrix(adding), csr_matrix(vstack(everyones)), first, quota)
        parts.append(part)
    found = csr_matrix(vstack(parts))
    return Neighbors(found.indptr.astype(np.int64), found.indices.astype(np.int32, copy=False), found.data)
