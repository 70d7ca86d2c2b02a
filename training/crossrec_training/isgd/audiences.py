"""Describes items by who chose them, whatever they thought of them."""

import torch
from torch import Tensor

from crossrec_training.sparse import Pattern
from crossrec_training.team import Team

_ROUNDS = 3


def audience_vectors(by_user: Pattern, by_item: Pattern, team: Team, width: int, seed: int) -> Tensor:
    """(items, at most `width`) unit vectors that are alike for items with alike audiences.

    They span the leading singular vectors of the degree-normalised pattern, found by subspace iteration. Even where
    ratings are too sparse to fit factors, a user's opinion of one item carries over to those with its audience.
    """
    user_counts = by_user.lengths.clamp(min=1).float()[:, None]
    item_scales = team.total(by_item.lengths.float()).clamp(min=1).rsqrt()[:, None]
    width = min(width, by_user.width)
    vectors = torch.randn(by_user.width, width, generator=torch.Generator().manual_seed(seed)).to(team.device)
    if not width:
        return vectors
    for _ in range(_ROUNDS):
        users = by_user.times(None, torch.linalg.qr(vectors).Q.contiguous() * item_scales).div_(user_counts)
        vectors = team.total(by_item.times(None, users)) * item_scales
    return torch.nn.functional.normalize(vectors)
