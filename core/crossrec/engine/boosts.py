"""What boosts add to items' log-odds, and where retrieval must look so that it misses no boosted item."""

from collections.abc import Sequence
from functools import lru_cache
from math import log

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.engine.conditions import AtLeast, Condition
from crossrec.engine.controls import Boost
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.models.allowed import ItemSet

_MOST_TIERS = 15  # each costs a scan. Four boosts that overlap in every way have this many


def log_factors(items: DomainCatalog, boosts: Sequence[Boost], positions: Ints) -> Floats:
    total = np.zeros(positions.shape, np.float32)
    for boost in boosts if items.size else ():
        total += np.float32(log(boost.factor)) * items.matching(boost.condition).flags[positions]
    return total


def tiers(items: DomainCatalog, boosts: Sequence[Boost]) -> list[Condition]:
    """For each total boost but the lowest, the condition of having at least that.

    An item among the best k after boosting is among the best k of its own tier before, so those are all the candidates.
    """
    conditions, amounts = tuple(each.condition for each in boosts), tuple(log(each.factor) for each in boosts)
    totals = _totals(tuple(map(items.matching, conditions)), amounts) if len(boosts) > 1 else sorted({0, *amounts})
    if len(above := totals[1:]) > _MOST_TIERS:
        above = [above[n] for n in np.linspace(0, len(above) - 1, _MOST_TIERS, dtype=int)]
    return [AtLeast(conditions, amounts, total) for total in above]


@lru_cache(16)
def _totals(matches: tuple[ItemSet, ...], amounts: tuple[float, ...]) -> list[float]:
    """Those that some item has, in rising order."""
    patterns = np.zeros(len(matches[0].flags), np.uint16)
    for bit, each in enumerate(matches):
        patterns |= each.flags.astype(np.uint16) << bit
    bits = np.bincount(patterns).nonzero()[0][:, None] >> np.arange(len(amounts)) & 1
    return sorted(set((bits @ amounts).round(5).tolist()))
