"""Finds what an item's words say about its ratings. The weights of the context's signals come from tuning."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import lsqr

from crossrec.models.isgd import RatingModel
from crossrec.models.rating_context import SIGNALS, RatingContext
from crossrec_training.models.training_set import TrainingSet

_AS_TELLING = 5  # an item's own users, who tell as much about it as its words do
_PENALTY = 1.0


def fit_rating_context(model: RatingModel, training: TrainingSet, weights: Mapping[str, float]) -> RatingContext:
    """A word's bias comes from a ridge regression of the items' biases, in which well-known items count more."""
    rows, word_shares = training.words, _AS_TELLING / (_AS_TELLING + training.likes)
    roots = np.sqrt(1.1 - word_shares)
    entries = (rows.weights * roots.repeat(np.diff(rows.starts)), rows.words, rows.starts)
    biases = lsqr(csr_matrix(entries, (len(rows), len(training.vocabulary))), roots * model.biases, _PENALTY)[0]
    given = np.array([weights.get(name, 0) for name in SIGNALS], np.float32)
    return RatingContext(given, rows, biases.astype(np.float32), word_shares)
