"""ETL's forward pass, for serving. `crossrec_training.models.etl.network` is its twin in torch."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, kernel
from crossrec.models.base import BY_DOMAIN, DenseModel
from crossrec.models.inputs import ModelInput
from crossrec.models.linear import add_product, add_scaled


@dataclass(frozen=True)
class Etl(DenseModel):
    """`own_domain` decodes the user's code in the target domain, which for no history there is the empty code.

    `other_domains` decodes the mean of their codes in the other domains, carried over by the maps.
    """

    signals = BY_DOMAIN

    starts: Ints
    inputs: Floats  # (items, width) the encoders' first layer
    input_scales: Floats  # (items,)
    pooling: float  # the summed inputs are divided by (the summed weights)^pooling
    table: Floats  # the decoders' last layer: `inputs` itself, or (items, width + 1) with the item biases last
    layers: Floats  # (domains, 4, width, width): encoder, map to the common space, map from it, decoder
    biases: Floats  # (domains, 3, width): input, encoder, decoder
    compact: bool  # a residual encoder and a linear decoder, where the paper has two layers in each
    rectified: bool = False  # whether a ReLU stands between the two maps

    def queries(self, users: ModelInput, weights: Floats) -> Floats:
        first, likes, target = self.starts[0], users.likes, users.target
        return _forward(
            *(self.starts - first, self.inputs, self.input_scales, self.pooling, self.layers, self.biases),
            *(self.compact, self.rectified, self.table.shape[1], likes.starts, likes.items - first, likes.weights),
            *(int(self.starts.searchsorted(target.start)), weights),
        )


@kernel
def _forward(
    domain_starts: Ints,
    inputs: Floats,
    input_scales: Floats,
    pooling: float,
    layers: Floats,
    biases: Floats,
    compact: bool,
    rectified: bool,
    query_width: int,
    starts: Ints,
    rows: Ints,
    weights: Floats,
    target: int,
    signal_weights: Floats,
) -> Floats:
    width = inputs.shape[1]
    queries = np.zeros((len(signal_weights), query_width), np.float32)
    for user in range(len(signal_weights)):
        codes, common, others = np.zeros((2, width), np.float32), np.zeros(width, np.float32), 0
        end = starts[user]
        for domain in range(len(layers)):
            while end < starts[user + 1] and rows[end] < domain_starts[domain]:
                end += 1
            begin, total = end, 0.0
            while end < starts[user + 1] and rows[end] < domain_starts[domain + 1]:
                total += weights[end]
                end += 1
            if signal_weights[user, 0] == 0 if domain == target else signal_weights[user, 1] == 0 or begin == end:
                continue
            hidden, code = biases[domain, 0].copy(), biases[domain, 1].copy()
            scale = total**-pooling if begin < end else 0.0
            for n in range(begin, end):
                add_scaled(hidden, np.float32(scale * weights[n] * input_scales[rows[n]]), inputs[rows[n]])
            add_scaled(code, np.float32(compact), hidden)
            _rectify(hidden)
            add_product(code, layers[domain, 0], hidden)
            if domain == target:
                add_scaled(codes[0], np.float32(1), code)
            else:
                mapped = np.zeros(width, np.float32)
                add_product(mapped, layers[domain, 1], code)
                if rectified:
                    _rectify(mapped)
                add_scaled(common, np.float32(1), mapped)
                others += 1
        if others:
            for at in range(width):
                common[at] /= others
            add_product(codes[1], layers[target, 2], common)
        for signal in range(2):
            if signal_weights[user, signal] != 0:
                state = biases[target, 2].copy()
                add_product(state, layers[target, 3], codes[signal])
                if not compact:
                    _rectify(state)
                    queries[user, width] += signal_weights[user, signal]
                add_scaled(queries[user, :width], signal_weights[user, signal], state)
    return queries


@kernel
def _rectify(vector: Floats) -> None:
    for at in range(len(vector)):
        vector[at] = max(vector[at], np.float32(0))
