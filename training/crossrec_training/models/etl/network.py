"""ETL's layers. `crossrec.models.etl` is their twin for serving."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from crossrec.arrays import Floats, Ints
from crossrec.models.etl import Etl
from crossrec_training.models.base import WarmStart
from crossrec_training.models.etl.settings import EtlSettings
from crossrec_training.models.sparse import AnyPattern, sparse_product


class Autoencoder(nn.Module):
    """One domain's encoder and decoder, and its maps to and from the space that all domains share.

    A code goes from domain a to domain b by `b.inward(a.outward(code))`. With two domains, that is the paper's W, or
    one of the transformations in its table 7.
    """

    input_scales: Tensor

    def __init__(self, input_scales: Floats, settings: EtlSettings) -> None:
        super().__init__()
        items, width = len(input_scales), settings.width
        self.compact, self.pooling = settings.compact, settings.pooling
        self.register_buffer("input_scales", torch.as_tensor(input_scales))
        self.inputs = nn.Parameter(torch.empty(items, width))
        self.input_bias = nn.Parameter(torch.zeros(width))
        self.encoder, self.decoder = nn.Linear(width, width), nn.Linear(width, width)
        self.map = nn.Parameter(torch.eye(width))
        self.map_back = self.map if settings.transform == "orthogonal" else nn.Parameter(torch.eye(width))
        self.rectified = settings.transform.startswith("nonlinear")
        nn.init.zeros_(self.encoder.bias)
        nn.init.zeros_(self.decoder.bias)
        if self.compact:
            self.table = self.inputs
            nn.init.normal_(self.inputs, std=0.01)
            nn.init.zeros_(self.encoder.weight)
            nn.init.eye_(self.decoder.weight)
        else:
            self.table = nn.Parameter(torch.zeros(items, width + 1))
            for weight in (self.inputs, self.table[:, :width], *self.layers):
                nn.init.xavier_uniform_(weight)

    @property
    def layers(self) -> list[Tensor]:
        """The width × width weights, each once."""
        return list(dict.fromkeys([self.encoder.weight, self.map, self.map_back, self.decoder.weight]))

    @property
    def stored_layers(self) -> list[Tensor]:
        return [self.encoder.weight, self.map, self.map_back.T, self.decoder.weight]

    @property
    def biases(self) -> list[Tensor]:
        return [self.input_bias, self.encoder.bias, self.decoder.bias]

    def encode(self, pattern: AnyPattern, weights: Tensor, dropout_mask: Tensor | float = 1.0) -> Tensor:
        """(users, width) codes z, from the weights of their likes in this domain."""
        totals = weights.new_zeros(len(pattern.lengths)).index_add_(0, pattern.rows, weights).clamp_(min=1e-9)
        scales = (totals**-self.pooling)[pattern.rows] * self.input_scales[pattern.columns]
        hidden = sparse_product(pattern, weights * scales * dropout_mask, self.inputs) + self.input_bias
        code: Tensor = self.encoder(hidden.relu())
        return code + hidden if self.compact else code

    def decode(self, codes: Tensor) -> Tensor:
        """The states h whose products with `table` are the scores."""
        state: Tensor = self.decoder(codes)
        return state if self.compact else nn.functional.pad(state.relu(), (0, 1), value=1.0)

    def outward(self, codes: Tensor) -> Tensor:
        common = codes @ self.map.T
        return common.relu() if self.rectified else common

    def inward(self, common: Tensor) -> Tensor:
        return common @ self.map_back


def carried_codes(domains: Sequence[Autoencoder], codes: Sequence[Tensor], present: Sequence[Tensor]) -> list[Tensor]:
    """For each domain, the mean of each user's codes in their other domains, mapped into it.

    `present` (users, 1) is 1 where a user has likes in a domain. The cost is linear in the number of domains.
    """
    common = [domain.outward(code) * mask for domain, code, mask in zip(domains, codes, present, strict=True)]
    total, count = torch.stack(common).sum(0), torch.stack(list(present)).sum(0)
    return [
        domain.inward((total - own) / (count - mask).clamp(min=1))
        for domain, own, mask in zip(domains, common, present, strict=True)
    ]


def make_discriminator(width: int) -> nn.Module:
    """Tells a domain's codes from samples of the prior (eq. 9)."""
    return nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1))


def export(domains: Sequence[Autoencoder], starts: Ints) -> Etl:
    def joined(parts: list[Tensor]) -> Floats:
        array: Floats = np.ascontiguousarray(torch.cat(parts).detach().cpu().numpy())
        return array

    compact, inputs = domains[0].compact, joined([domain.inputs for domain in domains])
    return Etl(
        starts=starts,
        inputs=inputs,
        input_scales=joined([domain.input_scales for domain in domains]),
        pooling=domains[0].pooling,
        table=inputs if compact else joined([domain.table for domain in domains]),
        layers=joined([torch.stack(d.stored_layers)[None] for d in domains]),
        biases=joined([torch.stack(d.biases)[None] for d in domains]),
        compact=compact,
        rectified=domains[0].rectified,
    )


@torch.no_grad()
def load(domains: Sequence[Autoencoder], starts: Ints, warm: WarmStart) -> None:
    """Takes the weights that `export` gave an earlier model."""
    model: Etl = warm.model
    for domain, first, layers, biases in zip(domains, starts.tolist(), model.layers, model.biases, strict=False):
        warm.copy_rows(domain.inputs, model.inputs, first)
        if not domain.compact:
            warm.copy_rows(domain.table, model.table, first)
        for weight, stored in zip(domain.stored_layers + domain.biases, [*layers, *biases], strict=True):
            weight.copy_(weight.new_tensor(stored))
