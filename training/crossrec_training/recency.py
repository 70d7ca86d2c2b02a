"""Decides, on a cut in time, whether recent likes should count for more."""

from dataclasses import replace

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats
from crossrec.dataset import Dataset
from crossrec.scoring.ranker import POPULARITY
from crossrec_training.als import AlsSettings, fit_als
from crossrec_training.blending import blend, panel_ranks
from crossrec_training.likes import count_likes
from crossrec_training.panels import Member, Panel, gains
from crossrec_training.plans import Recency, fit_popularity
from crossrec_training.splits import split_by_time
from crossrec_training.statistics import estimate
from crossrec_training.team import Team

_SHORTEST_SPAN = 3 * clock.DAY
_FEWEST_CASES = 100


def choose_recency(dataset: Dataset, alone: Team, settings: AlsSettings, seed: int) -> Recency:
    """A narrow ALS with popularity stands in for the blend. A choice must be clearly better than doing without."""
    times = dataset.histories.times[dataset.histories.weights > 0]
    first, last = np.quantile(times, [0.05, 0.9])
    if (span := float(last - first)) < _SHORTEST_SPAN:
        return Recency()
    split, starts = split_by_time(dataset, seed), dataset.items.starts
    if sum(map(len, split.held_out.values())) < _FEWEST_CASES:
        return Recency()
    likes = count_likes(split.train, alone, starts[-1])
    als = fit_als(split.train, alone, starts, replace(settings, width=64), seed)
    panels = [Panel.of(split, segment, likes) for segment in split.held_out]
    plain: dict[str, Member] = {"als": als, POPULARITY: fit_popularity(split.train, alone, starts, None)}
    mixes = [blend(panel, {name: panel.signals(member) for name, member in plain.items()}).mix for panel in panels]
    owners = np.concatenate([panel.owners * len(panels) + n for n, panel in enumerate(panels)])

    def case_gains(recency: Recency) -> Floats:
        members = plain | {"trend": fit_popularity(split.train, alone, starts, recency.trend_half_life)}
        trend = {"trend": np.array([0, recency.trend_weight], np.float32)}
        half_life = recency.history_half_life
        faded = [replace(panel, likes=panel.likes.faded(half_life)) if half_life else panel for panel in panels]
        return gains(
            np.concatenate([panel_ranks(panel, members, mix | trend) for panel, mix in zip(faded, mixes, strict=True)])
        )

    def best_of(current: Recency, rivals: list[Recency]) -> Recency:
        rival, rival_gains = max(((rival, case_gains(rival)) for rival in rivals), key=lambda pair: pair[1].mean())
        return rival if estimate(rival_gains - case_gains(current), owners).exceeds(0, errors=2.5) else current

    chosen = best_of(Recency(), [Recency(history_half_life=span / parts) for parts in (4, 32, 256)])
    trends = [
        replace(chosen, trend_half_life=span / parts, trend_weight=weight) for parts in (8, 40) for weight in (0.5, 1.5)
    ]
    return best_of(chosen, trends)
