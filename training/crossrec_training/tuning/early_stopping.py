"""Judges a fit every few epochs, keeps its best model, and ends it when it has stopped improving."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from crossrec.reports import CurvePoint
from crossrec_training.models.base import Epoch
from crossrec_training.runtime.progress import Progress

_CHECK_EVERY, _PATIENCE = 5, 20  # epochs


@dataclass
class EarlyStopping:
    judge: Callable[[Any], float]  # a model's quality on the tuning cases
    progress: Progress = field(default_factory=Progress)
    stops_early: bool = True  # if not, only the last epoch is judged
    curve: list[CurvePoint] = field(default_factory=list)
    best: CurvePoint = field(default_factory=lambda: CurvePoint(0, -math.inf))
    best_model: Any = None

    def __call__(self, epoch: Epoch) -> bool:
        """Whether to stop."""
        self.progress(epoch.number / epoch.of)
        if (epoch.number % _CHECK_EVERY or not self.stops_early) and epoch.number != epoch.of:
            return False
        model = epoch.export()
        self.curve.append(point := CurvePoint(epoch.number, self.judge(model)))
        if self.best_model is None or point.quality > self.best.quality:
            self.best, self.best_model = point, model
        return epoch.number - self.best.epoch >= min(_PATIENCE, max(epoch.of // 2, 1))
