"""What a caller can ask of a list. docs/api.md describes each control."""

from collections.abc import Sequence
from typing import NamedTuple

from crossrec.engine.live_counts import Period


class Controls(NamedTuple):
    k: int = 10
    exclude: Sequence[str] = ()
    categories: Sequence[str] = ()
    exclude_categories: Sequence[str] = ()
    diversity: float = 0
    include_seen: bool = False
    new_items: int = 0  # places reserved for items that the model has not seen
    popularity: Period = "all_time"
    at: int | None = None  # the moment to recommend for, in microseconds; None is now
