"""A pass over the ratings on CPU threads, with the same result whatever their number."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from crossrec.arrays import Floats, Ints, kernel, offsets
from crossrec.threads import CORES
from crossrec_training.models.isgd.step import Tables, make_steps

_take_steps = kernel(make_steps())


class CpuPass:
    """Users and items are each dealt into groups, which cuts the ratings into a grid of blocks.

    The blocks on one diagonal share no user and no item, so they can run at once.
    """

    def __init__(self, users: Ints, items: Ints, domains: Ints, ratings: Floats, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._side = int(np.clip(2 ** np.floor(np.log2(np.sqrt(len(ratings) / 10_000) + 2)), 2, 32))
        blocks = users % self._side * self._side + items % self._side
        self._starts = offsets(np.bincount(blocks, minlength=self._side**2))
        self._ratings = _deal(users, items, domains, ratings, blocks, self._starts, self._rng.random(len(ratings)))

    def __call__(self, tables: Tables, rate: float) -> None:
        arrays: list[Any] = [*(table.contiguous().numpy() for table in tables), *self._ratings]
        side = self._side

        def run_share(blocks: Iterator[int]) -> None:
            for block in blocks:
                _take_steps(self._starts[block], self._starts[block + 1], 1, 0, np.float32(rate), *arrays)

        with ThreadPoolExecutor(CORES) as pool:
            for shift in self._rng.permutation(side).tolist():
                # The threads draw from one iterator, so that none waits long for another.
                diagonal = iter([row * side + (row + shift) % side for row in range(side)])
                others = [pool.submit(run_share, diagonal) for _ in range(min(CORES, side) - 1)]
                run_share(diagonal)
                for other in others:
                    other.result()


@kernel
def _deal(
    users: Ints, items: Ints, domains: Ints, ratings: Floats, blocks: Ints, starts: Ints, draws: Floats
) -> tuple[Ints, Floats]:
    """Sorts the ratings by block and shuffles each block, in one pass."""
    keys, values = np.empty((len(users), 3), np.int32), np.empty(len(users), np.float32)
    ends = starts.copy()
    for n in range(len(users)):
        end = ends[blocks[n]]
        at = starts[blocks[n]] + int(draws[n] * (end - starts[blocks[n]] + 1))
        keys[end, 0], keys[end, 1], keys[end, 2], values[end] = keys[at, 0], keys[at, 1], keys[at, 2], values[at]
        keys[at, 0], keys[at, 1], keys[at, 2], values[at] = users[n], items[n], domains[n], ratings[n]
        ends[blocks[n]] += 1
    return keys, values
