"""Finds each user's best items without scoring them all."""

from collections.abc import Iterable

import numpy as np

from crossrec.engine.candidates import Candidates
from crossrec.engine.scoring import Scorer
from crossrec.models.base import NOTHING
from crossrec.models.scan import Filter


def retrieve(scorer: Scorer, allowed: Filter, k: int) -> Candidates:
    """Each user's best k among the items that the filter allows, best first."""
    items, queries = scorer.items, scorer.queries
    if items.ranker and queries:
        positions = items.ranker.shortlist(queries, allowed, k)
    else:
        positions = np.full((len(scorer.strategies), k), NOTHING)
    for user in scorer.popular_users:
        popular = scorer.bestsellers.first(allowed, user, k)
        positions[user, : len(popular)], positions[user, len(popular) :] = popular, NOTHING
    found = scorer.score(positions).best(k)
    if not queries or not items.new_ids:
        return found
    may_gain = items.new_items.ceilings(queries.vectors) > found.scores[:, -1]
    may_gain[scorer.popular_users] = False  # the live counts cover new items too
    if not may_gain.any():
        return found
    return found.joined(retrieve_new(scorer, allowed, k, may_gain.nonzero()[0].tolist())).best(k)


def retrieve_new(scorer: Scorer, allowed: Filter, k: int, users: Iterable[int]) -> Candidates:
    """The best k among the items that the model has not seen, for some of the users."""
    shape, first = (len(scorer.strategies), k), scorer.items.trained
    found = Candidates(np.full(shape, NOTHING), np.full(shape, -np.inf, np.float32), scorer.strategies)
    for user in users:
        scores = scorer.new_item_scores(user)
        best = allowed.first(user, first + np.argsort(-scores, kind="stable"), k)
        found.positions[user, : len(best)], found.scores[user, : len(best)] = best, scores[best - first]
    return found
