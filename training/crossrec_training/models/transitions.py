"""Counts what users went on to after each item, and what they came from."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from crossrec.arrays import pair_keys
from crossrec.data.histories import NO_TIME
from crossrec.models.transitions import Transitions
from crossrec_training.models.base import Axis, FitInput, ModelSpec, SearchSpace, in_one_go
from crossrec_training.models.neighbors import strongest_neighbors

_STEPS = 8
_MOST_EVENTS = 3_000_000  # the latest so many are counted, which bounds the memory
_MOST_TERMS = 2_000  # events of one item, evenly sampled
_SMOOTHING = 3  # added to an item's count, so that one user's path between two rare items is no rule


@dataclass(frozen=True)
class TransitionSettings:
    count: int = 40  # items after each item, and as many before it
    step_decay: float = 0.7  # each further step counts this share of the one before
    query_decay: float = 0.6
    source_damping: float = 0.6
    target_damping: float = 0.2


def fit_transitions(data: FitInput, settings: TransitionSettings) -> Transitions:
    events, size = data.histories.still_liked(), data.span.stop - data.span.start
    events = events.where(events.within(data.span) & (events.times != NO_TIME))
    if len(events.items) > _MOST_EVENTS:
        events = events.where(events.times >= np.partition(events.times, -_MOST_EVENTS)[-_MOST_EVENTS])
    users, items, rows = events.users, events.items - data.span.start, np.arange(len(events.items))
    # A user who has an item many times, as a bot does, counts once for it.
    _, pairs, repeats = np.unique(pair_keys(users, items), return_inverse=True, return_counts=True)
    shares = 1 / np.sqrt(repeats[pairs])
    counts = data.processes.sum(np.bincount(items, shares, size)) + _SMOOTHING
    sources = csr_matrix(
        (shares * counts[items] ** -settings.source_damping, (items, rows)), (size, len(rows)), np.float32
    )

    def reached(direction: int) -> csr_matrix:
        """(events, items): what lies within a few steps of each event."""
        others = rows[:, None] + direction * np.arange(1, _STEPS + 1)
        own = (others >= events.starts[users, None]) & (others < events.starts[users + 1, None])
        others, steps = others[own], own.nonzero()[1]
        values = settings.step_decay**steps * shares[others] * counts[items[others]] ** -settings.target_damping
        return csr_matrix(
            (values, items[others], np.append(0, own.sum(axis=1).cumsum())), (len(rows), size), np.float32
        )

    after, before = (
        strongest_neighbors(sources, reached(direction), data.starts, settings.count, data.processes, _MOST_TERMS)
        for direction in (1, -1)
    )
    return Transitions(after, before, settings.query_decay)


TRANSITIONS = ModelSpec(
    Transitions,
    partial(in_one_go, fit_transitions),
    lambda options, events: SearchSpace(TransitionSettings(), [Axis("target_damping", 0.2, -0.1, 0.7)], trials=3),
    cost=0.04,
    requires="times",
    feeds_reranker=True,
    complements=True,
)
