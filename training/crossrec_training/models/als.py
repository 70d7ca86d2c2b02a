"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky), on any device and in several processes."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from crossrec.arrays import Ints
from crossrec.data.interactions import Interactions
from crossrec.models.als import Als
from crossrec.models.blend import UserGroup
from crossrec_training.models.base import Axis, FitInput, ModelSpec, SearchSpace, WarmStart, in_one_go
from crossrec_training.models.likes import Likes
from crossrec_training.models.sparse import Pattern
from crossrec_training.runtime.processes import ONE_PROCESS, Processes

_ROUNDS = 2  # of conjugate gradients, in each half of an iteration
_WARM_ROUNDS = 4  # for the users at a warm start, since no earlier model has them
_ROWS_AT_ONCE = {"cpu": 4_096, "cuda": 262_144}


@dataclass(frozen=True)
class AlsSettings:
    width: int = 256
    iterations: int = 8
    balance: float = 0.03  # the likes' total extra confidence, as a share of the number of cells
    shrinkage: float = 0.58  # the penalty, in units of `noise_level`
    user_damping: float = 0.25
    item_damping: float = 0.25


class _Block(NamedTuple):
    rows: slice
    pattern: Pattern
    confidence: Tensor


def fit_als(
    interactions: Interactions,
    processes: Processes,
    starts: Ints,
    settings: AlsSettings,
    seed: int,
    warm: WarmStart | None = None,
) -> Als:
    likes = Likes.of(interactions, processes, starts)
    by_user, by_item = likes.damping(settings.user_damping, settings.item_damping)
    by_item *= max(settings.balance / likes.density, 1)
    confidence = likes.scaled(by_user, by_item)
    confidence.data += 1
    penalty = settings.shrinkage * likes.noise_level(confidence)
    user_count, item_count = confidence.shape
    width = min(settings.width, likes.users, item_count)
    user_blocks, item_blocks = _blocks(confidence, processes.device), _blocks(confidence.T.tocsr(), processes.device)

    if warm:
        items, iterations = _earlier_factors(warm, starts, penalty), warm.passes(settings.iterations)
    else:
        items = torch.rand(item_count, width, generator=torch.Generator().manual_seed(seed)).mul_(0.01)
        iterations = settings.iterations
    users, items = torch.zeros(user_count, items.shape[1], device=processes.device), items.to(processes.device)
    for iteration in range(iterations):
        # A user's likes are all in one process, and an item's are spread over them.
        energies = _diagonalize(items.T @ items, *[users] * (iteration > 0), items)
        rounds = _WARM_ROUNDS if warm and iteration == 0 else _ROUNDS
        for block in user_blocks:
            _improve(users[block.rows], block, items, energies + penalty, ONE_PROCESS, rounds)
        energies = _diagonalize(processes.all_reduce(users.T @ users), users, items)
        for block in item_blocks:
            _improve(items[block.rows], block, users, energies + penalty, processes, _ROUNDS)
    del users
    energies = _diagonalize(items.T @ items, items)
    # The penalty wipes out weak directions, and there is no use in storing and scanning those.
    kept = energies >= 1e-3 * energies.max()
    table = items[:, kept].div_((energies[kept] + penalty).sqrt())
    return Als(starts, table.cpu().numpy(), by_item, settings.user_damping)


def _earlier_factors(warm: WarmStart, starts: Ints, penalty: float) -> Tensor:
    """A stored column is one of the factors over √(its energy + the penalty), which its length lets us undo."""
    stored = warm.model.table
    items = torch.zeros(starts[-1] - starts[0], stored.shape[1])
    warm.copy_rows(items, stored, starts[0])
    squares = torch.from_numpy(np.einsum("ij,ij->j", stored, stored))
    return items.mul_((penalty / (1 - squares).clamp(min=1e-3)).sqrt())


def _blocks(confidence: csr_matrix, device: torch.device) -> list[_Block]:
    blocks, size = [], _ROWS_AT_ONCE[device.type]
    for first in range(0, confidence.shape[0], size):
        starts = confidence.indptr[first : first + size + 1]
        entries = slice(starts[0], starts[-1])
        pattern = Pattern.of(starts - starts[0], confidence.indices[entries], confidence.shape[1], device)
        values = torch.as_tensor(confidence.data[entries], device=device)
        blocks.append(_Block(slice(first, first + size), pattern, values))
    return blocks


def _diagonalize(gram: Tensor, *tables: Tensor) -> Tensor:
    """Rotates the tables, which changes no score, so that a Gram matrix becomes diagonal. Returns that diagonal."""
    energies: Tensor
    energies, axes = (part.float() for part in torch.linalg.eigh(gram.double()))
    for table in tables:
        for rows in table.split(_ROWS_AT_ONCE[table.device.type]):
            rows.copy_(rows @ axes)
    return energies


def _improve(rows: Tensor, block: _Block, others: Tensor, diagonal: Tensor, processes: Processes, rounds: int) -> None:
    """Moves each row x toward the solution of (D + Σ (c − 1) y yᵀ) x = Σ c y, over its likes y with confidence c.

    The diagonal D is YᵀY + λI, and also preconditions the conjugate gradients.
    """
    pattern, extra = block.pattern, block.confidence - 1
    residual = processes.all_reduce(pattern.times(block.confidence - extra * pattern.sample(rows, others), others))
    residual.addcmul_(rows, diagonal, value=-1)
    direction, previous = torch.zeros_like(rows), rows.new_ones(1)
    for _ in range(rounds):
        steepest = residual / diagonal
        progress = (steepest * residual).sum(1, keepdim=True) + 1e-20
        direction = steepest.addcmul_(direction, progress / previous)
        image = processes.all_reduce(pattern.times(extra * pattern.sample(direction, others), others))
        image.addcmul_(direction, diagonal)
        step, previous = progress / ((direction * image).sum(1, keepdim=True) + 1e-20), progress
        rows.addcmul_(direction, step)
        residual.addcmul_(image, step, value=-1)


def _fit(data: FitInput, settings: AlsSettings) -> Als:
    return fit_als(data.histories.interactions, data.processes, data.starts, settings, data.seed, data.warm_start)


_AXES = (Axis("shrinkage", 1.2, 0.05, 1.5), Axis("balance", 2, 0.002, 1), Axis("item_damping", 0.2, -0.1, 0.7))
ALS = ModelSpec(
    Als,
    partial(in_one_go, _fit),
    lambda options, events: SearchSpace(AlsSettings(), _AXES, trials=7),
    cost=0.3,
    starts_warm="on_large_logs",
    untuned_weights={"own_domain": 1, "other_domains": 0.5},
)
# Only broad tastes carry over to a domain that is new to a user, and a narrow model keeps to those.
BROAD_ALS = ModelSpec(
    Als,
    partial(in_one_go, _fit),
    lambda options, events: SearchSpace(AlsSettings(width=32, shrinkage=0.8)),
    cost=0.02,
    starts_warm="on_large_logs",
    groups=(UserGroup.COLD,),
)
