"""Finds the history items that added most to a score, by scoring again without each of them."""

from dataclasses import replace

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.scoring.histories import Histories
from crossrec.scoring.ranker import Blend

REASONS = 3
_TRIED = 32  # likes whose absence is scored; each costs a query


def find_reasons(blend: Blend, history: Histories, positions: Ints) -> list[list[tuple[int, float]]]:
    """For each position, up to REASONS pairs of a liked item's number and its contribution, largest first."""
    likes = blend.likes(history)
    count, group = len(likes.items), blend.groups(likes)

    def scores(variants: Histories) -> Floats:
        queries = blend.queries(variants, group.repeat(len(variants)))
        return blend.scores(queries, np.tile(positions, (len(variants), 1)))

    tried = np.arange(count)
    if count > _TRIED:
        # Alone, each like is cheap to score. Those that do best for some position go on to the real test.
        alone = scores(replace(likes, starts=np.arange(count + 1)))
        tried = np.argsort((-alone).argsort(axis=0).argsort(axis=0).min(axis=1), kind="stable")[:_TRIED]
    keep = np.ones((len(tried), count), bool)
    keep[np.arange(len(tried)), tried] = False
    contributions = scores(likes) - scores(likes.of_users(np.zeros(len(tried), int)).where(keep.ravel()))
    return [
        [(int(likes.items[tried[n]]), float(column[n])) for n in np.argsort(-column)[:REASONS] if column[n] > 0]
        for column in contributions.T
    ]
