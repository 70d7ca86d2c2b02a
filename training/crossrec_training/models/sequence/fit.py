"""Trains the sequence model by a softmax against negatives that a whole batch shares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from crossrec.arrays import Floats, Ints
from crossrec.models.sequence import Sequence
from crossrec_training.models.base import Epoch, FitInput, ModelSpec, SearchSpace
from crossrec_training.models.sequence.examples import Examples
from crossrec_training.models.sequence.network import Dropout, Network

_SMALLEST_BATCH, _LARGEST_BATCH, _FEWEST_BATCHES = 256, 1_024, 100
_ITEMS_PER_EXAMPLE = 16  # in a batch at most, or updating the item table would cost more than the batch does
_MOST_EXAMPLES = 6_000_000  # in a whole fit
_DENSE = 60  # examples for each item, from which on little dropout is needed
_NORMALIZING = 0.001  # holds the scores near log-probabilities, so that they mean the same for every user
_WARM_RATE = 0.4  # the share of the learning rate with which a warm start goes on
_OLD_PER_NEW = 2  # examples that a warm start goes over again, so that it does not forget them


@dataclass(frozen=True)
class SequenceSettings:
    width: int = 96
    hidden: int = 256
    places: int = 30  # events that it looks back at most
    epochs: int = 5
    negatives: int = 1_024
    learning_rate: float = 0.005
    weight_decay: float = 0.1
    dropout: float = 0.5  # on sparse data; a third of it on dense
    own_dropout: float = 0.2  # of an item's own vector, which leaves its words


def fit_sequence(data: FitInput, settings: SequenceSettings) -> Iterator[Epoch]:
    processes, examples, warm = data.processes, Examples(data, settings.places), data.warm_start
    torch.manual_seed(data.seed)
    network = Network(data, examples.places, settings.width, settings.hidden).to(processes.device)
    if warm:
        network.load(warm.model, warm.items[data.span], warm.words)
    torch.manual_seed(data.seed + processes.rank + 1)  # all processes have the same weights, and each its own draws

    total, items = max(examples.sizes.sum(), 1), len(examples.counts)
    epochs, share, new_share = settings.epochs, min(_MOST_EXAMPLES / (settings.epochs * total), 1), 0.0
    if warm:  # it sees a new example as often as a fit from scratch sees any, and at least once
        new_share, epochs = warm.new_share, max(round(epochs * share), 1)
        share = min((1 + _OLD_PER_NEW) * new_share, _MOST_EXAMPLES / (epochs * total), 1)
    # Each process takes a whole batch if there are enough, since every step costs each of them all the items.
    largest = processes.size * max(_LARGEST_BATCH, items / _ITEMS_PER_EXAMPLE)
    batch_size = max(np.clip(total / _FEWEST_BATCHES, _SMALLEST_BATCH, largest), items / _ITEMS_PER_EXAMPLE)
    batches = np.ceil(share * examples.sizes / batch_size).astype(int)
    objective = _Objective(network, examples, settings, settings.dropout / 3 ** min(total / items / _DENSE, 1) ** 2)
    optimizer = _make_optimizer(network, settings.learning_rate * (_WARM_RATE if warm else 1), settings.weight_decay)
    steps = max(epochs * int(batches.sum()), 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps), 1)
    )
    order, own_draws = np.random.default_rng(data.seed), np.random.default_rng([data.seed, processes.rank])

    for epoch in range(epochs):
        dealt = [
            (part, domain)
            for domain in batches.nonzero()[0].tolist()
            for part in torch.as_tensor(
                _choose(examples.windows[domain], examples.ages[domain], share, new_share, own_draws),
                device=processes.device,
            ).tensor_split(int(batches[domain]))
        ]
        for n in order.permutation(len(dealt)).tolist():
            optimizer.zero_grad()
            (objective(*dealt[n]) / batch_size).backward()
            for parameter in network.parameters():
                if parameter.grad is not None:
                    processes.all_reduce(parameter.grad)
            optimizer.step()
            schedule.step()
        yield Epoch(epoch + 1, epochs, partial(network.export, data.starts))


def _choose(windows: Ints, ages: Floats, share: float, new_share: float, rng: np.random.Generator) -> Ints:
    """A share of the windows in random order, with all those of the latest events among them."""
    priorities = rng.random(len(windows)) + (ages < new_share)
    return rng.permutation(windows[np.argsort(-priorities)[: math.ceil(share * len(windows))]])


def _make_optimizer(network: Network, rate: float, weight_decay: float) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [network.table, network.word_table, network.hidden_layer, network.output_layer]},
        {"params": [network.attention, network.gates, network.contexts], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, rate, (0.9, 0.98), weight_decay=weight_decay, fused=True)


class _Objective:
    """Negatives come from the target's domain, by the root of their counts. The logits are corrected for that."""

    def __init__(self, network: Network, examples: Examples, settings: SequenceSettings, dropout: float) -> None:
        self._network, self._examples, self._settings = network, examples, settings
        self._dropout, chances = Dropout(dropout, network.table.device), np.sqrt(examples.counts) + 1e-3
        for first, stop in examples.bounds:
            chances[first:stop] /= chances[first:stop].sum()
        self._negatives = min(settings.negatives, max(stop - first for first, stop in examples.bounds))
        self._corrections = network.table.new_tensor(np.log(self._negatives * chances))
        self._reaches = torch.as_tensor(chances.cumsum(), device=network.table.device)  # domain d ends at d + 1

    def __call__(self, windows: Tensor, domain: int) -> Tensor:
        """The summed loss of the windows' examples in one domain."""
        batch, negatives = self._examples.take(windows, domain), self._draw_negatives(domain)
        needed, rows = torch.cat([batch.items.flatten(), batch.targets, negatives]).unique(return_inverse=True)
        seen, targets, others = rows.split([batch.items.numel(), len(batch.targets), len(negatives)])
        vectors = self._network.vectors(needed, self._settings.own_dropout)
        queries = self._network.queries(vectors, batch._replace(items=seen.view_as(batch.items)), domain, self._dropout)
        found = (queries * vectors.index_select(0, targets)).sum(1) - self._corrections[batch.targets]
        partition = torch.addmm(-self._corrections[negatives], queries, vectors.index_select(0, others).T).logsumexp(1)
        return (softplus(partition - found) + _NORMALIZING * partition.square()) @ batch.weights

    def _draw_negatives(self, domain: int) -> Tensor:
        """One from each of so many equally likely stretches of the domain, which gives few doubles."""
        count, (first, stop) = self._negatives, self._examples.bounds[domain]
        points = torch.arange(count, device=self._reaches.device) + self._reaches.new_empty(count).uniform_()
        return torch.searchsorted(self._reaches, domain + points / count).clamp(first, stop - 1)


SEQUENCE = ModelSpec(
    Sequence,
    fit_sequence,
    lambda options, events: SearchSpace(SequenceSettings()),
    cost=0.4,
    requires="times",
    feeds_reranker=True,
    starts_warm="always",
)
