"""The sequence model's layers. `crossrec.models.sequence` is their twin for serving, and describes them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from crossrec.arrays import Ints
from crossrec.data.item_index import UNKNOWN
from crossrec.models.sequence import EVENT_CLASSES, GAP_BUCKETS, NORM_EPSILON, Sequence, flatten_weights
from crossrec_training.models.base import FitInput
from crossrec_training.models.sequence.examples import Batch
from crossrec_training.models.sparse import Pattern, sparse_product

_HEADS = 4


class Network(nn.Module):
    def __init__(self, data: FitInput, places: int, width: int, hidden: int) -> None:
        super().__init__()
        rows, device = data.words.take(np.arange(data.span.start, data.span.stop)), data.processes.device
        self._words = Pattern.of(rows.starts, rows.words, data.vocabulary_size, device)
        self._word_weights, self._places = torch.as_tensor(flatten_weights(rows), device=device), places
        self.table = nn.Parameter(0.02 * torch.randn(len(rows), width + 1))
        self.word_table = nn.Parameter(0.02 * torch.randn(data.vocabulary_size, width + 1))
        # The heads start out looking back by different amounts, from the last event alone to all of them.
        reaches = torch.tensor([3.0, 0.7, 0.2, 0.0])
        self.attention = nn.Parameter(
            torch.cat([-torch.arange(places)[:, None] * reaches, torch.zeros(GAP_BUCKETS + EVENT_CLASSES, _HEADS)])
        )
        self.gates = nn.Parameter(torch.full((_HEADS, width), 1 / _HEADS))
        self.hidden_layer = nn.Parameter(torch.randn(hidden, _HEADS * width) / (_HEADS * width) ** 0.5)
        self.contexts = nn.Parameter(torch.zeros(GAP_BUCKETS + len(data.starts) - 1, hidden))
        self.output_layer = nn.Parameter(0.01 * torch.randn(width, hidden))

    def vectors(self, items: Tensor, own_dropout: float = 0) -> Tensor:
        """An item that has words sometimes loses its own vector, so that the words learn to do without it."""
        own = _rows(self.table, items)
        if not len(self._word_weights):
            return own
        pattern, entries = self._words.take(items)
        keeps_own = (torch.rand(len(items), device=items.device) >= own_dropout) | (pattern.lengths == 0)
        return own * keeps_own[:, None] + sparse_product(pattern, self._word_weights[entries], self.word_table)

    def queries(self, vectors: Tensor, batch: Batch, domain: int, dropout: Callable[[Tensor], Tensor]) -> Tensor:
        """The batch's `items` are rows of `vectors`."""
        inputs = vectors[:, :-1] * (vectors[:, :-1].square().mean(1, keepdim=True) + NORM_EPSILON).rsqrt()
        by_place, by_gap, by_class = self.attention.T.split([self._places, GAP_BUCKETS, EVENT_CLASSES], dim=1)
        # Places -1 and `_places` stand for the events that a target does not see.
        by_both = (pad(by_place, (1, 1), value=-1e9)[..., None] + by_gap[:, None]).flatten(1)
        both = (batch.places.clamp(-1, self._places) + 1) * GAP_BUCKETS + batch.gaps
        logits = _look_up(by_both, both) + _look_up(by_class, batch.classes)[:, :, None]
        shares = logits.softmax(3).permute(1, 2, 0, 3).flatten(1, 2)
        means = (shares @ _rows(inputs, batch.items)).view(-1, self.gates.numel())
        means = dropout(_rows(means, batch.slots))
        contexts = _rows(self.contexts[:GAP_BUCKETS] + self.contexts[GAP_BUCKETS + domain], batch.last_gaps)
        hidden = dropout(torch.addmm(contexts, means, self.hidden_layer.T).relu_())
        queries = torch.addmm((means.view(-1, *self.gates.shape) * self.gates).sum(1), hidden, self.output_layer.T)
        return pad(queries, (0, 1), value=1.0)

    @torch.no_grad()
    def export(self, starts: Ints) -> Sequence:
        parts = (self._all_vectors(), self.word_table, *self._layers)
        return Sequence(starts, *(part.detach().cpu().numpy().copy() for part in parts))

    @torch.no_grad()
    def load(self, model: Sequence, items: Ints, words: Ints) -> None:
        """Takes an earlier model's weights. `items` and `words` have each one's number there, or UNKNOWN."""
        stored = (model.attention, model.gates, model.hidden_layer, model.contexts, model.output_layer)
        for layer, weights in zip(self._layers, stored, strict=True):
            layer.copy_(layer.new_tensor(weights))
        known = (words != UNKNOWN).nonzero()[0]
        self.word_table.zero_()[known] = self.table.new_tensor(model.word_table[words[known]])
        known = (items != UNKNOWN).nonzero()[0]
        self.table[known] += (
            self.table.new_tensor(model.table[items[known] - model.starts[0]]) - self._all_vectors()[known]
        )

    @property
    def _layers(self) -> tuple[Tensor, ...]:
        return self.attention, self.gates, self.hidden_layer, self.contexts, self.output_layer

    def _all_vectors(self) -> Tensor:
        return self.vectors(torch.arange(len(self.table), device=self.table.device))


def _look_up(logits: Tensor, columns: Tensor) -> Tensor:
    """(heads, *columns.shape)"""
    return logits.gather(1, columns.flatten().expand(_HEADS, -1)).view(_HEADS, *columns.shape)


def _rows(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a backward pass that is several times quicker on a CPU."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, table.shape[1])


class Dropout:
    """Cuts its masks from one long random one, since drawing each afresh would take a third of a CPU's time."""

    def __init__(self, rate: float, device: torch.device) -> None:
        self._rate, self._mask = rate, torch.empty(0, device=device)

    def __call__(self, values: Tensor) -> Tensor:
        if len(self._mask) < 2 * values.numel():
            self._mask = nn.functional.dropout(self._mask.new_ones(3 * values.numel()), self._rate)
        start = int(torch.randint(len(self._mask) - values.numel() + 1, ()))
        return values * self._mask[start : start + values.numel()].view_as(values)
