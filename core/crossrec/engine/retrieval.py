"""Finds each user's best items without scoring them all."""

import numpy as np

from crossrec.arrays import Ints
from crossrec.engine.candidates import Candidates
from crossrec.engine.scoring import Scorer
from crossrec.models.base import NOTHING
from crossrec.models.scan import Filter

# How many more than k a re-ranker gets from the first stage. More would cost time, and seldom change a list.
_EXTRA_TRAINED, _EXTRA_NEW = 90, 10


def retrieve(scorer: Scorer, allowed: Filter, k: int) -> Candidates:
    """Each user's best k among the items that the filter allows, best first."""
    if scorer.reranker:
        return scorer.score(pool_for_reranker(scorer, allowed, k)).best(k)
    positions = _shortlist(scorer, allowed, k)
    if scorer.queries and scorer.items.new_ids:
        positions = allowed.distinct(np.hstack([positions, _shortlist_new(scorer, allowed, k)]))
    return scorer.score(positions).best(k)


def retrieve_new(scorer: Scorer, allowed: Filter, k: int) -> Candidates:
    """The same among the items that the model has not seen."""
    return scorer.score(_shortlist_new(scorer, allowed, k + _EXTRA_TRAINED if scorer.reranker else k)).best(k)


def pool_for_reranker(scorer: Scorer, allowed: Filter, k: int) -> Ints:
    """(users, more than k) positions: the first stage's best, and what the models propose."""
    assert scorer.items.ranker
    assert scorer.users
    parts = [_shortlist(scorer, allowed, k, _EXTRA_TRAINED)]
    if scorer.items.new_ids:
        parts.append(_shortlist_new(scorer, allowed, k + _EXTRA_NEW))
    proposals = (model.proposals(scorer.users) for model in scorer.items.ranker.blend.models.values())
    pool = allowed.distinct(np.hstack([*parts, *(each for each in proposals if each is not None)]))
    pool = np.sort(pool)[:, ::-1]
    return np.ascontiguousarray(pool[:, : max(k, np.count_nonzero(pool.max(axis=0) != NOTHING))])


def _shortlist(scorer: Scorer, allowed: Filter, k: int, spare: int = 0) -> Ints:
    items, queries = scorer.items, scorer.queries
    if items.ranker and queries:
        positions = items.ranker.shortlist(queries, allowed, k, spare)
    else:
        positions = np.full((len(scorer.strategies), k + spare), NOTHING)
    for user in scorer.popular_users:
        popular = scorer.bestsellers.first(allowed, user, k + spare)
        positions[user, : len(popular)], positions[user, len(popular) :] = popular, NOTHING
    return positions


def _shortlist_new(scorer: Scorer, allowed: Filter, k: int) -> Ints:
    positions = np.full((len(scorer.strategies), k), NOTHING)
    for user in range(len(positions)):
        scores = scorer.new_item_scores(user)
        # Sorting only the best is quicker, and is enough unless the filter takes many of them.
        some = (scores >= np.partition(scores, -4 * k)[-4 * k]).nonzero()[0] if len(scores) > 8 * k else None
        for among in ([] if some is None else [some]) + [np.arange(len(scores))]:
            best = allowed.first(user, scorer.items.trained + among[np.argsort(-scores[among], kind="stable")], k)
            if len(best) == k:
                break
        positions[user, : len(best)] = best
    return positions
