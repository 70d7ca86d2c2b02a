"""The processes that fit a model together. Each holds the events of one shard of the users.

The first one leads: it runs the pipeline, validates on its own users, and tells the others what to fit.
This class is a single process, and `distributed.Cluster` is several.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec.data.dataset import EVERYONE, Dataset, Shard
from crossrec_training.options import Device
from crossrec_training.runtime.devices import CPU_ONLY, Devices, choose_devices
from crossrec_training.runtime.selection import Selected

Result = TypeVar("Result")


@dataclass(frozen=True)
class Processes:
    devices: Devices
    rank: int = 0
    size: int = 1

    @classmethod
    def on(cls, wanted: Device) -> Self:
        return cls(choose_devices(wanted))

    @property
    def device(self) -> torch.device:
        return self.devices.torch

    def read_shards(self, read: Callable[[Shard], Dataset]) -> Dataset:
        """Every process calls `read` for its own shard, all at once. Gives the leader's."""
        return read(EVERYONE)

    def run(self, work: Callable[..., Result], events: Selected, *arguments: Any, **leader_only: Any) -> Result:
        """Every process calls `work(its selected histories, self, *arguments)`. The leader adds the keywords."""
        return work(events.histories, self, *arguments, **leader_only)

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Turns a contiguous tensor into its sum over the processes, in place."""
        return tensor

    def all_gather(self, value: Result) -> list[Result]:
        """Each process's value, in order of rank."""
        return [value]

    def broadcast(self, value: Result) -> Result:
        """The leader's value."""
        return value

    def sum(self, values: Floats | Ints | float) -> Floats:
        """The sum over the processes, in double precision."""
        return self.all_reduce(torch.from_numpy(np.array(values, np.float64))).numpy()


ONE_PROCESS = Processes(CPU_ONLY)
