"""Finds each item's neighbours by the orders that they share: by counts, and where there are many, by EASE."""

from dataclasses import replace
from functools import partial

import numpy as np

from crossrec.arrays import Flags, distinct
from crossrec.data.histories import NO_ORDER, NO_TIME, Histories
from crossrec.models.blend import UserGroup
from crossrec.models.neighbors import Neighbors
from crossrec.models.repeats import VISIT_GAP
from crossrec_training.models.base import Axis, FitInput, ModelSpec, SearchSpace, in_one_go
from crossrec_training.models.ease import EaseSettings, fit_ease
from crossrec_training.models.neighbors import NeighborSettings, fit_neighbors

_LARGEST = 200  # lines; a longer order or visit says little about any pair in it
# What goes together follows the seasons. A half-life as a share of all lines, and what the oldest still count.
_HALF_LIFE, _OLDEST = 0.2, 0.1


def find_baskets(histories: Histories) -> tuple[Histories, Flags]:
    """Orders, or where there are none, a user's events that follow each other closely.

    Returns those with several lines as the users of some histories, and which of the given events those hold.
    """
    has_orders = np.count_nonzero(histories.orders) * 2 > np.count_nonzero(histories.hides)
    usable = (histories.weights > 0) & (histories.orders != NO_ORDER if has_orders else histories.times != NO_TIME)
    lines = histories.where(usable)
    if has_orders:
        begins = np.diff(lines.orders, prepend=NO_ORDER) != 0
    else:
        begins = np.diff(lines.times, prepend=NO_TIME) > VISIT_GAP
    firsts = distinct(np.append(begins.nonzero()[0], lines.starts))
    sizes = np.diff(firsts)
    kept = ((sizes > 1) & (sizes <= _LARGEST)).repeat(sizes)
    baskets = replace(lines, starts=firsts).where(kept)
    usable[usable] = kept
    return baskets.without_empty_users(), usable


def _fit(data: FitInput, settings: NeighborSettings) -> Neighbors:
    return fit_neighbors(find_baskets(data.histories)[0].interactions, data.processes, data.starts, settings)


BASKETS = ModelSpec(
    Neighbors,
    partial(in_one_go, _fit),
    lambda options, events: SearchSpace(
        NeighborSettings(user_damping=0.7), [Axis("target_damping", 0.15, -0.1, 0.9)], trials=3
    ),
    cost=0.04,
    requires="baskets",
    judged_on=(UserGroup.BASKET,),
    feeds_reranker=True,
    untuned_weights={"own_domain": 1, "other_domains": 1},
)


def _fit_regression(data: FitInput, settings: EaseSettings) -> Neighbors:
    baskets = find_baskets(data.histories)[0]
    ages = 1 - np.sort(baskets.times).searchsorted(baskets.times, "right") / max(len(baskets.times), 1)
    strengths = np.sqrt(_OLDEST + (1 - _OLDEST) * 0.5 ** (ages / _HALF_LIFE)).astype(np.float32)
    return fit_ease(data._replace(histories=replace(baskets, weights=baskets.weights * strengths)), settings)


BASKET_EASE = ModelSpec(
    Neighbors,
    partial(in_one_go, _fit_regression),
    lambda options, events: SearchSpace(
        EaseSettings(penalty=8, dropout_odds=4, count=150, user_damping=0.4, target_damping=0, sharpness=1),
        [Axis("dropout_odds", 3, 0.1, 40)],
        trials=3,
    ),
    cost=0.04,
    requires="dense_baskets",
    groups=(UserGroup.BASKET,),
    judged_on=(UserGroup.BASKET,),
    feeds_reranker=True,
)
