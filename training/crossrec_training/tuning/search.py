"""Searches settings one at a time, most important first, going on in a direction for as long as it helps."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from crossrec.reports import CurvePoint
from crossrec_training.models.base import Axis
from crossrec_training.runtime.progress import Progress

Settings = TypeVar("Settings")
Fitted = TypeVar("Fitted")


class Budget(NamedTuple):
    """The first fit is always made. Without a limit on the seconds, a busy machine gives the same result."""

    trials: int
    seconds: float = math.inf
    worth_tuning: float = -math.inf  # the quality below which the first fit is also the last


@dataclass(frozen=True)
class Trial(Generic[Settings, Fitted]):
    settings: Settings
    fitted: Fitted
    quality: float
    curve: list[CurvePoint] = field(default_factory=list)  # the quality after some epochs


def search(
    attempt: Callable[[Settings, Progress], Trial[Settings, Fitted]],
    start: Settings,
    axes: Sequence[Axis],
    budget: Budget,
    progress: Progress,
) -> Trial[Settings, Fitted]:
    began, tried = time.monotonic(), [start]
    best, best_point = attempt(start, progress.part(0, 1 / budget.trials)), start

    def improves(point: Settings | None) -> bool:
        nonlocal best, best_point
        seconds_with_next = (time.monotonic() - began) * (len(tried) + 1) / len(tried)
        if point is None or point in tried or len(tried) >= budget.trials or seconds_with_next > budget.seconds:
            return False
        tried.append(point)
        trial = attempt(point, progress.part((len(tried) - 1) / budget.trials, len(tried) / budget.trials))
        if trial.quality > best.quality or (math.isnan(best.quality) and not math.isnan(trial.quality)):
            best, best_point = trial, point
        return best is trial

    settled = None
    while settled != best_point and not best.quality < budget.worth_tuning:
        settled = best_point
        for axis in axes:
            for direction in (1, -1):
                before = best_point
                while improves(_moved(best_point, axis, direction)):
                    pass
                if best_point != before:
                    break
    return best


def _moved(settings: Settings, axis: Axis, direction: int) -> Settings | None:
    """One step up or down an axis, or None if that leaves its range."""
    old = getattr(settings, axis.name)
    new = old * axis.step**direction if axis.low > 0 else old + axis.step * direction
    changes: dict[str, Any] = {axis.name: round(new) if type(old) is int else float(f"{new:.3g}")}
    return replace(settings, **changes) if axis.low - 1e-9 <= new <= axis.high + 1e-9 else None  # type: ignore[type-var]
