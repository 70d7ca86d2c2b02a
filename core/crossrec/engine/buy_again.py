"""The buy-again row: only items that the user has had."""

from dataclasses import replace

import numpy as np

from crossrec import clock
from crossrec.arrays import Ints
from crossrec.data.histories import Histories
from crossrec.engine.candidates import Candidates
from crossrec.engine.sources import Source
from crossrec.models.base import NOTHING

_HALF_LIFE = 90 * clock.DAY  # the age at which a purchase counts half
_MOST_ITEMS = 2_000  # of one user that are scored


def repeats_of(source: Source, histories: Histories, positions: Ints) -> Source:
    """`positions` has each event's position in the domain, or NOTHING.

    A re-ranker that has learned on repeats orders the row. Otherwise each day with a purchase counts, less with age.
    """
    shape = (len(histories), np.clip(histories.lengths.max(), 1, _MOST_ITEMS))
    moments, scorer = source.controls.moments(len(histories)), source.scorer
    found, strengths = np.full(shape, NOTHING), np.zeros(shape, np.float32)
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
    is_learned = scorer.reranker is not None and scorer.reranker.knows_repeats
    scores = scorer.score(found).scores if is_learned else strengths / (strengths.sum(axis=1, keepdims=True) + 1)
    given = Candidates(found, scores, ["personalized"] * len(found)).keeping(found != NOTHING)
    return replace(source, given=given, given_chances=not is_learned)
