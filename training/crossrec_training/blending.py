"""Chooses the weights of a blend on a panel."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats
from crossrec.scoring.ranker import POPULARITY
from crossrec_training.panels import Member, Panel, Signal, add_signal, gains
from crossrec_training.statistics import estimate

Mix = dict[str, Floats]  # for each member that has a say, the weights of its two signals

_STEPS = (1.0, 0.5, 0.25, 0.12)  # in spreads of a signal
_WORTH_KEEPING = 0.003  # the share of the figure that a member must add


class Blended(NamedTuple):
    mix: Mix
    quality: float


def blend(panel: Panel, signals: Mapping[str, list[Signal]], steps: tuple[float, ...] = _STEPS) -> Blended:
    """Climbs from the best single signal, then drops the members that do not help. One that is personal stays.

    Only popularity may count against an item. The weights are scaled so that a user's scores have a spread of 1.
    """
    spreads = {(name, n): signal.spread() for name, pair in signals.items() for n, signal in enumerate(pair)}
    keys = [key for key, spread in spreads.items() if 0 < spread < np.inf]
    if not (personal := [n for n, (name, _) in enumerate(keys) if name != POPULARITY]):
        return Blended({}, 0)
    flat, units = [signals[name][n] for name, n in keys], np.array([1 / spreads[key] for key in keys])
    weights, total = np.zeros(len(keys)), panel.mixed([], [])

    def quality(extra: Signal | None = None, weight: float = 0) -> float:
        return float(gains(panel.ranks(total, extra, weight)).mean())

    best, first = max((quality(flat[n], units[n]), n) for n in personal)
    weights[first] = units[first]
    add_signal(total, flat[first], units[first])
    for step in steps:
        for n, (name, _) in enumerate(keys):
            for change in (step * units[n], -step * units[n]):
                moved = False
                for _ in range(4):
                    if name != POPULARITY and weights[n] + change < 0.01 * units[n] * (n == first) - 1e-9 * units[n]:
                        break
                    if (tried := quality(flat[n], change)) <= best * 1.0005:
                        break
                    best, moved = tried, True
                    weights[n] += change
                    add_signal(total, flat[n], change)
                if moved:
                    break
    names = np.array([name for name, _ in keys])
    for name in signals:
        without = weights * (names != name)
        if weights[names == name].any() and without[personal].any():
            rest = float(gains(panel.ranks(panel.mixed(flat, without))).mean())
            if rest >= best * (1 - _WORTH_KEEPING):
                best, weights = rest, without
    sample = slice(None, None, len(panel.likes) // 256 + 1)
    weights /= Signal(total.held_out, np.tensordot(weights, [signal.rivals[sample] for signal in flat], 1)).spread()
    mix: Mix = {}
    for (name, n), weight, unit in zip(keys, weights, units, strict=True):
        if abs(weight) > 1e-6 * unit:
            mix.setdefault(name, np.zeros(2, np.float32))[n] = weight
    return Blended(mix, best)


def panel_ranks(panel: Panel, members: Mapping[str, Member], mix: Mix) -> Floats:
    return panel.ranks(panel.mixed([panel.scores(members[name], pair) for name, pair in mix.items()], [1.0] * len(mix)))


def is_informative(panel: Panel, members: Mapping[str, Member], mix: Mix) -> bool:
    """Whether users' own histories rank their held-out likes clearly better than strangers' histories do."""
    own, strange = (np.log1p(panel_ranks(each, members, mix)) for each in (panel, panel.with_strangers()))
    return estimate(strange - own, panel.owners).exceeds(0, errors=2.5)
