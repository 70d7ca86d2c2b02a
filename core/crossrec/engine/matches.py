"""Keeps the items that meet the conditions in use, from one state of a domain's catalog to the next."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from cachetools import LRUCache

from crossrec.arrays import Flags, Ints
from crossrec.engine.columns import Rows
from crossrec.engine.conditions import Condition
from crossrec.models.allowed import ItemSet

_KEPT_BYTES, _BYTES_BESIDE = 128 * 2**20, 50_000  # in a domain; for each condition beside its items
_STEPS, _LARGEST_STEP = 100, 30_000  # changes of the catalog, and items in one, that a kept set is brought through


def _size(entry: tuple[object, ItemSet]) -> int:
    return min(2 * len(entry[1].flags) + _BYTES_BESIDE, _KEPT_BYTES)


@dataclass(frozen=True)
class Matches:
    """All states share what is kept. After a change, only the changed items are tested again."""

    state: object = field(default_factory=object)
    steps: tuple[tuple[object, Ints], ...] = ()  # earlier states, each with the positions that changed next
    _kept: LRUCache[Condition, tuple[object, ItemSet]] = field(default_factory=lambda: LRUCache(_KEPT_BYTES, _size))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def after(self, changed: Ints) -> "Matches":
        steps = (*self.steps[-_STEPS:], (self.state, changed)) if len(changed) <= _LARGEST_STEP else ()
        return Matches(object(), steps, self._kept, self._lock)

    def of(self, condition: Condition, size: int, evaluate: Callable[[Rows], Flags]) -> ItemSet:
        with self._lock:
            state, found = self._kept.get(condition, (None, None))
        if found and state is self.state:
            return found
        since = next((n for n, (earlier, _) in enumerate(self.steps) if earlier is state), None)
        if found is None or since is None:
            found = ItemSet(evaluate(slice(0, size)))
        else:
            changed = np.concatenate([positions for _, positions in self.steps[since:]])
            passing = evaluate(changed)
            if len(found.flags) < size or (found.flags[changed] != passing).any():
                found = ItemSet(np.concatenate([found.flags, np.zeros(size - len(found.flags), bool)]))
                found.flags[changed] = passing
        with self._lock:
            self._kept[condition] = (self.state, found)
        return found
