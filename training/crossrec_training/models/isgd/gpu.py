"""A pass over the ratings on CUDA. Threads update shared rows without locks, so runs differ a little."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import cuda

from crossrec.arrays import Floats, Ints
from crossrec_training.models.isgd.step import Tables, make_steps

_LANES = 16  # threads that take one rating together
_THREADS_PER_BLOCK = 128
_MOST_THREADS = 2**18
# Steps that hold the same row at once overwrite each other. A bestseller so keeps about one step in each round, and
# this many rounds are plenty for it.
_FEWEST_ROUNDS = 4_000


class CudaPass:
    def __init__(
        self, users: Ints, items: Ints, domains: Ints, ratings: Floats, seed: int, device: torch.device
    ) -> None:
        order = torch.randperm(len(ratings), device=device, generator=torch.Generator(device).manual_seed(seed))
        keys = torch.stack([torch.as_tensor(part, device=device).int() for part in (users, items, domains)], dim=1)
        self._ratings = (keys[order], torch.as_tensor(ratings, device=device)[order])
        self._lanes = _LANES if device.type == "cuda" else 1  # numba's simulator cannot pass values between lanes
        threads = min(len(ratings) // _FEWEST_ROUNDS * self._lanes, _MOST_THREADS)
        self._blocks = max(threads // _THREADS_PER_BLOCK, 1)

    def __call__(self, tables: Tables, rate: float) -> None:
        arrays = [cuda.as_cuda_array(part) if part.is_cuda else part.numpy() for part in (*tables, *self._ratings)]
        kernel = _kernel(self._lanes, tables.items.shape[1] - 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Grid size")  # few ratings get few threads on purpose
            kernel[self._blocks, _THREADS_PER_BLOCK](np.float32(rate), *arrays)


@cache
def _kernel(lanes: int, width: int) -> Any:
    rounds = lanes.bit_length() - 1

    def add_lanes(value: np.float32) -> np.float32:
        for n in range(rounds):
            value += cuda.shfl_xor_sync((2**lanes - 1) << (cuda.threadIdx.x % 32 // lanes * lanes), value, 1 << n)
        return value

    take_steps = cuda.jit(device=True, fastmath=True)(make_steps(lanes, cuda.jit(device=True)(add_lanes), width))

    def run(rate: np.float32, users: Any, items: Any, a: Any, b: Any, c: Any, d: Any, keys: Any, ratings: Any) -> None:
        """A kernel takes no *arguments, and `a` to `d` are the other tables."""
        thread, stride = cuda.grid(1), cuda.gridsize(1) // lanes
        take_steps(thread // lanes, len(ratings), stride, thread, rate, users, items, a, b, c, d, keys, ratings)

    return cuda.jit(fastmath=True)(run)
