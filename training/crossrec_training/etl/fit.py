"""Trains ETL an epoch at a time. Progress, early stopping and cancelling belong to the caller's loop."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from crossrec.scoring.etl import Etl
from crossrec_training.etl import losses
from crossrec_training.etl.losses import Reconstruction
from crossrec_training.etl.network import Autoencoder, carried_codes, export, make_discriminator
from crossrec_training.etl.settings import EtlSettings
from crossrec_training.likes import Likes, noise_level
from crossrec_training.sparse import Pattern

_FEWEST_BATCHES, _MOST_BATCHES = 5, 20  # in an epoch, unless there are very many users
_FEWEST_LIKES_IN_A_BATCH, _MOST_USERS_IN_A_BATCH = 5_000, 65_536


class DomainLikes(NamedTuple):
    pattern: Pattern
    weights: Tensor  # as inputs
    loss_weights: Tensor  # τ

    @classmethod
    def of(cls, weights: csr_matrix, loss_weights: csr_matrix, device: torch.device) -> "DomainLikes":
        return cls(
            Pattern.of(weights, device), *(torch.as_tensor(m.data, device=device) for m in (weights, loss_weights))
        )

    def take(self, users: Tensor) -> "DomainLikes":
        pattern, entries = self.pattern.take(users)
        return DomainLikes(pattern, self.weights[entries], self.loss_weights[entries])


class EtlTrainer:
    def __init__(self, likes: Likes, settings: EtlSettings, seed: int, device: torch.device) -> None:
        torch.manual_seed(seed)
        self._settings, self._starts, self._device = settings, likes.starts, device
        self._users, items = likes.matrix.shape
        by_size = min(likes.matrix.nnz / max(items, _FEWEST_LIKES_IN_A_BATCH), _MOST_BATCHES)
        default = min(self._users / max(by_size, _FEWEST_BATCHES), _MOST_USERS_IN_A_BATCH)
        self._batches = min(round(max(self._users / (settings.batch_size or default), 1)), self._users)

        self._like_weight = max(settings.balance / likes.density, 2)
        by_user, by_item = likes.damping(settings.user_damping, settings.item_damping)
        loss_weights = likes.scaled(by_user, self._like_weight * by_item)
        input_scales = likes.damping(0, settings.input_damping)[1]
        spans = [slice(*bounds) for bounds in pairwise(likes.starts - likes.starts[0])]
        self.likes = [DomainLikes.of(likes.matrix[:, span], loss_weights[:, span], device) for span in spans]
        self.domains = [Autoencoder(input_scales[span], settings).to(device) for span in spans]
        self._discriminators = [make_discriminator(settings.width).to(device) for _ in spans]

        table_decay = settings.weight_decay
        if settings.loss == "squared":
            # Near zero, the loss rewards the tables by the product of the input matrix and the matrix of τ.
            product = likes.scaled(
                np.sqrt(by_user * likes.per_user**-settings.pooling),
                np.sqrt(self._like_weight * by_item * input_scales),
            )
            table_decay += 2 * settings.shrinkage * noise_level(product) ** 2 / self._users
        self._optimizer = self._make_optimizer(table_decay)
        critics = [parameter for critic in self._discriminators for parameter in critic.parameters()]
        self._critic_optimizer = torch.optim.SGD(critics, lr=1e-3)

    def epochs(self) -> Iterator[int]:
        """Yields the number of finished epochs after each."""
        settings, rates = self._settings, [group["lr"] for group in self._optimizer.param_groups]
        for epoch in range(settings.stop_after or settings.epochs):
            batches = torch.randperm(self._users, device=self._device).tensor_split(self._batches)
            for n, users in enumerate(batches):
                left = 1 - (epoch + n / len(batches)) / settings.epochs
                for group, rate in zip(self._optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * min(2 * left, 1) if settings.anneal else rate
                self._step([likes.take(users) for likes in self.likes], train_critics=n % 3 == 0)
            yield epoch + 1

    def export(self) -> Etl:
        return export(self.domains, self._starts)

    def _make_optimizer(self, table_decay: float) -> torch.optim.Optimizer:
        settings = self._settings
        rate = settings.learning_rate * (
            1 if settings.batch_size else math.sqrt(_FEWEST_BATCHES / max(self._batches, _FEWEST_BATCHES))
        )
        tables = list(dict.fromkeys(table for d in self.domains for table in (d.inputs, d.table)))
        layers = [layer for d in self.domains for layer in (d.encoder.weight, d.map, d.decoder.weight)]
        biases = [bias for d in self.domains for bias in (d.input_bias, d.encoder.bias, d.decoder.bias)]
        groups = [
            {"params": tables, "lr": rate, "weight_decay": table_decay},
            {"params": layers, "lr": rate * settings.layer_rate},
            {"params": biases, "lr": rate},
        ]
        return torch.optim.Adam(groups, weight_decay=settings.weight_decay, betas=(0.9, 0.99), fused=True)

    def _step(self, batch: list[DomainLikes], *, train_critics: bool) -> None:
        settings = self._settings
        kept = [torch.rand_like(likes.weights) >= settings.dropout for likes in batch]
        codes = [
            domain.encode(likes.pattern, likes.weights, mask / (1 - settings.dropout))
            for domain, likes, mask in zip(self.domains, batch, kept, strict=True)
        ]
        present = [(likes.pattern.lengths > 0).float()[:, None] for likes in batch]
        loss = self._reconstruction_loss(batch, kept, codes, present)
        observed = [code[mask[:, 0] > 0] for code, mask in zip(codes, present, strict=True)]
        for domain, critic, code in zip(self.domains, self._discriminators, observed, strict=True):
            if len(self.domains) > 1:
                loss = loss + settings.orthogonality_weight * losses.orthogonality_loss(code, domain.map)
            if settings.prior_weight:
                loss = loss + settings.prior_weight * losses.adversarial_loss(critic(code), from_prior=True)
        _descend(self._optimizer, loss / len(present[0]))
        if train_critics and settings.prior_weight:
            mistakes = [
                losses.adversarial_loss(critic(code.detach()), from_prior=False)
                + losses.adversarial_loss(critic(torch.randn_like(code)), from_prior=True)
                for critic, code in zip(self._discriminators, observed, strict=True)
            ]
            _descend(self._critic_optimizer, torch.stack(mistakes).sum() / len(present[0]))

    def _reconstruction_loss(
        self, batch: list[DomainLikes], kept: list[Tensor], codes: list[Tensor], present: list[Tensor]
    ) -> Tensor:
        """The first four terms of eq. 7."""
        settings, terms = self._settings, []
        crosses = len(self.domains) > 1 and settings.cross_weight > 0
        carried = carried_codes(self.domains, codes, present) if crosses else []
        shared = torch.stack(present).sum(0)[:, 0] > 1
        for n, (domain, likes) in enumerate(zip(self.domains, batch, strict=True)):
            here = present[n][:, 0]
            shares = torch.where(kept[n], settings.kept_weight, 1.0)
            attempts = [Reconstruction(domain.decode(codes[n]), here, likes.loss_weights, shares)]
            if crosses:
                weights = settings.cross_weight * here * shared
                attempts.append(Reconstruction(domain.decode(carried[n]), weights, likes.loss_weights, 1.0))
            if settings.loss == "squared":
                terms.append(losses.squared_loss(domain.table, likes.pattern, attempts))
                penalty = settings.state_penalty * self._like_weight
                terms += [penalty * attempt.states.square().sum(1) @ attempt.user_weights for attempt in attempts]
            else:
                terms.append(losses.cross_entropy_loss(domain.table, likes.pattern, attempts))
        return torch.stack(terms).sum()


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
