"""ETL's training data, which stays on the device and is cut into batches there."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossrec.arrays import Floats
from crossrec_training.models.likes import Likes
from crossrec_training.models.sparse import AnyPattern, Pattern


class Batch(NamedTuple):
    """Some users' rows in one domain."""

    pattern: AnyPattern
    weights: Tensor  # the inputs
    targets: Tensor  # what the loss wants to know of each entry
    real: Tensor  # 1 for each entry, and 0 for padding
    present: Tensor  # (users, 1) 1 for those who have likes here


class DomainRows:
    """Every user's row in one domain, and then an empty one that fills batches up."""

    def __init__(self, likes: Likes, targets: Floats, first: int, stop: int) -> None:
        matrix, device = likes.matrix, likes.processes.device
        entries = ((matrix.indices >= first) & (matrix.indices < stop)).nonzero()[0]
        starts = np.append(entries.searchsorted(matrix.indptr), len(entries))
        # One entry more, in no row, so that padding has something to point at even where nobody likes anything.
        columns, weights, targets = (
            np.pad(each[entries], (0, 1)) for each in (matrix.indices - first, matrix.data, targets)
        )
        self.pattern = Pattern.of(starts, columns, stop - first, device)
        self._weights, self._targets = (torch.as_tensor(each, device=device) for each in (weights, targets))
        liked = np.diff((weights > 0).nonzero()[0].searchsorted(starts)) > 0
        self._present = torch.as_tensor(liked[:, None], dtype=torch.float32, device=device)

    def take(self, users: Tensor, room: int = 0) -> Batch:
        """With `room`, the batch is padded to that many entries."""
        if room:
            padded, entries, real = self.pattern.take_padded(users, room)
            return Batch(
                padded, self._weights[entries] * real, self._targets[entries], real.float(), self._present[users]
            )
        pattern, entries = self.pattern.take(users)
        weights = self._weights[entries]
        return Batch(pattern, weights, self._targets[entries], torch.ones_like(weights), self._present[users])


def rows_by_domain(likes: Likes, targets: Floats) -> list[DomainRows]:
    return [DomainRows(likes, targets, *bounds) for bounds in pairwise((likes.starts - likes.starts[0]).tolist())]


def deal(users: int, batches: int, device: torch.device) -> Tensor:
    """(batches, size) users in random order. The number `users` itself fills the gaps."""
    order = torch.randperm(users, device=device)
    size = max(-(-users // batches), 1)
    return torch.nn.functional.pad(order, (0, batches * size - users), value=users).view(size, batches).T
