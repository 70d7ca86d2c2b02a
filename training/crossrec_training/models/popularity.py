"""Counts each item's likes, and how far the recent ones exceed its share."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.data.histories import NO_TIME
from crossrec.data.interactions import Interactions
from crossrec.models.popularity import Popularity
from crossrec_training.models.base import Axis, FitInput, ModelSpec, SearchSpace, in_one_go
from crossrec_training.runtime.processes import Processes


@dataclass(frozen=True)
class PopularitySettings:
    trend_half_life: float = 0.1  # as a share of the median like's age


def fit_popularity(
    interactions: Interactions, processes: Processes, starts: Ints, settings: PopularitySettings
) -> Popularity:
    likes, parts = interactions.likes, []
    for first, stop in pairwise(starts.tolist()):
        own = likes.where(likes.within(slice(first, stop)))
        all_time, recent = (
            processes.sum(np.bincount(own.items - first, own.weights * shares, stop - first))
            for shares in (1, _recency(own.times, processes, settings))
        )
        expected = all_time * recent.sum() / max(all_time.sum(), 1e-9)
        parts.append(np.column_stack([np.log1p(all_time), np.log1p(recent) - np.log1p(expected)]))
    return Popularity(starts, np.concatenate(parts, dtype=np.float32))


def _recency(times: Ints, processes: Processes, settings: PopularitySettings) -> Floats:
    """How much each like counts toward the trend, from 0 to 1."""
    known = times[times != NO_TIME]
    # Quantiles, which a few wrong clocks cannot move.
    median, latest = processes.broadcast(np.quantile(known, [0.5, 0.999]) if len(known) else np.zeros(2))
    if latest <= median:
        return np.zeros(len(times))
    shares: Floats = 0.5 ** ((latest - times).clip(min=0) / (settings.trend_half_life * (latest - median)))
    return shares


def _fit(data: FitInput, settings: PopularitySettings) -> Popularity:
    return fit_popularity(data.histories.interactions, data.processes, data.starts, settings)


POPULARITY = ModelSpec(
    Popularity,
    partial(in_one_go, _fit),
    lambda options, events: SearchSpace(PopularitySettings(), [Axis("trend_half_life", 3, 0.003, 1)], trials=3),
    cost=0.02,
    untuned_weights={"likes": 0.01},
    feeds_reranker=True,
    needs_shared_users=False,
    complements=True,
    needs_proof=("trend",),
)
