"""A pass over the ratings on CUDA. Threads update shared rows without locks, so runs differ in their last digits."""

from typing import Any

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from crossrec.arrays import Floats, Ints
from crossrec_training.isgd.step import take_steps

_THREADS_PER_BLOCK = 32
_take_steps = cuda.jit(device=True, fastmath=True)(take_steps)


class CudaPass:
    def __init__(
        self, users: Ints, items: Ints, domains: Ints, ratings: Floats, seed: int, device: torch.device
    ) -> None:
        order = np.random.default_rng(seed).permutation(len(ratings))
        keys = np.column_stack([users, items, domains]).astype(np.int32)
        self._ratings = [torch.as_tensor(part[order], device=device) for part in (keys, ratings)]
        # Two threads that hold the same row lose an update. This many keeps that to about one step in four.
        collisions = sum(((np.bincount(rows) / len(rows)) ** 2).sum() for rows in (users, items))
        self._blocks = max(int(0.25 / collisions) // _THREADS_PER_BLOCK, 1)

    def __call__(self, tables: list[Tensor], rate: float) -> None:
        # numba's simulator works on host arrays.
        arrays = [cuda.as_cuda_array(part) if part.is_cuda else part.numpy() for part in (*tables, *self._ratings)]
        _run[self._blocks, _THREADS_PER_BLOCK](np.float32(rate), *arrays)


def _run_share(
    rate: np.float32,
    users: Any,
    items: Any,
    user_priors: Any,
    item_priors: Any,
    user_penalties: Any,
    item_penalties: Any,
    keys: Any,
    ratings: Any,
) -> None:
    first, stride = cuda.grid(1), cuda.gridsize(1)
    _take_steps(
        first,
        len(ratings),
        stride,
        rate,
        users,
        items,
        user_priors,
        item_priors,
        user_penalties,
        item_penalties,
        keys,
        ratings,
    )


_run = cuda.jit(fastmath=True)(_run_share)
