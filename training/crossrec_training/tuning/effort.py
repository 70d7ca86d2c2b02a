"""Where a model's search starts, and how much it may try. That depends on the data and the live version alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from crossrec_training.models.base import SearchSpace
from crossrec_training.models.registry import split_name
from crossrec_training.options import MODEL_OPTIONS
from crossrec_training.run import Run
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.search import Budget, Fitted, Settings, Trial, search

# A fit costs about as much for an item as for five events. Beyond this size, the trials fall with its root.
_EVENTS_PER_ITEM, _SIZE_FOR_ALL_TRIALS = 5, 250_000
_RETRAIN_TRIALS = 3  # the old settings, and one of them moved both ways
_SINGLE_DOMAINS = 8  # the largest so many domains also get models of their own


@dataclass(frozen=True)
class Effort:
    run: Run

    @cached_property
    def _earlier(self) -> dict[str, Any]:
        """The live version's settings, if they were searched for with the same options on data like this."""
        run = self.run
        earlier = run.live.provenance.settings if run.live else {}
        searched = earlier.get("searched_on")
        alike = (
            searched and searched["domains"] == run.dataset.items.domains and 0.5 < run.events / searched["events"] < 2
        )
        has_same_options = all(earlier.get(name, {}) == getattr(run.options, name) for name in MODEL_OPTIONS)
        return earlier if alike and has_same_options else {}

    @property
    def record(self) -> dict[str, Any]:
        """What a later retrain needs to know of this run's search."""
        if self._earlier or self.run.options.budget == 0:
            return {"searched_on": self._earlier.get("searched_on"), "retrains": self._retrains + bool(self._earlier)}
        return {"searched_on": {"domains": self.run.dataset.items.domains, "events": self.run.events}, "retrains": 0}

    @property
    def _retrains(self) -> int:
        return int(self._earlier.get("retrains", 0))

    def starting_settings(
        self, name: str, default: Settings, reset: Callable[[Settings], Settings] = lambda each: each
    ) -> Settings:
        """Those that won last time after `reset`, or else the default; and then those that the user has pinned."""
        earlier = self._earlier.get(name) or self._earlier.get(split_name(name)[0], {})
        return replace(reset(replace(default, **earlier)), **self._pinned(name))  # type: ignore[type-var]

    def search(
        self,
        name: str,
        space: SearchSpace[Settings],
        attempt: Callable[[Settings, Progress], Trial[Settings, Fitted]],
        budget_share: float,
        progress: Progress,
        worth_tuning: float = -math.inf,
    ) -> Trial[Settings, Fitted]:
        """Each retrain begins on the axis after the last one's, so that in time every setting is tried both ways."""
        axes = [axis for axis in space.axes if axis.name not in self._pinned(name)]
        size = self.run.events + _EVENTS_PER_ITEM * self.run.sizes.items
        trials = max(round(space.trials * min(math.sqrt(_SIZE_FOR_ALL_TRIALS / size), 1)), 1)
        if self._earlier and axes:
            turn = self._retrains % len(axes)
            axes, trials = axes[turn:] + axes[:turn], _RETRAIN_TRIALS
        seconds = math.inf if self.run.options.budget is None else budget_share * self.run.options.budget
        return search(attempt, space.start, axes, Budget(trials, seconds, worth_tuning), progress)

    def _pinned(self, name: str) -> dict[str, Any]:
        return self.run.options.pinned.get(split_name(name)[0], {})


def single_domain_shares(run: Run, sizes: dict[str, float]) -> dict[str, float]:
    """The domains that get models of their own to compare with, each with its share of their searches' time."""
    largest = [] if run.is_large else sorted(sizes, key=lambda name: -sizes[name])[:_SINGLE_DOMAINS]
    return {name: sizes[name] / sum(sizes[each] for each in largest) for name in sorted(largest)}
