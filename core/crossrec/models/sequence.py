"""The sequence model's forward pass, for serving. `crossrec_training.models.sequence.network` is its twin in torch."""

from dataclasses import dataclass

import numpy as np

from crossrec import clock
from crossrec.arrays import Flags, Floats, Ints, kernel
from crossrec.data.words import WordRows
from crossrec.models.base import DenseModel
from crossrec.models.inputs import ModelInput, NewWords
from crossrec.models.linear import add_product, add_scaled, dot

GAP_BUCKETS = 22  # the last begins at four years
EVENT_CLASSES = 3
NORM_EPSILON = 1e-5
_MINUTE = 60 * clock.SECOND


@kernel
def _gap_bucket(gap: int) -> int:
    """Bucket n holds the gaps of about 2ⁿ minutes."""
    return min(int(np.log2(1 + max(gap, 0) // _MINUTE)), GAP_BUCKETS - 1)


def event_classes(weights: Floats, hides: Flags) -> Ints:
    """0 for a glance such as a view, 1 for an intent such as a cart, and 2 for having the item."""
    return np.where(hides, 2, weights >= 0.5).astype(np.int64)


@dataclass(frozen=True)
class Sequence(DenseModel):
    """Predicts the next item from a user's last events in all domains.

    Each of a few heads takes a weighted mean of those events' item vectors. Its weights depend on an event's place from
    the end, its class, and how long ago it was. A small network turns the means into the query.
    An item's vector is one of its own plus those of its words, so a new item has one too.
    """

    signals = ("next",)

    starts: Ints
    table: Floats  # (items, width + 1) with each item's bias last
    word_table: Floats  # (words, width + 1)
    attention: Floats  # (places + GAP_BUCKETS + EVENT_CLASSES, heads) logits to add up
    gates: Floats  # (heads, width): the share of each mean that goes straight to the query
    hidden_layer: Floats  # (hidden, heads · width)
    contexts: Floats  # (GAP_BUCKETS + domains, hidden): biases by the time since the last event, and by the target
    output_layer: Floats  # (width, hidden)

    @property
    def places(self) -> int:
        """How many events it looks back."""
        return len(self.attention) - GAP_BUCKETS - EVENT_CLASSES

    def queries(self, users: ModelInput, weights: Floats) -> Floats:
        return users.once(self, self._unweighted_queries) * weights

    def _unweighted_queries(self, users: ModelInput) -> Floats:
        events, new = users.recent, users.live.words
        domain = GAP_BUCKETS + int(self.starts.searchsorted(users.target.start))
        history = (
            events.starts,
            events.items,
            events.times,
            event_classes(events.weights, events.hides),
            users.moments,
        )
        vectors = (int(self.starts[0]), self.table, self._vectors_of_new(new, events.items))
        layers = (self.attention, self.gates, self.hidden_layer, self.contexts, self.output_layer)
        return _forward(*history, *vectors, *layers, domain)

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        found, trained = super().signals_at(users, positions), users.target.stop - users.target.start
        if len(users.live.words.rows) and users.live.new.stop > users.live.new.start:
            owners, places = (positions >= trained).nonzero()
            vectors = self._vectors_of_new(users.live.words, positions[owners, places] - trained + users.live.new.start)
            queries = users.once(self, self._unweighted_queries)
            found[owners, 0, places] = np.einsum("ij,ij->i", queries[owners], vectors)
        return found

    def _vectors_of_new(self, new: NewWords, items: Ints) -> Floats:
        """A row for each item. It is zeros for a trained one, and in a domain that the model was not fitted on."""
        if not len(new.rows):
            return np.empty((0, self.table.shape[1]), np.float32)
        rows, places = new.rows, items.astype(np.int64) - new.first
        return _sum_words(
            rows.starts, rows.words, rows.weights, new.neighborhoods, places, self.starts, self.word_table
        )


def flatten_weights(rows: WordRows) -> Floats:
    """The roots of the words' weights, at length 1. A model that learns each word knows the common ones best."""
    owners = np.arange(len(rows)).repeat(np.diff(rows.starts))
    flat: Floats = np.sqrt(rows.weights / np.bincount(owners, rows.weights)[owners]).astype(np.float32)
    return flat


@kernel
def _sum_words(
    starts: Ints, words: Ints, weights: Floats, neighborhoods: Ints, rows: Ints, fitted: Ints, word_table: Floats
) -> Floats:
    """With the weights that `flatten_weights` gives."""
    vectors = np.zeros((len(rows), word_table.shape[1]), np.float32)
    for n, row in enumerate(rows):
        if 0 <= row < len(neighborhoods) and fitted[0] <= neighborhoods[row, 0] and neighborhoods[row, 1] <= fitted[-1]:
            total = weights[starts[row] : starts[row + 1]].sum()
            for at in range(starts[row], starts[row + 1]):
                add_scaled(vectors[n], np.sqrt(weights[at] / total), word_table[words[at]])
    return vectors


@kernel
def _forward(
    starts: Ints,
    items: Ints,
    times: Ints,
    classes: Ints,
    moments: Ints,
    first: int,
    table: Floats,
    of_new_items: Floats,
    attention: Floats,
    gates: Floats,
    hidden_layer: Floats,
    contexts: Floats,
    output_layer: Floats,
    domain: int,
) -> Floats:
    (heads, width), places = gates.shape, len(attention) - GAP_BUCKETS - EVENT_CLASSES
    queries = np.zeros((len(starts) - 1, width + 1), np.float32)
    for user in range(len(queries)):
        means, totals = np.zeros((heads, width), np.float32), np.zeros(heads, np.float32)
        place, last_gap = 0, 0
        for event in range(starts[user + 1] - 1, starts[user] - 1, -1):
            if 0 <= items[event] - first < len(table):
                vector = table[items[event] - first, :width]
            elif len(of_new_items):
                vector = of_new_items[event, :width]
            else:
                continue
            square = dot(vector, vector)
            if square == 0 or place == places:
                continue
            gap = _gap_bucket(moments[user] - times[event])
            last_gap = last_gap if place else gap
            for head in range(heads):
                logit = attention[place, head] + attention[places + gap, head]
                weight = np.exp(logit + attention[places + GAP_BUCKETS + classes[event], head])
                add_scaled(means[head], np.float32(weight / np.sqrt(square / width + NORM_EPSILON)), vector)
                totals[head] += weight
            place += 1
        if place:
            query, hidden = queries[user], contexts[last_gap] + contexts[domain]
            for head in range(heads):
                for at in range(width):
                    means[head, at] /= totals[head]
                    query[at] += gates[head, at] * means[head, at]
            add_product(hidden, hidden_layer, means.ravel())
            add_product(query[:width], output_layer, np.maximum(hidden, np.float32(0)))
            query[width] = 1
    return queries
