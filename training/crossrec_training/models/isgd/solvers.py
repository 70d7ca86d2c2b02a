"""The two ways to lower the factor model's loss (eq. 15). Each call is one pass over the ratings."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from crossrec.arrays import Floats, Ints
from crossrec.data.interactions import Interactions
from crossrec_training.models.isgd.cpu import CpuPass
from crossrec_training.models.isgd.step import Tables
from crossrec_training.models.sparse import Pattern
from crossrec_training.runtime.processes import Processes


class ImplicitDescent:
    """ISGD. With several processes, the items are dealt into one group for each process, and the groups go round.

    No two processes ever hold the same row, so the result is one that a single process could have reached.
    """

    def __init__(self, rated: Interactions, processes: Processes, domain_of: Ints, ratings: Floats, seed: int) -> None:
        self._processes, users = processes, rated.users
        self._passes: list[Callable[[Tables, float], None]] = []
        # At random: by their numbers, the groups would leave most of `CpuPass`'s blocks empty.
        groups = np.random.default_rng(0).integers(0, processes.size, len(domain_of), np.int32)
        self._groups = torch.as_tensor(groups[:, None], device=processes.device)
        for group in range(processes.size):
            rows = slice(None) if processes.size == 1 else groups[rated.items] == group
            columns = (users[rows], rated.items[rows], domain_of[rated.items[rows]], ratings[rows])
            if processes.device.type == "cpu":
                self._passes.append(CpuPass(*columns, seed))
            else:
                from crossrec_training.models.isgd.gpu import CudaPass

                self._passes.append(CudaPass(*columns, seed, processes.device))

    def __call__(self, tables: Tables, rate: float) -> None:
        processes = self._processes
        for turn in range(processes.size):
            group = (processes.rank + turn) % processes.size
            self._passes[group](tables, rate)
            if processes.size > 1:
                processes.all_reduce(tables.items.mul_(self._groups == group))


class AlternatingDescent:
    """The paper's baseline (its section 5.3): a step down the whole gradient for the users, then one for the items.

    The gradient is that of the mean loss, which is why its useful rates are hundreds of times ISGD's.
    """

    def __init__(self, rated: Interactions, processes: Processes, domain_of: Ints, ratings: Floats) -> None:
        self._processes, self._count = processes, float(processes.sum(len(ratings)))
        self._pattern = Pattern.of(rated.starts, rated.items, len(domain_of), processes.device)
        self._ratings = torch.as_tensor(ratings, device=processes.device)
        self._domains = one_hot(torch.as_tensor(domain_of, device=processes.device).long()).float()
        self._in_domains = self._pattern.times(None, self._domains)
        self._item_counts = processes.all_reduce(self._pattern.transposed[0].lengths.float())[:, None]

    def __call__(self, tables: Tables, rate: float) -> None:
        users, items, width = tables.users, tables.items, tables.items.shape[1] - 1
        features = torch.cat([pad(items[:, :width], (0, 1), value=1.0), self._domains], dim=1)
        counts = torch.cat([self._pattern.lengths[:, None].expand(-1, width + 1), self._in_domains], dim=1)
        priors = pad(tables.user_priors, (0, self._domains.shape[1]))
        pull = _by_column(tables.user_penalties, width, users) * counts * (users - priors)
        users.add_(self._pattern.times(self._errors(tables, features), features) - pull, alpha=rate / self._count)

        push = self._pattern.transposed_times(self._errors(tables, features), pad(users[:, :width], (0, 1), value=1.0))
        pull = _by_column(tables.item_penalties, width, items) * self._item_counts * (items - tables.item_priors)
        items.add_(self._processes.all_reduce(push) - pull, alpha=rate / self._count)

    def _errors(self, tables: Tables, features: Tensor) -> Tensor:
        biases = tables.items[self._pattern.columns, -1]
        return self._ratings - biases - self._pattern.sample(tables.users, features)


def _by_column(penalties: Tensor, width: int, rows: Tensor) -> Tensor:
    return penalties[:, (torch.arange(rows.shape[1], device=rows.device) - width + 1).clamp(0, 2)]
