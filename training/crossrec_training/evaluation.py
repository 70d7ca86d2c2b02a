"""Scores held-out rows through the serving code, against the whole catalog."""

from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.dataset import Dataset
from crossrec.scoring.ids import ItemIndex
from crossrec.scoring.model import Model
from crossrec.scoring.ranker import Ranker, hidden_positions
from crossrec.scoring.ratings import RatingModel
from crossrec.scoring.scan import NOTHING, Filter
from crossrec.threads import in_parallel
from crossrec_training.splits import Cases

K = 10
_USERS_PER_TASK = 256


class Ranked(NamedTuple):
    places: Floats  # (cases,) of the held-out item in its user's top K, from 0; infinite if it is not there
    coverage: float  # the share of the catalog that is in anyone's top K

    @property
    def ndcg(self) -> Floats:
        gains: Floats = 1 / np.log2(self.places + 2)
        return gains


def rank_cases(ranker: Ranker, cases: Cases, items: Ints) -> Ranked:
    """`items` are the held-out items in the ranker's numbering, negative where it does not know them."""
    blend = ranker.blend
    kind_at = np.zeros(blend.size, np.int32)

    def top(first: int) -> Ints:
        histories = cases.histories.of_users(np.arange(first, min(first + _USERS_PER_TASK, len(cases.histories))))
        likes = blend.likes(histories)
        allowed = Filter(kind_at, np.array([True]), *hidden_positions(histories, blend.target))
        return ranker.top(blend.queries(likes, blend.groups(likes)), allowed, K)[0]

    lists = np.concatenate(list(in_parallel(top, range(0, len(cases.histories), _USERS_PER_TASK))))
    hits = (lists[cases.owners] == (items - blend.target.start)[:, None]) & (items >= 0)[:, None]
    places = np.where(hits.any(axis=1), hits.argmax(axis=1), np.inf)
    return Ranked(places, len(np.unique(lists[lists != NOTHING])) / blend.size)


def predict_cases(model: RatingModel, cases: Cases, items: Ints) -> Floats:
    """Unclipped."""

    def predict(first: int) -> Floats:
        users = np.arange(first, min(first + _USERS_PER_TASK, len(cases.histories)))
        starts = cases.owners.searchsorted(np.append(users, users[-1] + 1))
        wanted = items[starts[0] : starts[-1]].astype(np.int64)
        return model.predict(cases.histories.of_users(users), starts - starts[0], wanted)

    return np.concatenate(list(in_parallel(predict, range(0, len(cases.histories), _USERS_PER_TASK))))


def rating_errors(predictions: Floats, dataset: Dataset, domain: int, rows: Ints) -> Floats:
    """Clipped to the scale, as answers are. Where a model has no prediction, an answer gives the scale's middle."""
    scale = dataset.scales[dataset.items.domains[domain]]
    errors: Floats = (
        np.nan_to_num(predictions, nan=scale.middle).clip(scale.low, scale.high) - dataset.histories.ratings[rows]
    )
    return errors


def as_seen_by(model: Model, index: ItemIndex, cases: Cases, items: Ints) -> tuple[Cases, Ints]:
    """Cases and their items, which are numbered by `index`, in the numbering of a model from other data."""
    numbers = index.numbers_in(model.items)
    return Cases(cases.histories.renumbered(numbers), cases.owners, cases.rows), numbers[items]
