"""Everything that serving needs from one training run. It knows items, and no user."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats
from crossrec.data.item_index import ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.data.words import Vocabulary
from crossrec.models.isgd import RatingModel
from crossrec.models.ranker import Ranker
from crossrec.models.rating_context import RatingContext


@dataclass(frozen=True)
class Model:
    items: ItemIndex  # those that had a like or a rating
    scales: dict[str, RatingScale]
    likes: Floats  # (items,) the summed weights of each item's likes
    rankers: dict[str, Ranker]  # a domain that has none gets the popular items
    ratings: RatingModel | None
    vocabulary: Vocabulary | None = None  # None if the catalog had no words
    latest_event: int | None = None  # about when its last training event happened
    rating_context: RatingContext | None = None  # None if validation found no use for it


def empty_model() -> Model:
    """What is served before the first training run: every item is new to it."""
    return Model(ItemIndex.of({}), {}, np.empty(0, np.float32), {}, None)
