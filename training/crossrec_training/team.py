"""The processes that fit a model together. Each holds the events of some of the users.

The first process leads: it runs the pipeline, validates on its own users, and tells the others what to fit.
This class is a process on its own, and `distributed.Cluster` is several.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.dataset import EVERYONE, Dataset, Share
from crossrec.scoring.histories import Histories
from crossrec_training.devices import CPU_ONLY, Devices, choose_devices
from crossrec_training.options import Device

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Team:
    devices: Devices
    rank: int = 0
    size: int = 1

    @classmethod
    def on(cls, wanted: Device) -> Self:
        return cls(choose_devices(wanted))

    @property
    def device(self) -> torch.device:
        return self.devices.torch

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


ALONE = Team(CPU_ONLY)
