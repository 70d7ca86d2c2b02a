"""What the trainer needs to know of a ranking model, and the one loop that runs every fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.data.histories import Histories
from crossrec.data.item_index import UNKNOWN
from crossrec.data.words import WordRows
from crossrec.models.base import RankingModel
from crossrec.models.blend import UserGroup
from crossrec_training.options import Options
from crossrec_training.runtime.memory import reusing_memory
from crossrec_training.runtime.processes import Processes

Settings = TypeVar("Settings")
EVERY_GROUP = (UserGroup.WARM, UserGroup.SINGLE, UserGroup.COLD, UserGroup.BASKET)
_ROWS_AT_ONCE = 50_000
_PASSES_PER_SHARE = 1.5  # so a tenth of new events takes 15% of the usual passes


class Epoch(NamedTuple):
    """A fit yields one of these after each pass over the data. One that works in a single go yields just one."""

    number: int  # from 1
    of: int
    export: Callable[[], Any]  # gives the model as it stands


class WarmStart(NamedTuple):
    """An earlier fit of the same model on the same domains, to go on from."""

    model: Any
    items: Ints  # each item's number there, or UNKNOWN
    words: Ints  # the same for each word
    new_share: float  # of the events, which it has not seen

    def copy_rows(self, table: Tensor, earlier: Floats, first: int) -> None:
        """From one of the earlier model's item tables into a new one, whose first row is item number `first`."""
        numbers = self.items[first : first + len(table)]
        for known in np.array_split((numbers != UNKNOWN).nonzero()[0], len(numbers) // _ROWS_AT_ONCE + 1):
            table[known, : earlier.shape[1]] = table.new_tensor(earlier[numbers[known] - self.model.starts[0]])

    def passes(self, usual: int, fewest: int = 1) -> int:
        """How many passes over all the events it needs, where a fit from scratch makes the usual number."""
        return min(max(round(usual * self.new_share * _PASSES_PER_SHARE), fewest), usual)


class FitInput(NamedTuple):
    histories: Histories  # of this process's users
    processes: Processes
    starts: Ints  # the item numbers at which the domains to fit begin and end
    words: WordRows  # of every item
    vocabulary_size: int
    seed: int
    warm_start: WarmStart | None = None

    @property
    def span(self) -> slice:
        return slice(int(self.starts[0]), int(self.starts[-1]))


Fit = Callable[[FitInput, Settings], Iterator[Epoch]]
# What the data must have for a model to be tried. `density` is many likes for each of the most liked items.
Requirement = Literal["times", "words", "baskets", "density", "dense_baskets"]


def in_one_go(fit: Callable[[FitInput, Settings], Any], data: FitInput, settings: Settings) -> Iterator[Epoch]:
    """With `partial`, this makes a Fit of a function that returns a model."""
    model = fit(data, settings)
    yield Epoch(1, 1, lambda: model)


@dataclass(frozen=True)
class NoSettings:
    pass


class Axis(NamedTuple):
    """A setting to search. It moves by the factor `step`, or by adding it if `low` is not positive."""

    name: str
    step: float
    low: float
    high: float


@dataclass(frozen=True)
class SearchSpace(Generic[Settings]):
    start: Settings  # a frozen dataclass
    axes: Sequence[Axis] = ()  # the most important first
    trials: int = 1  # fits in a first search


@dataclass(frozen=True)
class ModelSpec(Generic[Settings]):
    """A ranking model's entry in the registry."""

    scorer: type[RankingModel]  # which names its signals
    fit: Fit[Settings]
    search_space: Callable[[Options, int], SearchSpace[Settings]]  # for a run's options and number of events
    cost: float  # of its search, relative to the other models'
    requires: Requirement | None = None
    groups: tuple[UserGroup, ...] = EVERY_GROUP  # those whose blend it may be in; with none, it is for re-rankers alone
    judged_on: tuple[UserGroup, ...] = ()  # those whose cases choose its settings; by default, warm and cold users
    feeds_reranker: bool = False  # whether a re-ranker gets its signals even if the blend has no use for them
    least_weight: float = 0  # of its last signal, in spreads: for a model whose worth validation can hardly see
    # Its weights where there is too little data to choose any. A model with none is used then only if it is alone.
    untuned_weights: Mapping[str, float] = field(default_factory=dict)
    complements: bool = False  # it adds to the models before it in the registry, and so is judged beside them
    needs_proof: tuple[str, ...] = ()  # signals that are used only if they help beyond chance
    # For a model that can stop early: the settings that end a fit after an epoch, or with None, at its full length.
    stopping_after: Callable[[Settings, int | None], Settings] | None = None
    starts_warm: Literal["never", "on_large_logs", "always"] = "never"  # whether a fit goes on from earlier weights
    needs_shared_users: bool = True  # for one domain to tell of another
    crosses_domains: Callable[[Settings], bool] = lambda settings: True


def run_fit(
    histories: Histories,
    processes: Processes,
    fit: Fit[Settings],
    settings: Settings,
    shared: tuple[Ints, WordRows, int, int, WarmStart | None],
    should_stop: Callable[[Epoch], bool | None] = lambda epoch: False,
) -> Any:
    """Every process runs this in step. Only the leader's `should_stop` counts, which also reports progress.

    `shared` has the rest of a FitInput.
    """
    with reusing_memory():
        for epoch in fit(FitInput(histories, processes, *shared), settings):
            if processes.broadcast(should_stop(epoch)):
                break
    return epoch.export()
