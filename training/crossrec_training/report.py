"""The figures that are stored with a model version. They are the candidate's, from before the refit.

Each stands beside a simple baseline, and beside what the same kind of model reaches without the other domains.
"""

from dataclasses import replace

import numpy as np

from crossrec.arrays import Floats
from crossrec.scoring.ranker import Group
from crossrec_training.evaluation import rank_cases
from crossrec_training.figures import Entry, ranking_entry, rating_entry
from crossrec_training.plans import Plan
from crossrec_training.progress import Progress
from crossrec_training.ranking import RankingCandidate
from crossrec_training.rating import RatingCandidate, case_errors, fit_ratings
from crossrec_training.run import Run
from crossrec_training.splits import Cases, Segment


def report_ranking(candidate: RankingCandidate) -> list[Entry]:
    split, entries = candidate.split, []
    # The held-out likes are from all over the past, and today's trend says nothing about them.
    timeless = replace(candidate.plan.recency, trend_weight=0)
    for domain in sorted({segment.domain for segment in split.held_out}):
        ranker, popular = (
            candidate.ranker(Plan(candidate.plan.mixes, timeless), domain),
            candidate.ranker(Plan({}), domain),
        )
        for segment in (segment for segment in split.held_out if segment.domain == domain):
            cases = Cases.of(split, split.held_out[segment])
            items = split.dataset.histories.items[cases.rows]
            ranked = {"model": rank_cases(ranker, cases, items), "popularity": rank_cases(popular, cases, items)}
            if segment.group == Group.COLD:
                ranked["single_domain"] = ranked["popularity"]
            elif segment in candidate.mixes_alone:
                alone = candidate.ranker(Plan(candidate.mixes_alone, timeless), domain)
                ranked["single_domain"] = rank_cases(alone, cases, items)
            blend = {name: pair.tolist() for name, pair in candidate.plan.mixes.get(segment, {}).items()}
            entries.append(ranking_entry(split, segment, cases, ranked) | {"blend": blend})
    return entries


def report_ratings(run: Run, candidate: RatingCandidate) -> list[Entry]:
    split, model, entries = candidate.split, candidate.model, []
    for segment, rows in split.held_out.items():
        cases = Cases.of(split, rows)
        errors = {
            "model": case_errors(model, split, segment, cases),
            "item_average": case_errors(model, split, segment, cases.without_history()),
        }
        if segment.group == Group.COLD:
            errors["single_domain"] = errors["item_average"]
        elif (
            len(split.dataset.items.domains) > 1
            and (single := _single_domain_errors(run, candidate, segment, cases)) is not None
        ):
            errors["single_domain"] = single
        entries.append(rating_entry(split, segment, cases, errors))
    return entries


def _single_domain_errors(run: Run, candidate: RatingCandidate, segment: Segment, cases: Cases) -> Floats | None:
    span = run.dataset.items.span(segment.domain)
    if np.isnan(candidate.model.means[segment.domain]):
        return None
    model = fit_ratings(run, candidate.split.train, candidate.settings, Progress(), span)
    own = cases.histories.where((cases.histories.items >= span.start) & (cases.histories.items < span.stop))
    return case_errors(model, candidate.split, segment, replace(cases, histories=own))
