"""Trades score for variety, by maximal marginal relevance."""

import numpy as np

from crossrec_app.catalog.new_items import UNKNOWN_SCORE
from crossrec_app.catalog.shelf import Shelf
from crossrec_app.recommendations.lists import Listing


def pool_size(k: int, diversity: float) -> int:
    """How many of the best items to choose from."""
    return k + min(max(9 * k, 100), 1_000) if diversity else k


def diversify(shelf: Shelf, pool: Listing, k: int, diversity: float) -> Listing:
    """Each pick maximises (1 − diversity) · score − diversity · likeness to the closest earlier pick.

    Scores are scaled to 0–1 within the pool. Two items are alike by the cosine of their vectors, measured from
    the pool's mean, or by having the same categories, whichever is more.
    """
    if not diversity or len(pool.positions) < 2:
        return pool.take(slice(k))
    scored = pool.scores > UNKNOWN_SCORE
    lowest = pool.scores.min(where=scored, initial=pool.scores[0])
    relevance = np.where(scored, (pool.scores - lowest) / max(pool.scores[0] - lowest, 1e-12), -1)
    trained = pool.positions < shelf.trained
    directions = np.zeros((len(trained), 0), np.float32)
    if shelf.ranker and trained.any():
        vectors = shelf.ranker.directions(pool.positions[trained])
        directions = np.zeros((len(trained), vectors.shape[1]), np.float32)
        directions[trained] = vectors
    kinds = shelf.kind_at[pool.positions]
    likeness, picks = np.zeros(len(kinds)), [0]
    for _ in range(min(k, len(kinds)) - 1):
        same_categories = (kinds == kinds[picks[-1]]) & (kinds != 0)
        likeness = np.maximum(likeness, np.maximum(directions @ directions[picks[-1]], 0.5 * same_categories))
        merit = (1 - diversity) * relevance - diversity * likeness
        merit[picks] = -np.inf
        picks.append(int(merit.argmax()))
    return pool.take(np.array(picks))
