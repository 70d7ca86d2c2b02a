"""Trades score for variety, by maximal marginal relevance."""

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.engine.candidates import Candidates
from crossrec.engine.new_items import UNKNOWN_SCORE
from crossrec.engine.sources import JoinedDomains


def pool_size(k: int) -> int:
    """How many of the best items to choose from."""
    return k + min(max(9 * k, 100), 1_000)


def diversify(items: JoinedDomains, pool: Candidates, k: int, diversity: float) -> Candidates:
    """Picks k from each user's pool, which is in order of score."""
    places = np.tile(np.arange(k), (len(pool.positions), 1))
    for user in (pool.lengths > 1).nonzero()[0].tolist():
        picks = _pick(items, *pool.of_user(user), k, diversity)
        places[user, : len(picks)] = picks
    return pool.take(places)


def _pick(items: JoinedDomains, positions: Ints, scores: Floats, k: int, diversity: float) -> list[int]:
    """Each pick maximises (1 − diversity) · score − diversity · likeness to the closest earlier pick.

    Scores are scaled to 0–1 within the pool. Two items are alike by the cosine of their vectors, measured from
    the pool's mean, or by having the same categories, whichever is more. Those of different domains never are.
    """
    scored = scores > UNKNOWN_SCORE
    lowest = scores.min(where=scored, initial=scores[0])
    relevance = np.where(scored, (scores - lowest) / max(scores[0] - lowest, 1e-12), -1)
    directions, groups, domains = np.zeros((len(positions), 0), np.float32), *np.zeros((2, len(positions)), int)
    for number, (domain, places, own) in enumerate(items.split(positions)):
        groups[places], domains[places], trained = domain.group_at[own], number, own < domain.trained
        if domain.ranker and trained.any():
            vectors = domain.ranker.directions(own[trained])
            directions = np.pad(directions, ((0, 0), (0, max(vectors.shape[1] - directions.shape[1], 0))))
            directions[places[trained], : vectors.shape[1]] = vectors
    likeness, picks = np.zeros(len(groups)), [0]
    for _ in range(min(k, len(groups)) - 1):
        same_categories = (groups == groups[picks[-1]]) & (groups != 0)
        to_last = np.maximum(directions @ directions[picks[-1]], 0.5 * same_categories)
        likeness = np.maximum(likeness, to_last * (domains == domains[picks[-1]]))
        merit = (1 - diversity) * relevance - diversity * likeness
        merit[picks] = -np.inf
        picks.append(int(merit.argmax()))
    return picks
