"""A small network that scores candidates from all the signals of a blend's models."""

from dataclasses import dataclass, replace

import numpy as np

from crossrec.arrays import Flags, Floats, brief_kernel
from crossrec.models.linear import add_scaled


@dataclass(frozen=True)
class Reranker:
    """A score is about the log of the chance that the item is the user's next.

    Each signal is scaled, compressed, kept within the range that was learned on, and standardised. The score is a
    linear function of those inputs, plus a network with two hidden layers.
    """

    groups: Flags  # (user groups,) those that it has learned to serve
    knows_repeats: bool  # whether it has learned on items that the users already had
    scaling: Floats  # (5, signals): the scale, the least and the most value, the mean and the spread
    linear: Floats  # (signals + 1,) Each layer has its biases last
    first_layer: Floats  # (hidden, signals + 1)
    second_layer: Floats  # (second hidden, hidden + 1)
    output: Floats  # (second hidden,)

    def scores(self, signals: Floats) -> Floats:
        """(users, n) for `signals` (users, signals, n)."""
        return _forward(
            standardize(signals, self.scaling), self.linear, self.first_layer, self.second_layer, self.output
        )

    def ignoring(self, signals: Flags) -> "Reranker":
        heard = ~np.append(signals, False)
        return replace(self, linear=self.linear * heard, first_layer=self.first_layer * heard)


@brief_kernel
def standardize(signals: Floats, scaling: Floats) -> Floats:
    inputs = np.empty_like(signals)
    for user in range(len(signals)):
        for signal in range(signals.shape[1]):
            scale, least, most, mean, spread = scaling[:, signal]
            raw, row = signals[user, signal], inputs[user, signal]
            for n in range(len(row)):
                value = raw[n] / scale
                row[n] = (min(max(value / np.sqrt(np.float32(1) + abs(value)), least), most) - mean) / spread
    return inputs


@brief_kernel
def _forward(inputs: Floats, linear: Floats, first_layer: Floats, second_layer: Floats, output: Floats) -> Floats:
    scores = np.zeros((len(inputs), inputs.shape[2]), np.float32)
    for user in range(len(inputs)):
        hidden = np.maximum(_layer(first_layer, inputs[user]), np.float32(0))
        hidden = np.maximum(_layer(second_layer, hidden), np.float32(0))
        add_scaled(scores[user], np.float32(1), _layer(linear.reshape(1, -1), inputs[user])[0])
        for unit in range(len(output)):
            add_scaled(scores[user], output[unit], hidden[unit])
    return scores


@brief_kernel
def _layer(weights: Floats, inputs: Floats) -> Floats:
    outputs = np.empty((len(weights), inputs.shape[1]), np.float32)
    for unit in range(len(weights)):
        outputs[unit] = weights[unit, -1]
        for row in range(len(inputs)):
            add_scaled(outputs[unit], weights[unit, row], inputs[row])
    return outputs
