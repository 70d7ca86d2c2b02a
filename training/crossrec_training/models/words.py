"""Indexes the items by their words."""

from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from crossrec.data.words import WordRows
from crossrec.models.words import Words
from crossrec_training.models.base import FitInput, ModelSpec, NoSettings, SearchSpace, in_one_go


def fit_words(data: FitInput, settings: NoSettings) -> Words:
    rows = data.words
    by_word = csr_matrix((rows.weights, rows.words, rows.starts), (len(rows), data.vocabulary_size)).tocsc()
    return Words(
        data.starts, rows, WordRows(by_word.indptr.astype(np.int64), by_word.indices.astype(np.int32), by_word.data)
    )


WORDS = ModelSpec(
    Words,
    partial(in_one_go, fit_words),
    lambda options, events: SearchSpace(NoSettings()),
    cost=0.02,
    requires="words",
    feeds_reranker=True,
    least_weight=0.06,  # it is all that a blend knows of a new item, and tuning has only trained ones
    untuned_weights={"all": 0.5},
    complements=True,
    needs_shared_users=False,
)
