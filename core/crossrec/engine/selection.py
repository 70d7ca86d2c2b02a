"""Makes lists from their sources: pins, reserved places, caps and diversity."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from crossrec.arrays import Ints
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls, Pin
from crossrec.engine.diversity import diversify, pool_size
from crossrec.engine.sources import Sources
from crossrec.models.base import NOTHING

_LARGEST_ROUND = 2_000  # candidates that are fetched at once to fill a capped list, beyond those that it lacks


def select(sources: Sources, controls: Controls) -> Candidates:
    """The finished lists. With `max_per`, there must be only one user."""
    k, pins = (
        controls.k,
        sorted((pin for pin in controls.pins if pin.position <= controls.k), key=lambda pin: pin.position),
    )
    if not pins and not controls.new_items:
        return _best(sources, controls, None)
    wanted = np.array([sources.items.find(pin) for pin in pins] or [NOTHING])
    pinned = sources.score(np.tile(wanted, (sources.users, 1)), only_allowed=True)
    room, new = k - pinned.lengths, pinned.cut_to(np.zeros(sources.users, int))
    if controls.new_items:
        new = _capped(sources, min(controls.new_items, k), controls.max_per, pinned.positions, new=True).cut_to(room)
    rest = _best(sources, controls, np.hstack([pinned.positions, new.positions])).cut_to(room - new.lengths).joined(new)
    return _with_pins(rest if controls.diversity else rest.best(k), pinned, pins, k)


def _best(sources: Sources, controls: Controls, taken: Ints | None) -> Candidates:
    if not controls.diversity:
        return _capped(sources, controls.k, controls.max_per, taken)
    pool = _capped(sources, pool_size(controls.k), controls.max_per, taken)
    return diversify(sources.items, pool, controls.k, controls.diversity)


def _capped(sources: Sources, k: int, caps: Mapping[str, int], taken: Ints | None, *, new: bool = False) -> Candidates:
    """The best k beside the `taken` items, which count toward the caps too.

    Each round leaves out the values that are used up, so the list is filled from however far down that takes.
    """
    if not caps:
        return sources.best(k, taken, new=new)
    counts = {name: Counter[Any]() for name in caps}

    def admit(positions: Ints, most: int, *, always: bool = False) -> list[int]:
        keys, places = {name: sources.items.keys_of(name, positions) for name in caps}, list[int]()
        for place in range(len(positions)):
            fits = all(counts[name][key] < cap for name, cap in caps.items() for key in keys[name][place])
            if (fits or always) and len(places) < most:
                places.append(place)
                for name in caps:
                    counts[name].update(keys[name][place])
        return places

    blocked = np.empty((1, 0), np.int64) if taken is None else taken
    admit(blocked[blocked != NOTHING], blocked.size, always=True)
    rounds, lacking, extra = [], k, min(k, _LARGEST_ROUND)
    while True:
        used_up = {name: [key for key, count in counts[name].items() if count >= cap] for name, cap in caps.items()}
        found = sources.best(
            size := lacking + extra, blocked, {name: keys for name, keys in used_up.items() if keys}, new=new
        )
        rounds.append(found.take(np.array([admit(found.of_user(0)[0], lacking)], int)))
        blocked, lacking = np.hstack([blocked, rounds[-1].positions]), lacking - rounds[-1].positions.size
        if not lacking or found.lengths[0] < size:
            return reduce(Candidates.joined, rounds).padded(k).best(k)
        extra = min(2 * extra, _LARGEST_ROUND)


def _with_pins(rest: Candidates, pinned: Candidates, pins: Sequence[Pin], k: int) -> Candidates:
    """A pin past the end of a short list comes last."""
    both, width = rest.padded(k).beside(pinned), max(rest.positions.shape[1], k)
    places = np.empty((len(rest.positions), k), int)
    for user, length in enumerate(rest.lengths.tolist()):
        order = list(range(length))
        for n, pin in enumerate(pins):
            if pinned.positions[user, n] != NOTHING:
                order.insert(pin.position - 1, width + n)
        places[user] = [*order, *range(length, k)][:k]
    return both.take(places)
