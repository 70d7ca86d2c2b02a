"""Trains a re-ranker on replayed requests, by a softmax over each one's candidates."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from crossrec.arrays import Flags, Floats, Ints
from crossrec.models.reranker import Reranker, standardize

_HIDDEN, _SECOND_HIDDEN = 32, 16
_BATCH, _FEWEST_BATCHES = 64, 25  # requests in a step; steps in an epoch
_EPOCHS, _LINEAR_EPOCHS = 10, 2
_RATE, _WEIGHT_DECAY = 0.01, 0.4
_NORMALIZING = 0.02  # how strongly a request's scores are held to being log-probabilities
# The loss is 1 - chance^this, and not -log(chance): a target beyond hope pulls less than one near the top.
_FOCUS = 0.2
_SCALING_SAMPLE = 1_500  # requests


class Examples(NamedTuple):
    signals: Floats  # (requests, signals, candidates) in half precision, since they can take a gigabyte
    stands_for: Floats  # (requests, candidates) the log of how many items each stands for; -inf for padding
    targets: Floats  # (requests, candidates) how much each counts as a target
    held_out: Flags  # (requests,) those that only decide when to stop

    def take(self, requests: Ints) -> "Examples":
        return Examples._make(each[requests] for each in self)

    def joined(self, other: "Examples") -> "Examples":
        """Both sets as one, with the narrower one's rows padded."""
        count, width = len(self.targets), max(self.targets.shape[1], other.targets.shape[1])

        def join(first: Floats, second: Floats, filling: float) -> Floats:
            joined = np.full((count + len(second), *first.shape[1:-1], width), filling, first.dtype)
            joined[:count, ..., : first.shape[-1]], joined[count:, ..., : second.shape[-1]] = first, second
            return joined

        return Examples(
            join(self.signals, other.signals, 0),
            join(self.stands_for, other.stands_for, -np.inf),
            join(self.targets, other.targets, 0),
            np.append(self.held_out, other.held_out),
        )


def fit_reranker(examples: Examples, groups: Flags, knows_repeats: bool, seed: int) -> Reranker:
    """Starts as a linear model, and keeps the epoch that is best on the held-out requests. It runs on the CPU."""
    scaling = _find_scaling(examples)
    inputs = torch.empty(examples.signals.shape, dtype=torch.float16).view(len(examples.signals), -1, scaling.shape[1])
    for first in range(0, len(inputs), _BATCH):
        part = slice(first, first + _BATCH)
        inputs[part] = torch.from_numpy(standardize(examples.signals[part].astype(np.float32), scaling)).transpose(1, 2)
    stands_for, targets = torch.from_numpy(examples.stands_for), torch.from_numpy(examples.targets)
    generator = torch.Generator().manual_seed(seed)  # its own, since several fits run at once
    network = _Network(inputs.shape[2], generator)

    def loss(requests: Tensor, linear_only: bool) -> Tensor:
        scores, wanted = network(inputs.index_select(0, requests).float(), linear_only), targets[requests]
        partition = (scores + stands_for[requests]).logsumexp(1)
        misses = (1 - (_FOCUS * (scores - partition[:, None]).clamp(max=0)).exp()) * (2 / _FOCUS)
        total: Tensor = (misses * wanted).sum() + _NORMALIZING * partition.square() @ wanted.sum(1)
        return total / wanted.sum()

    usable, held_out = examples.targets.any(axis=1), examples.held_out
    for_fitting, for_stopping = (torch.from_numpy((usable & each).nonzero()[0]) for each in (~held_out, held_out))
    batches = max(len(for_fitting) // _BATCH, _FEWEST_BATCHES)
    groups_of_weights: list[dict[str, Any]] = [
        {"params": network.linear.parameters(), "lr": 3 * _RATE, "weight_decay": 0},
        {"params": network.layers.parameters()},
    ]
    optimizer = torch.optim.AdamW(groups_of_weights, _RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.02, _EPOCHS * batches)
    best, least = network, np.inf
    for epoch in range(_EPOCHS):
        for requests in for_fitting[torch.randperm(len(for_fitting), generator=generator)].tensor_split(batches):
            optimizer.zero_grad()
            loss(requests, epoch < _LINEAR_EPOCHS).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            if (found := float(loss(for_stopping, False))) < least:
                best, least = deepcopy(network), found
    return Reranker(groups, knows_repeats, scaling, *best.arrays())


def _find_scaling(examples: Examples) -> Floats:
    some = slice(None, None, len(examples.signals) // _SCALING_SAMPLE + 1)
    values = examples.signals[some].transpose(1, 0, 2)[:, np.isfinite(examples.stands_for[some])].astype(np.float32)
    scales = np.array([np.median(np.abs(row[row != 0])) if row.any() else 1 for row in values])
    ones = np.ones_like(scales)
    compressed = standardize(
        values[None], np.array([scales, -np.inf * ones, np.inf * ones, 0 * ones, ones], np.float32)
    )[0]
    spreads = compressed.std(axis=1)
    return np.array(
        [scales, compressed.min(axis=1), compressed.max(axis=1), compressed.mean(axis=1), np.maximum(spreads, 0.1)],
        np.float32,
    )


class _Network(nn.Module):
    """`crossrec.models.reranker` is its twin for serving."""

    def __init__(self, signals: int, generator: torch.Generator) -> None:
        super().__init__()
        self.linear = nn.Linear(signals, 1)
        self._parts = (
            nn.Linear(signals, _HIDDEN),
            nn.Linear(_HIDDEN, _SECOND_HIDDEN),
            nn.Linear(_SECOND_HIDDEN, 1, bias=False),
        )
        self.layers = nn.Sequential(
            self._parts[0], nn.ReLU(inplace=True), self._parts[1], nn.ReLU(inplace=True), self._parts[2]
        )
        for layer in (self.linear, *self._parts):
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -(layer.in_features**-0.5), layer.in_features**-0.5, generator)
        for weight in (self.linear.weight, self._parts[2].weight):
            nn.init.zeros_(weight)
        nn.init.constant_(self.linear.bias, -7)

    def forward(self, rows: Tensor, linear_only: bool) -> Tensor:
        """(requests, candidates) for `rows` (requests, candidates, signals)."""
        scores: Tensor = self.linear(rows) if linear_only else self.linear(rows) + self.layers(rows)
        return scores[..., 0]

    @torch.no_grad()
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        linear, first, second = (
            torch.cat([each.weight, each.bias[:, None]], dim=1).numpy() for each in (self.linear, *self._parts[:2])
        )
        return linear[0], first, second, self._parts[2].weight[0].numpy()
