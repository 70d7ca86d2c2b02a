"""Searches settings one at a time, most important first, going on in a direction for as long as it helps."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from crossrec_training.progress import Progress

Settings = TypeVar("Settings")
Fitted = TypeVar("Fitted")


class Axis(NamedTuple):
    """A setting moves by the factor `step`, or by adding it if `low` is not positive."""

    name: str
    step: float
    low: float
    high: float

    def moved(self, settings: Settings, direction: int) -> Settings | None:
        old = getattr(settings, self.name)
        new = old * self.step**direction if self.low > 0 else old + self.step * direction
        changes: dict[str, Any] = {self.name: round(new) if type(old) is int else float(f"{new:.3g}")}
        return replace(settings, **changes) if self.low - 1e-9 <= new <= self.high + 1e-9 else None  # type: ignore[type-var]


class Budget(NamedTuple):
    """The first fit is always made. A search that ends on its trials, not its seconds, is reproducible."""

    trials: int
    seconds: float


@dataclass(frozen=True)
class Trial(Generic[Settings, Fitted]):
    settings: Settings
    fitted: Fitted
    quality: float
    curve: list[tuple[int, float]] = field(default_factory=list)  # the quality after some epochs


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
    while settled != best_point:
        settled = best_point
        for axis in axes:
            for direction in (1, -1):
                before = best_point
                while improves(axis.moved(best_point, direction)):
                    pass
                if best_point != before:
                    break
    return best
