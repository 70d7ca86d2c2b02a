"""What the steps of one training run share."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import torch

from crossrec.checkpoint.format import Checkpoint
from crossrec.dataset import Dataset
from crossrec.errors import TrainingError
from crossrec_training.options import Options
from crossrec_training.search import Budget

Settings = TypeVar("Settings")

_SECONDS, _AT_EVENTS = 110, 100_000  # the default budget, which grows with the root of the events
_RETRAIN_TRIALS = 2


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    options: Options
    live: Checkpoint | None = None

    @cached_property
    def device(self) -> torch.device:
        if self.options.device == "cuda" and not torch.cuda.is_available():
            raise TrainingError("--device cuda was asked for, but torch finds no CUDA device")
        return torch.device("cuda" if self.options.device != "cpu" and torch.cuda.is_available() else "cpu")

    @cached_property
    def isgd_device(self) -> torch.device:
        if self.device.type == "cuda":
            from numba import cuda

            if cuda.is_available():
                return self.device
            if self.options.device == "cuda":
                raise TrainingError("ISGD-MF on CUDA needs the gpu extra: pip install '.[gpu]'")
        return torch.device("cpu")

    @cached_property
    def _earlier(self) -> dict[str, Any]:
        """The live version's settings, if they were searched for on data like this."""
        earlier = self.live.provenance.settings if self.live else {}
        searched = earlier.get("searched_on")
        alike = (
            searched
            and searched["domains"] == self.dataset.items.domains
            and 0.5 < self.dataset.events / searched["events"] < 2
        )
        same_models = all(earlier.get(name) == getattr(self.options, name) for name in ("ranker", "recipe"))
        return earlier if alike and same_models else {}

    @property
    def searched_on(self) -> dict[str, Any] | None:
        if self._earlier or self.options.budget == 0:
            return self._earlier.get("searched_on")
        return {"domains": self.dataset.items.domains, "events": self.dataset.events}

    def starting_settings(self, name: str, default: Settings) -> Settings:
        return replace(default, **self._earlier.get(name) or {})  # type: ignore[type-var]

    def budget(self, trials: int, share: float) -> Budget:
        """For one model's search, which gets that share of the time. A retrain only looks near the old settings."""
        if self.options.budget is not None:
            return Budget(
                max(1, math.ceil(trials * max(self.options.budget / _SECONDS, 1))), share * self.options.budget
            )
        seconds = _SECONDS * math.sqrt(max(self.dataset.events / _AT_EVENTS, 1))
        return Budget(_RETRAIN_TRIALS if self._earlier else trials, share * seconds)
