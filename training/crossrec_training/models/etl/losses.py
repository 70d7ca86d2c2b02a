"""The terms of ETL's objective (eq. 7 and 9), each summed over a batch's users."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from crossrec_training.models.sparse import AnyPattern


class Reconstruction(NamedTuple):
    """One attempt at a batch's likes in a domain: from the users' own codes, or from their carried ones."""

    states: Tensor  # (users, width)
    user_weights: Tensor  # (users,) 0 for a user who is unobserved here, which is not the same as a row of zeros
    like_shares: Tensor  # (likes,) how far each like's cell counts as a like, and not as one more empty cell


def squared_loss(table: Tensor, likes: AnyPattern, like_weights: Tensor, attempts: Sequence[Reconstruction]) -> Tensor:
    """The weighted squared error over the whole catalog, with no users × items array.

    With scores s = E h, the error of all cells against 0 is hᵀ(EᵀE)h, and a like of weight τ adds τ(1 − s)² − s².
    """
    weighted = [attempt.states * attempt.user_weights[:, None] for attempt in attempts]
    states = [attempt.states for attempt in attempts]
    moments = torch.cat(weighted).T @ torch.cat(states)
    gram, *scores = _GramAndScores.apply(table, likes, *states)  # type: ignore[no-untyped-call]
    loss: Tensor = (gram * moments).sum()
    for attempt, score in zip(attempts, scores, strict=True):
        errors = like_weights * (1 - score) ** 2 - score**2
        loss = loss + (errors * attempt.like_shares * attempt.user_weights[likes.rows]).sum()
    return loss


def cross_entropy_loss(table: Tensor, likes: AnyPattern, ones: Tensor, attempts: Sequence[Reconstruction]) -> Tensor:
    """The paper's loss for implicit data. It needs a score for every cell of the batch."""
    liked = table.new_zeros(len(likes.lengths), len(table))
    liked.view(-1).index_add_(0, likes.rows.long() * len(table) + likes.columns, ones)
    errors = (
        binary_cross_entropy_with_logits(attempt.states @ table.T, liked, reduction="none").sum(1)
        @ attempt.user_weights
        for attempt in attempts
    )
    return torch.stack(list(errors)).sum()


def rating_loss(table: Tensor, cells: AnyPattern, ratings: Tensor, attempts: Sequence[Reconstruction]) -> Tensor:
    """The paper's loss for explicit data: the squared error on the observed ratings. NaN stands for no rating."""
    rows, rated = table.index_select(0, cells.columns), ~ratings.isnan()
    errors = (
        ((attempt.states.index_select(0, cells.rows) * rows).sum(1) - ratings.nan_to_num()).square()
        @ (rated * attempt.like_shares * attempt.user_weights[cells.rows])
        for attempt in attempts
    )
    return torch.stack(list(errors)).sum()


def equivalence_loss(codes: Tensor, returned: Tensor, present: Tensor) -> Tensor:
    """‖z − z′‖₁, where z′ has been mapped there and back."""
    return ((codes - returned).abs() * present).sum()


def adversarial_loss(logits: Tensor, present: Tensor, *, from_prior: bool) -> Tensor:
    """−log of the discriminator's belief that the codes come from the prior, or that they do not."""
    return (softplus(-logits if from_prior else logits) * present).sum()


class _GramAndScores(torch.autograd.Function):
    """EᵀE, and the scores at the likes. Autograd would build and add an items × width gradient for each use of E."""

    @staticmethod
    def forward(context: Any, table: Tensor, likes: AnyPattern, *states: Tensor) -> tuple[Tensor, ...]:
        context.likes = likes
        context.save_for_backward(table, *states)
        return table.T @ table, *(likes.sample(state.detach(), table.detach()) for state in states)

    @staticmethod
    def backward(context: Any, of_gram: Tensor, *of_scores: Tensor) -> tuple[Tensor | None, ...]:
        table, *states = (tensor.detach() for tensor in context.saved_tensors)
        likes: AnyPattern = context.likes
        of_table = likes.transposed_times(of_scores[0], states[0]).addmm_(table, of_gram + of_gram.T)
        for gradient, state in zip(of_scores[1:], states[1:], strict=True):
            of_table += likes.transposed_times(gradient, state)
        return of_table, None, *(likes.times(gradient.contiguous(), table) for gradient in of_scores)
