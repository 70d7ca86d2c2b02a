"""The processes that fit a model together. Each holds the events of some of the users.

The first process leads: it runs the pipeline, validates on its own users, and tells the others what to fit.
This class is a process on its own, and `distributed.Cluster` is several.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.dataset import EVERYONE, Dataset, Share
from crossrec.errors import TrainingError
from crossrec.scoring.histories import Histories
from crossrec_training.options import Device

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    def share_out(self, build: Callable[[Share], Dataset]) -> Dataset:
        """The leader builds each process's part of the data in turn, hands it over, and keeps its own."""
        return build(EVERYONE)

    def run(
        self,
        work: Callable[Concatenate[Histories, "Team", Arguments], Result],
        histories: Histories,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Every process calls `work`: the leader on `histories`, and each of the others on all of its own."""
        return work(histories, self, *args, **kwargs)

    def run_method(
        self, method: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Every process calls a method of the object that its last `run` returned."""
        return method(*args, **kwargs)

    def total(self, tensor: Tensor) -> Tensor:
        """Turns a contiguous tensor into its sum over the processes, in place."""
        return tensor

    def gather(self, value: Result) -> list[Result]:
        return [value]

    def add_up(self, values: Floats | Ints | float) -> Floats:
        """The sum over the processes, in double precision."""
        return self.total(torch.from_numpy(np.array(values, np.float64))).numpy()


ALONE = Team(torch.device("cpu"))


def choose_device(wanted: Device) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise TrainingError("--device cuda was asked for, but torch finds no CUDA device")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")
