"""What a caller can ask of a list. docs/api.md describes each control."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossrec import clock
from crossrec.arrays import Ints
from crossrec.engine.live_counts import Period


class Controls(NamedTuple):
    k: int = 10
    exclude: Sequence[str] = ()
    categories: Sequence[str] = ()
    exclude_categories: Sequence[str] = ()
    diversity: float = 0
    include_seen: bool = False
    new_items: int = 0  # places reserved for items that the model has not seen
    only_repeats: bool = False
    popularity: Period | None = None  # by default, what the model expects to sell, or else all time
    at: int | Ints | None = None  # the moment to recommend for, or one for each user; None is now

    def moments(self, users: int) -> Ints:
        return np.full(users, clock.now() if self.at is None else self.at)

    def earliest_moment(self) -> int:
        return clock.now() if self.at is None else int(np.min(self.at))
