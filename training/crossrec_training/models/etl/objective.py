"""Puts ETL's objective (eq. 10) together for one batch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crossrec_training.models.etl import losses
from crossrec_training.models.etl.batches import Batch
from crossrec_training.models.etl.losses import Reconstruction
from crossrec_training.models.etl.network import Autoencoder, carried_codes
from crossrec_training.models.etl.settings import EtlSettings, Prior


class Objective:
    def __init__(
        self,
        domains: Sequence[Autoencoder],
        critics: Sequence[nn.Module],
        batches: Sequence[Batch],
        settings: EtlSettings,
    ) -> None:
        self._domains, self._critics, self._batches, self._settings = domains, critics, batches, settings
        self._kept = [torch.rand_like(batch.weights) >= settings.dropout for batch in batches]
        self._present = [batch.present for batch in batches]
        self._codes = [
            domain.encode(batch.pattern, batch.weights, kept / (1 - settings.dropout))
            for domain, batch, kept in zip(domains, batches, self._kept, strict=True)
        ]

    def of_autoencoders(self, state_penalty: float) -> Tensor:
        settings, terms = self._settings, self._reconstruction_terms(state_penalty)
        for n, (code, present) in enumerate(zip(self._codes, self._present, strict=True)):
            if (returned := self._there_and_back(n)) is not None:
                terms.append(settings.orthogonality_weight * losses.equivalence_loss(code, returned, present))
            if settings.prior_weight:
                fooling = losses.adversarial_loss(self._critics[n](code), present, from_prior=True)
                terms.append(settings.prior_weight * fooling)
        return torch.stack(terms).sum()

    def of_discriminators(self) -> Tensor:
        """Eq. 9."""
        mistakes = [
            losses.adversarial_loss(critic(code.detach()), present, from_prior=False)
            + losses.adversarial_loss(critic(draw(self._settings.prior, code)), present, from_prior=True)
            for critic, code, present in zip(self._critics, self._codes, self._present, strict=True)
        ]
        return torch.stack(mistakes).sum()

    def _reconstruction_terms(self, state_penalty: float) -> list[Tensor]:
        """The first four terms of eq. 7."""
        settings, terms = self._settings, []
        crosses = len(self._domains) > 1 and settings.carries
        carried = carried_codes(self._domains, self._codes, self._present) if crosses else []
        shared = settings.cross_weight * (torch.stack(self._present).sum(0)[:, 0] > 1)
        for n, (domain, batch) in enumerate(zip(self._domains, self._batches, strict=True)):
            here = batch.present[:, 0]
            shares = torch.where(self._kept[n], settings.kept_weight, 1.0) * batch.real
            attempts = [Reconstruction(domain.decode(self._codes[n]), here, shares)]
            if crosses:
                attempts.append(Reconstruction(domain.decode(carried[n]), here * shared, batch.real))
            match settings.loss:
                case "squared":
                    terms.append(losses.squared_loss(domain.table, batch.pattern, batch.targets, attempts))
                    terms += [state_penalty * each.states.square().sum(1) @ each.user_weights for each in attempts]
                case "cross_entropy":
                    terms.append(losses.cross_entropy_loss(domain.table, batch.pattern, batch.real, attempts))
                case "ratings":
                    terms.append(losses.rating_loss(domain.table, batch.pattern, batch.targets, attempts))
        return terms

    def _there_and_back(self, n: int) -> Tensor | None:
        """Domain n's codes after the round trip that its transformation is meant to survive, if there is one."""
        settings, code, domain = self._settings, self._codes[n], self._domains[n]
        if (
            len(self._domains) == 1
            or not settings.orthogonality_weight
            or settings.transform in ("linear", "nonlinear")
        ):
            return None
        if settings.transform == "orthogonal":
            return code @ (domain.map.T @ domain.map)
        other = self._domains[n - 1]
        return domain.inward(other.outward(other.inward(domain.outward(code))))


def draw(prior: Prior, like: Tensor) -> Tensor:
    """Samples from a prior of table 8. The mixture has the two peaks that the paper asks for, at 0 and 3."""
    match prior:
        case "gaussian":
            return torch.randn_like(like)
        case "uniform":
            return torch.rand_like(like)
        case "laplace":
            return torch.empty_like(like).exponential_() - torch.empty_like(like).exponential_()
        case "mixture":
            return torch.randn_like(like) + 3 * (torch.rand_like(like) < 0.5)
