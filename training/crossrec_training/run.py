"""What the steps of one training run share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crossrec.arrays import Ints
from crossrec.checkpoint.contents import Checkpoint
from crossrec.data.dataset import Dataset
from crossrec.data.histories import Histories
from crossrec_training.models.base import Epoch, Fit, WarmStart, run_fit
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.options import Options
from crossrec_training.runtime.memory import Value, release_free_memory, spilled
from crossrec_training.runtime.processes import Processes
from crossrec_training.runtime.selection import Selected, Selection

# Events. Beyond this, fitting takes most of a run, so each model is fitted from scratch only once and on all domains.
LARGE_LOG = 1_000_000


class Sizes(NamedTuple):
    """What each process holds, without the events that mean nothing."""

    users: Ints
    events: Ints
    likes: Ints
    ratings: Ints
    items: int  # that any process has an event for


@dataclass(frozen=True)
class Run:
    dataset: Dataset  # with the histories of the leader's users only
    options: Options
    processes: Processes
    live: Checkpoint | None = None

    @cached_property
    def sizes(self) -> Sizes:
        return self.processes.run(_measure, Selected(self.dataset.histories, Selection()), len(self.dataset.items))

    @property
    def events(self) -> int:
        return int(self.sizes.events.sum())

    @property
    def is_large(self) -> bool:
        return self.events > LARGE_LOG

    def set_aside(self, value: Value) -> Value:
        """In a large run, a copy on disk. Only what has been read since the last `make_room` takes memory."""
        return spilled(value) if self.is_large else value

    def set_dataset_aside(self) -> None:
        """In place, since the run's caller holds the data set too."""
        vars(self.dataset).update(self.set_aside(vars(self.dataset)))

    def make_room(self) -> None:
        """Before a step that needs much memory. In a small run, that is not worth its time."""
        if self.is_large:
            release_free_memory()

    def fit(
        self,
        fit: Fit[Any],
        training: TrainingSet,
        starts: Ints,
        settings: Any,
        on_epoch: Callable[[Epoch], bool | None],
        warm_start: WarmStart | None = None,
    ) -> Any:
        """Fits a model in all the processes. `on_epoch` can end the fit by returning True."""
        self.make_room()
        shared = (starts, training.words, len(training.vocabulary), self.options.seed, warm_start)
        return self.processes.run(run_fit, training.events, fit, settings, shared, should_stop=on_epoch)


def _measure(histories: Histories, processes: Processes, items: int) -> Sizes:
    rows = histories.interactions
    own = (
        np.count_nonzero(np.diff(rows.starts)),
        len(histories.items),
        (rows.weights > 0).sum(),
        (~np.isnan(rows.ratings)).sum(),
    )
    users, events, likes, ratings = np.array(processes.all_gather(own)).T
    return Sizes(
        users, events, likes, ratings, int(np.count_nonzero(processes.sum(np.bincount(rows.items, None, items))))
    )
