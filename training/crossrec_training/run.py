"""What the steps of one training run share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from crossrec.checkpoint.format import Checkpoint
from crossrec.dataset import Dataset
from crossrec_training.options import Options
from crossrec_training.search import Axis, Budget
from crossrec_training.team import Team

Settings = TypeVar("Settings")

_SECONDS, _AT_EVENTS = 110, 100_000  # the default budget, which grows with the root of the events
_RETRAIN_TRIALS = 2


@dataclass(frozen=True)
class Run:
    dataset: Dataset  # in a team, it has the histories of the leader's users only
    options: Options
    team: Team
    live: Checkpoint | None = None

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
        same_models = all(
            earlier.get(name, {}) == getattr(self.options, name) for name in ("ranker", "recipe", "pinned")
        )
        return earlier if alike and same_models else {}

    @property
    def searched_on(self) -> dict[str, Any] | None:
        if self._earlier or self.options.budget == 0:
            return self._earlier.get("searched_on")
        return {"domains": self.dataset.items.domains, "events": self.dataset.events}

    def starting_settings(self, name: str, default: Settings) -> Settings:
        changes = self._earlier.get(name, {}) | self.options.pinned.get(name, {})
        return replace(default, **changes)  # type: ignore[type-var]

    def free_axes(self, name: str, axes: Sequence[Axis]) -> list[Axis]:
        return [axis for axis in axes if axis.name not in self.options.pinned.get(name, {})]

    def budget(self, trials: int, share: float) -> Budget:
        """For one model's search, which gets that share of the time. A retrain only looks near the old settings."""
        if self.options.budget is not None:
            return Budget(
                max(1, math.ceil(trials * max(self.options.budget / _SECONDS, 1))), share * self.options.budget
            )
        seconds = _SECONDS * math.sqrt(max(self.dataset.events / _AT_EVENTS, 1))
        return Budget(_RETRAIN_TRIALS if self._earlier else trials, share * seconds)
