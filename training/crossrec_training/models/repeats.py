"""Finds how often each item is bought again."""

from functools import partial

import numpy as np

from crossrec import clock
from crossrec.arrays import pair_keys
from crossrec.models.repeats import Repeats
from crossrec_training.models.base import FitInput, ModelSpec, NoSettings, SearchSpace, in_one_go

_SMOOTHING = 10  # buyers at the overall rate that each item is given


def fit_repeats(data: FitInput, settings: NoSettings) -> Repeats:
    events, size = data.histories, data.span.stop - data.span.start
    bought = events.where(events.hides & (events.weights > 0) & events.within(data.span))
    pairs, numbers = np.unique(pair_keys(bought.users, bought.items), return_inverse=True)
    first, last = np.full(len(pairs), clock.LATEST), np.full(len(pairs), clock.EARLIEST - 1)
    np.minimum.at(first, numbers, bought.times)
    np.maximum.at(last, numbers, bought.times)
    items = (pairs & 0xFFFFFFFF) - data.span.start
    buyers, again = (data.processes.sum(np.bincount(items, each, size)) for each in (None, last - first > clock.DAY))
    rates = (again + _SMOOTHING * again.sum() / max(buyers.sum(), 1)) / (buyers + _SMOOTHING)
    return Repeats(data.span.start, rates.astype(np.float32))


REPEATS = ModelSpec(
    Repeats,
    partial(in_one_go, fit_repeats),
    lambda options, events: SearchSpace(NoSettings()),
    cost=0,
    requires="times",
    groups=(),
    feeds_reranker=True,
)
