"""Finds each item's neighbours by the users that they share, in memory that grows only with the result."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, kernel, offsets
from crossrec.scoring.neighbors import Neighbors
from crossrec.scoring.scan import replace_least
from crossrec.threads import in_parallel
from crossrec_training.likes import Likes

_ITEMS_PER_TASK = 2_048
_MOST_FANS = 1_000  # of one item, evenly sampled: more of them would change its neighbours little


@dataclass(frozen=True)
class NeighborSettings:
    count: int = 48  # for each item, in its own domain; half as many again come from the others
    user_damping: float = 0.4
    source_damping: float = 0.4
    target_damping: float = 0.35


def fit_neighbors(likes: Likes, settings: NeighborSettings) -> Neighbors:
    """The similarity of j to i is Σᵤ xᵤᵢ xᵤⱼ / (nᵤ^user · nᵢ^source · nⱼ^target), for the three dampings.

    nᵤ counts a user's likes in j's domain only, so that other domains have no say in neighbours within a domain.
    """
    matrix, popularity = likes.matrix, np.maximum(likes.per_item, 1)
    domain_of = np.arange(len(likes.starts) - 1, dtype=np.int32).repeat(np.diff(likes.starts))
    boundaries = np.diff(domain_of[matrix.indices], prepend=-1, append=-1) != 0
    boundaries[matrix.indptr] = True
    runs = np.diff(boundaries.nonzero()[0])
    targets = matrix.data * (runs**-settings.user_damping).astype(np.float32).repeat(runs)
    targets *= (popularity**-settings.target_damping)[matrix.indices]
    fans = likes.scaled(np.ones_like(likes.per_user), popularity**-settings.source_damping).tocsc()

    def search(first: int) -> tuple[Ints, Ints, Floats]:
        last = min(first + _ITEMS_PER_TASK, len(popularity))
        arrays = (fans.indptr, fans.indices, fans.data, matrix.indptr, matrix.indices, targets)
        return _strongest(*arrays, domain_of, first, last, settings.count)

    parts = in_parallel(search, range(0, len(popularity), _ITEMS_PER_TASK))
    counts, items, similarities = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    return Neighbors(offsets(counts), items, similarities)


@kernel
def _strongest(
    fan_starts: Ints,
    fans: Ints,
    fan_weights: Floats,
    like_starts: Ints,
    liked: Ints,
    like_weights: Floats,
    domain_of: Ints,
    first: int,
    last: int,
    count: int,
) -> tuple[Ints, Ints, Floats]:
    totals, touched = np.zeros(len(domain_of), np.float32), np.empty(len(domain_of) + 1, np.int32)
    room = (last - first) * (count + count // 2)
    counts, items, similarities = np.zeros(last - first, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    size = 0
    for item in range(first, last):
        reached, stride = 0, (fan_starts[item + 1] - fan_starts[item]) // _MOST_FANS + 1
        for at in range(fan_starts[item], fan_starts[item + 1], stride):
            weight = np.float32(stride) * fan_weights[at]
            for like in range(like_starts[fans[at]], like_starts[fans[at] + 1]):
                touched[reached] = liked[like]
                reached += totals[liked[like]] == 0
                totals[liked[like]] += weight * like_weights[like]
        totals[item] = 0
        for own in (True, False):
            best, best_items = np.zeros(count if own else count // 2, np.float32), np.zeros(count, np.int64)
            for other in touched[:reached]:
                if (domain_of[other] == domain_of[item]) == own and totals[other] > best[0]:
                    replace_least(best, best_items, totals[other], other)
            for n in range(len(best)):
                if best[n] > 0:
                    items[size], similarities[size] = best_items[n], best[n]
                    counts[item - first] += 1
                    size += 1
        for other in touched[:reached]:
            totals[other] = 0
    return counts, items[:size].copy(), similarities[:size].copy()
