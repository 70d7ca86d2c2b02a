"""Builds a blend's scan index from the queries of some real users."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats
from crossrec.data.histories import Histories
from crossrec.models.allowed import Allowed, ItemSet
from crossrec.models.blend import Blend, Queries
from crossrec.models.inputs import ModelInput
from crossrec.models.ranker import Ranker
from crossrec.models.scan import SPARE_PER_PLACE, ScanIndex

_SAMPLED_USERS, _CALIBRATION_USERS = 2_000, 150
SMALL_CATALOG = 5_000  # quick enough to scan with no slack
_SLACKS, _RECALL = (0.25, 0.32, 0.4, 0.5, 0.63, 0.8), 0.997
_POOL_SLACKS, _POOL_K, _POOL_RECALL = (0.1, 0.13, 0.16, 0.2, *_SLACKS), 20, 0.98


def index_blend(blend: Blend, histories: Histories) -> Ranker:
    """The sample has whole histories, histories without the target domain, and single likes."""
    active = np.diff(histories.starts).nonzero()[0]
    whole = histories.of_users(active[:: len(active) // _SAMPLED_USERS + 1])
    few = _some(whole, _SAMPLED_USERS // 4)
    liked = whole.items[whole.within(blend.target) & (whole.weights > 0)]
    single = _some(Histories.of_likes(np.arange(len(liked) + 1), liked, clock.DAY), _SAMPLED_USERS // 4)
    samples = [whole, few.where(~few.within(blend.target)), single]
    ranker = Ranker(
        blend,
        ScanIndex.build(
            blend.vectors,
            blend.size,
            np.concatenate([blend.queries(_prepared(blend, each)).vectors for each in samples]),
        ),
    )
    if blend.size <= SMALL_CATALOG:
        return ranker
    return calibrated(ranker, [_some(each, _CALIBRATION_USERS) for each in samples if len(each)])


def calibrated(ranker: Ranker, samples: list[Histories]) -> Ranker:
    """With a notch more slack than the least at which each sample of users still gets its exact top 10.

    A pool needs less, for nearly all of a top 20.
    """
    blend, trials = ranker.blend, []
    for sample in samples:
        had = sample.where(sample.within(blend.target) & sample.hides)
        allowed = Allowed(ItemSet(np.ones(blend.size, bool)), had.starts, had.items - np.int64(blend.target.start))
        queries = blend.queries(_prepared(blend, sample))
        trials.append((queries, allowed, _top_scores(ranker, queries, allowed, _POOL_K)))

    def recall(slack: float, k: int, spare: int = 0) -> float:
        hasty = Ranker(blend, replace(ranker.index, slack=slack))
        return min(
            np.mean(_top_scores(hasty, queries, allowed, k, spare) >= exact[:, -k, None]).item()
            for queries, allowed, exact in trials
        )

    slack = next((with_margin for each, with_margin in pairwise(_SLACKS) if recall(each, 10) >= _RECALL), 1)
    enough = (each for each in _POOL_SLACKS if recall(each, _POOL_K, SPARE_PER_PLACE * _POOL_K) >= _POOL_RECALL)
    return Ranker(blend, replace(ranker.index, slack=slack, pool_slack=next(enough, 1)))


def _top_scores(ranker: Ranker, queries: Queries, allowed: Allowed, k: int, spare: int = 0) -> Floats:
    """Each user's best k, from the last to the first."""
    return np.sort(ranker.blend.scores(queries, ranker.shortlist(queries, allowed, k, spare)))[:, -k:]


def _some(histories: Histories, count: int) -> Histories:
    return histories.of_users(np.arange(0, len(histories), len(histories) // count + 1))


def _prepared(blend: Blend, histories: Histories) -> ModelInput:
    """Each user is asked about a day after their last event, so that the index does not depend on the clock."""
    latest = np.zeros(len(histories), np.int64)
    np.maximum.at(latest, histories.users, histories.times)
    return blend.prepare(histories, latest + clock.DAY)
