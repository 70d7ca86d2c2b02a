"""Describes items by who chose them, whatever they thought of them."""

import torch
from torch import Tensor

from crossrec_training.models.sparse import Pattern
from crossrec_training.runtime.processes import Processes

_ROUNDS = 3


def audience_vectors(by_user: Pattern, by_item: Pattern, processes: Processes, width: int, seed: int) -> Tensor:
    """(items, at most `width`) unit vectors that are alike for items with alike audiences.

    They span the leading singular vectors of the degree-normalised pattern, found by subspace iteration. Even where
    ratings are too sparse to fit factors, a user's opinion of one item carries over to those with its audience.
    """
    user_counts = by_user.lengths.clamp(min=1).float()[:, None]
    item_scales = processes.all_reduce(by_item.lengths.float()).clamp(min=1).rsqrt()[:, None]
    width = min(width, by_user.width)
    vectors = torch.randn(by_user.width, width, generator=torch.Generator().manual_seed(seed)).to(processes.device)
    if not width:
        return vectors
    for _ in range(_ROUNDS):
        users = by_user.times(None, torch.linalg.qr(vectors).Q.contiguous() * item_scales).div_(user_counts)
        vectors = processes.all_reduce(by_item.times(None, users)) * item_scales
    return torch.nn.functional.normalize(vectors)
