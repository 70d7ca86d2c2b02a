"""Scores a stored model on rows that it has not seen, as requests would."""

import numpy as np

from crossrec.arrays import Flags, Floats, Ints
from crossrec.dataset import Dataset
from crossrec.scoring.members import Popularity
from crossrec.scoring.model import Model
from crossrec.scoring.ranker import POPULARITY, Blend, Group, Ranker
from crossrec.scoring.scan import ScanIndex
from crossrec_training.evaluation import as_seen_by, predict_cases, rank_cases, rating_errors
from crossrec_training.figures import Entry, ranking_entry, rating_entry
from crossrec_training.splits import Cases, Segment, Split, split_off


def report_on(model: Model, dataset: Dataset, tested: Flags) -> dict[str, list[Entry]]:
    """The `ranking` and `ratings` of a report. An item that the model does not know is a miss, or an average one."""
    rows = dataset.histories
    liked, rated = (split_off(dataset, tested, tested & each) for each in (rows.weights > 0, ~np.isnan(rows.ratings)))
    scaled = model.scales if model.ratings else {}  # a domain can have a scale and no ratings
    return {
        "ranking": [_ranking(model, liked, each) for each in liked.held_out if _name(liked, each) in model.rankers],
        "ratings": [_ratings(model, rated, each) for each in rated.held_out if _name(rated, each) in scaled],
    }


def _ranking(model: Model, split: Split, segment: Segment) -> Entry:
    ranker, (cases, items) = model.rankers[_name(split, segment)], _cases(model, split, segment)
    popular = _by_popularity(model, ranker.blend.domain)
    ranked = {"model": rank_cases(ranker, cases, items), "popularity": rank_cases(popular, cases, items)}
    return ranking_entry(split, segment, cases, ranked)


def _by_popularity(model: Model, domain: int) -> Ranker:
    member, mix = Popularity(model.items.starts, np.log1p(model.likes)[:, None]), np.ones((len(Group), 1), np.float32)
    blend = Blend(model.items.starts, domain, {POPULARITY: member}, None, {POPULARITY: mix})
    return Ranker(blend, ScanIndex.build(blend.vectors, blend.size, mix))


def _ratings(model: Model, split: Split, segment: Segment) -> Entry:
    (cases, items), ratings = _cases(model, split, segment), model.ratings
    assert ratings
    average = ratings.means[model.items.domain_numbers[_name(split, segment)]]

    def errors(cases: Cases) -> Floats:
        predictions = np.where(items >= 0, predict_cases(ratings, cases, items.clip(min=0)), average)
        return rating_errors(predictions, split.dataset, segment.domain, cases.rows)

    return rating_entry(
        split, segment, cases, {"model": errors(cases), "item_average": errors(cases.without_history())}
    )


def _cases(model: Model, split: Split, segment: Segment) -> tuple[Cases, Ints]:
    rows = split.held_out[segment]
    return as_seen_by(model, split.dataset.items, Cases.of(split, rows), split.dataset.histories.items[rows])


def _name(split: Split, segment: Segment) -> str:
    return split.dataset.items.domains[segment.domain]
