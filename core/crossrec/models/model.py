"""Everything that serving needs from one training run. It knows items, and no user."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats
from crossrec.data.item_index import ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.models.isgd import RatingModel
from crossrec.models.ranker import Ranker


@dataclass(frozen=True)
class Model:
    items: ItemIndex  # those that had a like or a rating
    scales: dict[str, RatingScale]
    likes: Floats  # (items,) the summed weights of each item's likes
    rankers: dict[str, Ranker]  # a domain that has none gets the popular items
    ratings: RatingModel | None


def empty_model() -> Model:
    """What is served before the first training run: every item is new to it."""
    return Model(ItemIndex.of({}), {}, np.empty(0, np.float32), {}, None)
