"""Everything that serving needs from one training run. It knows items, and no user."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats
from crossrec.scales import RatingScale
from crossrec.scoring.ids import ItemIndex
from crossrec.scoring.ranker import Ranker
from crossrec.scoring.ratings import RatingModel


@dataclass(frozen=True)
class Model:
    items: ItemIndex
    scales: dict[str, RatingScale]
    likes: Floats  # (items,) the summed weights of each item's likes
    rankers: dict[str, Ranker]
    ratings: RatingModel | None


def empty_model() -> Model:
    """What is served before the first training run: every item is new to it."""
    return Model(ItemIndex.of({}), {}, np.empty(0, np.float32), {}, None)
