"""Several processes on torch.distributed: gloo carries what is on the CPU, and NCCL what is on GPUs.

Processes that the leader starts itself add up the CPU's tensors in shared memory.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch
import torch.distributed as dist
from torch import Tensor

from crossrec.data.dataset import Dataset, Outline, Shard
from crossrec.errors import CrossrecError, InvalidInputError, TrainingError
from crossrec.threads import CORES
from crossrec_training.options import Device
from crossrec_training.runtime.devices import CPU, Devices, choose_devices
from crossrec_training.runtime.orphans import when_orphaned
from crossrec_training.runtime.processes import Processes, Result
from crossrec_training.runtime.selection import Selected
from crossrec_training.runtime.shared_memory import SharedSums

_LONGEST_WAIT = timedelta(hours=6)  # the others wait while the leader validates
_GRACE_SECONDS = 15
_LOST = "a training process was lost, so nothing was stored; it may have been killed or run out of memory"


@dataclass(frozen=True)
class Cluster(Processes):
    gpu_group: dist.ProcessGroup | None = None
    shared: SharedSums | None = None  # if all the processes are on one host
    threads: int = field(default_factory=torch.get_num_threads)  # this process's share of its host's cores

    def read_shards(self, read: Callable[[Shard], Dataset]) -> Dataset:
        own, outlines = self._read(self.broadcast(read))
        dataset = own.beside(outlines[1:])
        self.broadcast(dataset.items)
        return dataset

    def run(self, work: Callable[..., Result], events: Selected, *arguments: Any, **leader_only: Any) -> Result:
        self.broadcast((work, events.selection, arguments))
        torch.set_num_threads(self.threads)
        result = super().run(work, events, *arguments, **leader_only)
        torch.set_num_threads(CORES)  # the others are idle until the next work
        return result

    def all_reduce(self, tensor: Tensor) -> Tensor:
        if self.shared and tensor.is_cpu:
            _talk(self.shared.all_reduce, tensor)
        else:
            _talk(dist.all_reduce, tensor, group=self.gpu_group if tensor.is_cuda else None)
        return tensor

    def all_gather(self, value: Result) -> list[Result]:
        values = [value] * self.size
        _talk(dist.all_gather_object, values, value)
        return values

    def broadcast(self, value: Result) -> Result:
        box = [value]
        _talk(dist.broadcast_object_list, box, src=0)
        return box[0]

    def follow(self) -> None:
        """What each process but the leader does, until the leader sends None in place of more work."""
        own = self._read(self.broadcast(cast(Any, None)))[0]
        histories = shard = own.histories.renumbered(own.items.numbers_in(self.broadcast(own.items)))
        del own
        key = None
        while task := self.broadcast(cast(Any, None)):
            work, selection, arguments = task
            if selection.key != key:
                histories, key = selection.apply(shard), selection.key
            work(histories, self, *arguments)

    def _read(self, read: Callable[[Shard], Dataset]) -> tuple[Dataset, list[Outline]]:
        """This process's shard, and what each has found. If one cannot read, they all raise its error."""
        outcome: Outline | str
        try:
            outcome = (own := read(Shard(self.rank, self.size))).outline
        except (CrossrecError, OSError) as error:
            outcome = f"process {self.rank} cannot read its share of the events: {error}"
        outcomes = self.all_gather(outcome)
        if causes := [each for each in outcomes if isinstance(each, str)]:
            raise TrainingError(causes[0])
        return own, cast(list[Outline], outcomes)


@contextmanager
def open_processes(device: Device, count: int) -> Iterator[Processes]:
    """Starts or joins the processes, and gives the leader its handle on them.

    Under torchrun, every other process follows here and then exits.
    """
    if dist.is_torchelastic_launched():
        if count > 1:
            raise InvalidInputError("torchrun starts the processes itself, so leave out --processes")
        with _joined(device, int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"])) as cluster:
            if cluster.rank:
                cluster.follow()
                os._exit(0)  # gloo's threads can abort an interpreter that shuts down straight after a message
            yield cluster
    elif count == 1:
        yield Processes.on(device)
    else:
        _require_cards(device, count)
        # Processes on one host meet in a private folder and talk over loopback, so nobody else can join them.
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(name, "lo0" if sys.platform == "darwin" else "lo")
        with (
            TemporaryDirectory(prefix="crossrec-") as folder,
            _followers(device, count, folder) as pipes,
            _joined_on_this_host(device, 0, count, folder, pipes) as cluster,
        ):
            yield cluster


@contextmanager
def _joined(wanted: Device, local_rank: int, local_size: int, **meeting: Any) -> Iterator[Cluster]:
    _require_cards(wanted, local_size)
    own = choose_devices(wanted, local_rank)
    _talk(dist.init_process_group, "gloo", timeout=_LONGEST_WAIT, **meeting)
    try:
        cluster = Cluster(own, dist.get_rank(), dist.get_world_size())
        # A card that fails its check sends all the processes to the CPU.
        by_part = zip(*cluster.all_gather(own), strict=True)
        agreed = Devices(*(CPU if CPU in everyones else mine for mine, everyones in zip(own, by_part, strict=True)))
        if agreed.torch != CPU:
            torch.cuda.set_device(agreed.torch)
            cluster = replace(cluster, gpu_group=dist.new_group(backend="nccl", timeout=_LONGEST_WAIT))
        yield (cluster := replace(cluster, devices=agreed))
        if cluster.rank == 0:
            with suppress(TrainingError):  # the work is done, whoever has been lost since
                cluster.broadcast(None)
    finally:
        dist.destroy_process_group()


@contextmanager
def _joined_on_this_host(
    wanted: Device, rank: int, size: int, folder: str, pipes: Sequence[Connection]
) -> Iterator[Cluster]:
    torch.set_num_threads(max(CORES // size, 1))
    with _joined(wanted, rank, size, init_method=f"file://{folder}/meeting", rank=rank, world_size=size) as processes:
        yield replace(processes, shared=SharedSums(f"{folder}/sums", rank, size, pipes))


def _require_cards(wanted: Device, count: int) -> None:
    if wanted != "cpu" and 0 < (cards := torch.cuda.device_count()) < count:
        raise TrainingError(f"{count} processes need a GPU each, and this host has {cards}; or use --device cpu")


@contextmanager
def _followers(device: Device, size: int, folder: str) -> Iterator[Sequence[Connection]]:
    """Gives a pipe to each."""
    spawn, over = multiprocessing.get_context("spawn"), threading.Event()
    pipes, ends = zip(*(spawn.Pipe() for _ in range(1, size)), strict=True)
    children = [spawn.Process(target=_follow, args=(device, n + 1, size, folder, end)) for n, end in enumerate(ends)]
    for child, end in zip(children, ends, strict=True):
        child.start()
        end.close()
    threading.Thread(target=_watch, args=(children, over), daemon=True).start()
    try:
        yield pipes
    finally:
        over.set()
        for child in children:
            child.kill()
            child.join()


def _follow(device: Device, rank: int, size: int, folder: str, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the leader decides what Ctrl-C means
    when_orphaned(lambda: os._exit(1))
    try:
        with _joined_on_this_host(device, rank, size, folder, [pipe]) as cluster:
            cluster.follow()
    except CrossrecError:
        sys.exit(1)  # the leader has the same error, and reports it


def _watch(children: Sequence[BaseProcess], over: threading.Event) -> None:
    """gloo notices a lost process by itself. NCCL does not, nor does a leader that is still waiting to meet it."""
    wait([child.sentinel for child in children])
    if not over.wait(_GRACE_SECONDS):
        print(f"error: {_LOST}", file=sys.stderr, flush=True)
        signal.raise_signal(signal.SIGTERM)
        if not over.wait(_GRACE_SECONDS):
            os._exit(1)


def _talk(operation: Callable[..., object], *args: Any, **kwargs: Any) -> None:
    try:
        operation(*args, **kwargs)
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, EOFError, ConnectionError) as error:
        cause = str(error).partition("\n")[0] or "its pipe was closed"
        raise TrainingError(f"{_LOST} ({cause})") from None
