"""Finds each user's best items without scoring them all."""

from collections.abc import Sequence

import numpy as np

from crossrec.arrays import Ints
from crossrec.engine.scoring import Scorer
from crossrec.models.allowed import Allowed
from crossrec.models.base import NOTHING

# How many more than k a re-ranker gets from the first stage. More would cost time, and seldom change a list.
_EXTRA_TRAINED, _EXTRA_NEW = 90, 10


def retrieve(
    scorer: Scorer, allowed: Allowed, k: int, tiers: Sequence[Allowed] = (), *, new: bool = False, as_pool: bool = False
) -> Ints:
    """(users, k or more) distinct positions that hold each user's best k among the allowed items, and in each tier.

    With `new`, they are only items that the model has not seen. `as_pool` gives what a re-ranker would get.
    """
    is_pool = as_pool or scorer.reranker is not None
    if new:
        count = k + _EXTRA_TRAINED if is_pool else k
        return _joined(allowed, [_shortlist_new(scorer, each, count) for each in (allowed, *tiers)], k)
    parts, spare = [], _EXTRA_TRAINED if is_pool else 0
    for each in (allowed, *tiers):
        parts.append(_shortlist(scorer, each, k, spare if each is allowed else spare // 2))
        if scorer.items.new_ids and (scorer.queries or is_pool):
            parts.append(_shortlist_new(scorer, each, k + _EXTRA_NEW if is_pool else k))
    if is_pool and scorer.items.ranker and scorer.users:
        proposals = (model.proposals(scorer.users) for model in scorer.items.ranker.blend.models.values())
        parts += [each for each in proposals if each is not None]
    return _joined(allowed, parts, k)


def _joined(allowed: Allowed, parts: list[Ints], k: int) -> Ints:
    if len(parts) == 1:
        return parts[0]
    pool = np.sort(allowed.distinct(np.concatenate(parts, axis=1)))[:, ::-1]
    return np.ascontiguousarray(pool[:, : max(k, np.count_nonzero(pool.max(axis=0) != NOTHING))])


def _shortlist(scorer: Scorer, allowed: Allowed, k: int, spare: int = 0) -> Ints:
    items, queries = scorer.items, scorer.queries
    if items.ranker and queries:
        positions = items.ranker.shortlist(queries, allowed, k, spare)
    else:
        positions = np.full((len(scorer.strategies), k + spare), NOTHING)
    for user in scorer.popular_users:
        popular = scorer.bestsellers.first(allowed, user, k + spare)
        positions[user, : len(popular)], positions[user, len(popular) :] = popular, NOTHING
    return positions


def _shortlist_new(scorer: Scorer, allowed: Allowed, k: int) -> Ints:
    positions = np.full((len(scorer.strategies), k), NOTHING)
    for user in range(len(positions)):
        scores = scorer.new_item_scores(user)
        # Sorting only the best is quicker, and is enough unless the filter takes many of them.
        some = (scores >= np.partition(scores, -4 * k)[-4 * k]).nonzero()[0] if len(scores) > 8 * k else None
        for tried in ([] if some is None else [some]) + [None]:
            among = allowed.admitted.flags[scorer.items.trained :].nonzero()[0] if tried is None else tried
            best = allowed.first(user, scorer.items.trained + among[np.argsort(-scores[among], kind="stable")], k)
            if len(best) == k:
                break
        positions[user, : len(best)] = best
    return positions
