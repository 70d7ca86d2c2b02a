"""What the trainer needs to know of a ranking model, and the one loop that runs every fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from crossrec.arrays import Ints
from crossrec.data.histories import Histories
from crossrec.models.base import RankingModel
from crossrec.models.blend import UserGroup
from crossrec_training.options import Options
from crossrec_training.runtime.processes import Processes

Settings = TypeVar("Settings")


class Epoch(NamedTuple):
    """A fit yields one of these after each pass over the data. One that works in a single go yields just one."""

    number: int  # from 1
    of: int
    export: Callable[[], Any]  # gives the model as it stands


# Takes the histories, the processes, the item numbers at which the domains to fit begin and end, settings and a seed.
Fit = Callable[[Histories, Processes, Ints, Settings, int], Iterator[Epoch]]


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
    groups: tuple[UserGroup, ...] = (UserGroup.WARM, UserGroup.SINGLE, UserGroup.COLD)  # the users that it may serve
    # Its weights where there is too little data to choose any. A model with none is used then only if it is alone.
    untuned_weights: Mapping[str, float] = field(default_factory=dict)
    complements: bool = False  # it adds to the models before it in the registry, and so is judged beside them
    needs_proof: tuple[str, ...] = ()  # signals that are used only if they help beyond chance
    # For a model that can stop early: the settings that end a fit after an epoch, or with None, at its full length.
    stopping_after: Callable[[Settings, int | None], Settings] = lambda settings, epoch: settings
    crosses_domains: Callable[[Settings], bool] = lambda settings: True


def run_fit(
    histories: Histories,
    processes: Processes,
    fit: Fit[Settings],
    starts: Ints,
    settings: Settings,
    seed: int,
    should_stop: Callable[[Epoch], bool | None] = lambda epoch: False,
) -> Any:
    """Every process runs this in step. Only the leader's `should_stop` counts, which also reports progress."""
    for epoch in fit(histories, processes, starts, settings, seed):
        if processes.broadcast(should_stop(epoch)):
            break
    return epoch.export()
