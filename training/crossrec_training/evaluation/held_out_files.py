"""Scores a stored model on events from files, as requests would."""

import numpy as np

from crossrec.arrays import Flags
from crossrec.data.dataset import Dataset
from crossrec.models.model import Model
from crossrec.reports import Report
from crossrec_training.evaluation.cases import END_OF_TIME, Cases, Segment, Targets, make_cases
from crossrec_training.evaluation.replay import Replay
from crossrec_training.evaluation.report import report_ranking, report_ratings
from crossrec_training.evaluation.timeline import LikeLog, Timeline
from crossrec_training.runtime.processes import ONE_PROCESS


def report_on(model: Model, dataset: Dataset, tested: Flags) -> Report:
    """`tested` marks the events from the files. The others are the users' histories. Every case counts alike."""
    visible, pairs = dataset.histories.where(~tested), dataset.histories.where(tested).interactions

    def cases_of(rows: Flags, domains: list[str], *, rated: bool) -> dict[Segment, Cases]:
        found: dict[Segment, Cases] = {}
        for domain in domains:
            own = (rows & pairs.within(dataset.items.span_of(domain))).nonzero()[0]
            found |= make_cases(dataset, visible, domain, Targets.of_pairs(pairs, own, np.zeros_like(own)), rated=rated)
        return {segment: Cases(each.histories, each.targets, np.ones(len(each))) for segment, each in found.items()}

    likes = cases_of(pairs.weights > 0, model.items.domains, rated=False)
    # A domain can have a scale and no ratings.
    ratings = cases_of(~np.isnan(pairs.ratings), list(model.scales) if model.ratings else [], rated=True)
    replay = Replay(Timeline(LikeLog.of(dataset, visible, END_OF_TIME, ONE_PROCESS), likes.values()), model)
    return Report(ranking=report_ranking(replay, likes), ratings=report_ratings(model, dataset, ratings))
