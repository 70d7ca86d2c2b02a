"""The buy-again row: only items that the user has had."""

import numpy as np

from crossrec import clock
from crossrec.arrays import Ints
from crossrec.data.histories import Histories
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls
from crossrec.engine.diversity import diversify, pool_size
from crossrec.engine.scoring import Scorer
from crossrec.models.base import NOTHING
from crossrec.models.scan import Filter

_HALF_LIFE = 90 * clock.DAY  # the age at which a purchase counts half
_MOST_ITEMS = 2_000  # of one user that are scored


def select_repeats(
    scorer: Scorer, allowed: Filter, histories: Histories, positions: Ints, moments: Ints, controls: Controls
) -> Candidates:
    """`positions` has each event's position in the domain, or NOTHING.

    A re-ranker that has learned on repeats orders the row. Otherwise each day with a purchase counts, less with age.
    """
    size = pool_size(controls.k) if controls.diversity else controls.k
    shape = (len(histories), max(size, min(np.diff(histories.starts).max(), _MOST_ITEMS)))
    found, strengths = np.full(shape, NOTHING), np.full(shape, -np.inf, np.float32)
    for user in range(len(histories)):
        own = np.arange(*histories.starts[user : user + 2])
        own = own[histories.hides[own] & (histories.weights[own] > 0) & (positions[own] != NOTHING)]
        bought, days = np.unique(
            [positions[own], (moments[user] - histories.times[own]).clip(min=0) // clock.DAY], axis=1
        )
        distinct, places = np.unique(bought, return_inverse=True)
        totals = np.bincount(places, 1 / (1 + days * clock.DAY / _HALF_LIFE))
        best = np.argsort(-totals, kind="stable")[:_MOST_ITEMS]
        found[user, : len(best)], strengths[user, : len(best)] = distinct[best], totals[best]
    found = allowed.distinct(found)
    if scorer.reranker and scorer.reranker.knows_repeats:
        strengths = scorer.score(found).scores
    row = Candidates(found, np.where(found == NOTHING, -np.inf, strengths), ["personalized"] * len(found)).best(size)
    return diversify(scorer.items, row, controls.k, controls.diversity) if controls.diversity else row
