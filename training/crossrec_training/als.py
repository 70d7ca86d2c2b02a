"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky), on any device and in a team."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from crossrec.arrays import Ints
from crossrec.scoring.als import Als
from crossrec.scoring.histories import Histories
from crossrec_training.likes import Likes
from crossrec_training.sparse import Pattern
from crossrec_training.team import ALONE, Team

_ROUNDS = 2  # of conjugate gradients, in each half of an iteration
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


def fit_als(histories: Histories, team: Team, starts: Ints, settings: AlsSettings, seed: int) -> Als:
    likes = Likes.of(histories, team, starts)
    by_user, by_item = likes.damping(settings.user_damping, settings.item_damping)
    by_item *= max(settings.balance / likes.density, 1)
    confidence = likes.scaled(by_user, by_item)
    confidence.data += 1
    penalty = settings.shrinkage * likes.noise_level(confidence)
    user_count, item_count = confidence.shape
    width = min(settings.width, likes.users, item_count)
    user_blocks, item_blocks = _blocks(confidence, team.device), _blocks(confidence.T.tocsr(), team.device)

    users = torch.zeros(user_count, width, device=team.device)
    items = torch.rand(item_count, width, generator=torch.Generator().manual_seed(seed)).mul_(0.01).to(team.device)
    for _ in range(settings.iterations):
        # A user's likes are all in one process, and an item's are spread over them.
        energies = _turn(items.T @ items, users, items)
        for block in user_blocks:
            _improve(users[block.rows], block, items, energies + penalty, ALONE)
        energies = _turn(team.total(users.T @ users), users, items)
        for block in item_blocks:
            _improve(items[block.rows], block, users, energies + penalty, team)
    del users
    energies = _turn(items.T @ items, items)
    # The penalty wipes out weak directions, and there is no use in storing and scanning those.
    kept = energies >= 1e-3 * energies.max()
    table = items[:, kept].div_((energies[kept] + penalty).sqrt())
    return Als(starts, table.cpu().numpy(), by_item, settings.user_damping)


def _blocks(confidence: csr_matrix, device: torch.device) -> list[_Block]:
    blocks, size = [], _ROWS_AT_ONCE[device.type]
    for first in range(0, confidence.shape[0], size):
        starts = confidence.indptr[first : first + size + 1]
        entries = slice(starts[0], starts[-1])
        pattern = Pattern.of(starts - starts[0], confidence.indices[entries], confidence.shape[1], device)
        values = torch.as_tensor(confidence.data[entries], device=device)
        blocks.append(_Block(slice(first, first + size), pattern, values))
    return blocks


def _turn(gram: Tensor, *tables: Tensor) -> Tensor:
    """Rotates the tables, which changes no score, so that a Gram matrix becomes diagonal. Returns that diagonal."""
    energies: Tensor
    energies, axes = (part.float() for part in torch.linalg.eigh(gram.double()))
    for table in tables:
        for rows in table.split(_ROWS_AT_ONCE[table.device.type]):
            rows.copy_(rows @ axes)
    return energies


def _improve(rows: Tensor, block: _Block, others: Tensor, diagonal: Tensor, team: Team) -> None:
    """Moves each row x toward the solution of (D + Σ (c − 1) y yᵀ) x = Σ c y, over its likes y with confidence c.

    The diagonal D is YᵀY + λI, and also preconditions the conjugate gradients.
    """
    pattern, extra = block.pattern, block.confidence - 1
    residual = team.total(pattern.times(block.confidence - extra * pattern.sample(rows, others), others))
    residual.addcmul_(rows, diagonal, value=-1)
    direction, previous = torch.zeros_like(rows), rows.new_ones(1)
    for _ in range(_ROUNDS):
        steepest = residual / diagonal
        progress = (steepest * residual).sum(1, keepdim=True) + 1e-20
        direction = steepest.addcmul_(direction, progress / previous)
        image = team.total(pattern.times(extra * pattern.sample(direction, others), others))
        image.addcmul_(direction, diagonal)
        step, previous = progress / ((direction * image).sum(1, keepdim=True) + 1e-20), progress
        rows.addcmul_(direction, step)
        residual.addcmul_(image, step, value=-1)
