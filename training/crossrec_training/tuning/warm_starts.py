"""Lets fits go on from the weights of an earlier model."""

from dataclasses import replace
from typing import Any

import numpy as np

from crossrec.arrays import find_keys
from crossrec.models.model import Model
from crossrec_training.models.base import WarmStart
from crossrec_training.models.isgd import spec as isgd
from crossrec_training.models.registry import spec_of
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.run import Run


class EarlierFits:
    """Holds the fits that later ones may go on from, and lets go of the others."""

    def __init__(self, run: Run, model: Model, fitted: dict[str, Any]) -> None:
        """`fitted` has ranking models by name, with the items and the words of `model`."""
        usable = ("always", "on_large_logs") if run.is_large else ("always",)
        self._fitted = {name: each for name, each in fitted.items() if spec_of(name).starts_warm in usable}
        if model.ratings and run.is_large:
            self._fitted[isgd.NAME] = model.ratings
        self._run, self._model = run, replace(model, rankers={}, ratings=None, rating_context=None)

    def hand_over(self, training: TrainingSet, new_share: float | None = None) -> dict[str, WarmStart]:
        """Once, so that each can be freed when it has served. By default, the growth of the likes is what is new."""
        earlier, fitted, self._fitted = self._model, self._fitted, {}
        if earlier.items.domains != training.items.domains:
            return {}
        if new_share is None:
            new_share = max(1 - float(earlier.likes.sum() / max(training.likes.sum(), 1)), 0)
        hashes = earlier.vocabulary.hashes if earlier.vocabulary else np.empty(0, np.int64)
        shared = (training.items.numbers_in(earlier.items), find_keys(hashes, training.vocabulary.hashes), new_share)
        return {name: WarmStart(model, *shared) for name, model in fitted.items()}
