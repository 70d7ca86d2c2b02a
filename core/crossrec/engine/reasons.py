"""Why an item is where it is: the likes that added most to its score, and the rules that moved it."""

from collections.abc import Callable
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.data.histories import Histories
from crossrec.engine.controls import Controls
from crossrec.engine.selection import select
from crossrec.engine.sources import Sources
from crossrec.models.blend import LONGEST_HISTORY

REASONS = 3
_TRIED = 32  # likes whose absence is scored; each costs a query
_EVENTS_TRIED = 400_000  # at most, in all the histories that lack one like


class Reason(NamedTuple):
    item: int
    contribution: float  # how far the score falls when the item's events are taken out of the history


class AppliedRule(NamedTuple):
    rule: Literal["pin", "boost", "max_per"]
    filter: str | None = None
    factor: float | None = None
    attribute: str | None = None


def find_rules(sources: Sources, positions: Ints, controls: Controls) -> list[list[AppliedRule]]:
    """For each item in one user's list. A cap has moved an item that would be further down, or absent, without it."""
    pinned = {sources.items.find(pin) for pin in controls.pins if pin.position <= controls.k}
    found = [[AppliedRule("pin")] * (position in pinned) for position in positions.tolist()]
    for boost, (items, places, own) in product(controls.boosts, sources.items.split(positions)):
        for place in places[items.matching(boost.condition).flags[own]].tolist():
            found[place] += [AppliedRule("boost", boost.text, boost.factor)] * (positions[place] not in pinned)
    for name in controls.max_per:
        others = {other: cap for other, cap in controls.max_per.items() if other != name}
        uncapped = select(sources, controls._replace(max_per=others)).positions[0].tolist()
        for place, position in enumerate(positions.tolist()):
            if position not in pinned and position not in uncapped[: place + 1]:
                found[place].append(AppliedRule("max_per", attribute=name))
    return found


def find_reasons(score: Callable[[Histories], Floats], history: Histories, at: int) -> list[list[Reason]]:
    """Up to REASONS for each listed item, largest first.

    `score` gives the (users, listed items) scores for any histories. `history` is one user's, and `at` is the
    moment of the list.
    """
    likes = history.interactions.likes.latest(LONGEST_HISTORY, np.zeros(1, int))
    tried, most = likes.items, int(np.clip(_EVENTS_TRIED // len(history.items), REASONS, _TRIED))
    if len(tried) > most:
        # Alone, each like is cheap to score. Those that do best for some listed item go on to the real test.
        alone = score(Histories.of_likes(np.arange(len(tried) + 1), tried, at))
        best_places: Ints = (-alone).argsort(axis=0).argsort(axis=0).min(axis=1)
        best_places[np.argsort(likes.times, kind="stable")[-most // 4 :]] = -1  # the latest likes often count most
        tried = tried[np.argsort(best_places, kind="stable")[:most]]
    copies = history.of_users(np.zeros(len(tried), int))
    contributions = score(history) - score(copies.where((history.items != tried[:, None]).ravel()))
    return [
        [Reason(int(tried[n]), float(column[n])) for n in np.argsort(-column)[:REASONS] if column[n] > 0]
        for column in contributions.T
    ]
