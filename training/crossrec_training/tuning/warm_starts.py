"""Lets fits go on from the weights of an earlier model."""

from collections.abc import Mapping

import numpy as np

from crossrec.arrays import find_keys
from crossrec.models.base import RankingModel
from crossrec.models.model import Model
from crossrec_training.models.base import WarmStart
from crossrec_training.models.registry import spec_of
from crossrec_training.models.training_set import TrainingSet


def warm_starts(
    fitted: Mapping[str, RankingModel], earlier: Model, training: TrainingSet, new_share: float
) -> dict[str, WarmStart]:
    """`fitted` has the items and the words of `earlier`, and has not seen that share of the training set's events."""
    if earlier.items.domains != training.items.domains:
        return {}
    hashes = earlier.vocabulary.hashes if earlier.vocabulary else np.empty(0, np.int64)
    shared = (training.items.numbers_in(earlier.items), find_keys(hashes, training.vocabulary.hashes), new_share)
    return {name: WarmStart(model, *shared) for name, model in fitted.items() if spec_of(name).starts_warm}
