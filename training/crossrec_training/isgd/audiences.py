"""Describes items by who chose them, whatever they thought of them."""

import torch
from torch import Tensor

from crossrec_training.sparse import Pattern

_ROUNDS = 3


def audience_vectors(by_user: Pattern, by_item: Pattern, width: int, seed: int) -> Tensor:
    """(items, at most `width`) unit vectors that are alike for items with alike audiences.

    They span the leading singular vectors of the degree-normalised pattern, found by subspace iteration. Even where
    ratings are too sparse to fit factors, a user's opinion of one item carries over to those with its audience.
    """
    user_scales, item_scales = (each.lengths.clamp(min=1).float()[:, None] for each in (by_user, by_item))
    width = min(width, by_user.width)
    vectors = torch.randn(by_user.width, width, generator=torch.Generator().manual_seed(seed)).to(user_scales.device)
    if not width:
        return vectors
    for _ in range(_ROUNDS):
        users = by_user.times(None, torch.linalg.qr(vectors).Q.contiguous() * item_scales**-0.5).div_(user_scales)
        vectors = by_item.times(None, users) * item_scales**-0.5
    return torch.nn.functional.normalize(vectors)
