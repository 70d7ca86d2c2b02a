"""Adds up tensors among the processes of one host, which takes gloo several times as long."""

from collections.abc import Sequence
from multiprocessing.connection import Connection

import torch
from torch import Tensor

_SLOT_BYTES = 4 * 2**20


class SharedSums:
    """A mapped file with a slot for each process, and one more for their sum."""

    def __init__(self, path: str, rank: int, size: int, pipes: Sequence[Connection]) -> None:
        """The first process has a pipe to each of the others, and they have their end of it."""
        self._rank, self._pipes = rank, pipes
        self._slots = torch.from_file(path, True, (size + 1) * _SLOT_BYTES, dtype=torch.uint8).view(size + 1, -1)

    def all_reduce(self, tensor: Tensor) -> None:
        """A piece at a time, of which each process adds up its own stretch."""
        slots, in_order = self._slots.view(tensor.dtype), tensor.contiguous()
        for piece in in_order.view(-1).split(slots.shape[1]):
            used = slots[:, : len(piece)]
            used[self._rank].copy_(piece)
            self._barrier()
            first, second, *others, total = used.tensor_split(len(slots) - 1, dim=1)[self._rank]
            torch.add(first, second, out=total)
            for each in others:
                total.add_(each)
            self._barrier()
            piece.copy_(used[-1])
        tensor.copy_(in_order)

    def _barrier(self) -> None:
        """Waits for all the processes. If one is lost, its pipe raises EOFError or ConnectionError."""
        if self._rank:
            self._pipes[0].send_bytes(b"here")
        for pipe in self._pipes:
            pipe.recv_bytes()
        if not self._rank:
            for pipe in self._pipes:
                pipe.send_bytes(b"go")
