"""Folds a user into an ALS model from their history."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, kernel
from crossrec.models.base import BY_DOMAIN, DenseModel
from crossrec.models.inputs import ModelInput
from crossrec.models.linear import solve_ridge


@dataclass(frozen=True)
class Als(DenseModel):
    """A like has the confidence 1 + c, where c = weight · item_confidence · (the user's likes)^-user_damping.

    The item factors E are stored as E (EᵀE + λI)^-½, which turns ALS's user step into a ridge solve with the
    identity as its penalty and leaves the scores as they were. A like's weight also moves its target,
    since on dense data the confidence alone hardly tells a view from a purchase.
    """

    signals = BY_DOMAIN

    starts: Ints
    table: Floats
    item_confidence: Floats
    user_damping: float

    def queries(self, users: ModelInput, weights: Floats) -> Floats:
        first, likes, target = self.starts[0], users.likes, users.target
        return _fold_in(
            *(self.table, self.item_confidence, self.user_damping),
            *(likes.starts, likes.items - first, likes.weights),
            *(target.start - first, target.stop - first, weights),
        )


@kernel
def _fold_in(
    table: Floats,
    item_confidence: Floats,
    user_damping: float,
    starts: Ints,
    rows: Ints,
    weights: Floats,
    target_start: int,
    target_stop: int,
    signal_weights: Floats,
) -> Floats:
    queries = np.zeros((len(signal_weights), table.shape[1]), np.float32)
    confidence, targets = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for user in range(len(signal_weights)):
        begin, end = starts[user], starts[user + 1]
        while begin < end and rows[begin] < 0:
            begin += 1
        while begin < end and rows[end - 1] >= len(table):
            end -= 1
        damping = max(end - begin, 1) ** -user_damping
        for n in range(begin, end):
            confidence[n] = weights[n] * item_confidence[rows[n]] * damping
            targets[n] = (weights[n] + confidence[n]) * signal_weights[
                user, 0 if target_start <= rows[n] < target_stop else 1
            ]
        solve_ridge(table, rows[begin:end], confidence[begin:end], targets[begin:end], queries[user])
    return queries
