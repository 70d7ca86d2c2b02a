"""The figures that are stored with a model version. They are the candidate's, from before the refit.

Each is a mean with its 95% confidence interval, beside a simple baseline and beside what the same kind of model
reaches without the other domains. docs/training.md describes the layout.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.scoring.ranker import Group
from crossrec_training.evaluation import Ranked, rank_cases
from crossrec_training.plans import Plan
from crossrec_training.progress import Progress
from crossrec_training.ranking import RankingCandidate
from crossrec_training.rating import RatingCandidate, case_errors, fit_ratings
from crossrec_training.run import Run
from crossrec_training.splits import Cases, Segment, Split
from crossrec_training.statistics import estimate

Entry = dict[str, Any]
_Z = 1.96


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
            entries.append(
                _entry(split, segment, cases, {name: each.ndcg for name, each in ranked.items()}, "popularity")
                | {name: _ranking_figures(each, cases.owners) for name, each in ranked.items()}
                | {"blend": {name: pair.tolist() for name, pair in candidate.plan.mixes.get(segment, {}).items()}}
            )
    return entries


def report_ratings(run: Run, candidate: RatingCandidate) -> list[Entry]:
    split, model, entries = candidate.split, candidate.model, []
    for segment, rows in split.held_out.items():
        cases = Cases.of(split, rows)
        nobody = replace(cases, histories=cases.histories.where(cases.histories.items < 0))
        errors = {
            "model": case_errors(model, split, segment, cases),
            "item_average": case_errors(model, split, segment, nobody),
        }
        if segment.group == Group.COLD:
            errors["single_domain"] = errors["item_average"]
        elif (
            len(split.dataset.items.domains) > 1
            and (single := _single_domain_errors(run, candidate, segment, cases)) is not None
        ):
            errors["single_domain"] = single
        entries.append(
            _entry(split, segment, cases, {name: -(each**2) for name, each in errors.items()}, "item_average")
            | {name: _rating_figures(each, cases.owners) for name, each in errors.items()}
        )
    return entries


def _single_domain_errors(run: Run, candidate: RatingCandidate, segment: Segment, cases: Cases) -> Floats | None:
    span = run.dataset.items.span(segment.domain)
    if np.isnan(candidate.model.means[segment.domain]):
        return None
    model = fit_ratings(run, candidate.split.train, candidate.settings, Progress(), span)
    own = cases.histories.where((cases.histories.items >= span.start) & (cases.histories.items < span.stop))
    return case_errors(model, candidate.split, segment, replace(cases, histories=own))


def _entry(split: Split, segment: Segment, cases: Cases, merits: dict[str, Floats], baseline: str) -> Entry:
    def versus(other: str) -> str | None:
        return verdict(merits["model"], merits[other], cases.owners) if other in merits else None

    return {
        "domain": split.dataset.items.domains[segment.domain],
        "group": segment.group.name.lower(),
        "users": len(cases.histories),
        "cases": len(cases.rows),
        "versus_baseline": versus(baseline),
        "versus_single_domain": versus("single_domain"),
    }


def verdict(merits: Floats, others: Floats, owners: Ints) -> str:
    """A paired comparison on the same cases, at 95% confidence."""
    if estimate(merits - others, owners).exceeds(0, _Z):
        return "better"
    return "worse" if estimate(others - merits, owners).exceeds(0, _Z) else "level"


def _ranking_figures(ranked: Ranked, owners: Ints) -> Entry:
    values = {"hr": np.isfinite(ranked.places).astype(float), "ndcg": ranked.ndcg, "mrr": 1 / (ranked.places + 1)}
    return {name: _interval(each, owners) for name, each in values.items()} | {"coverage": ranked.coverage}


def _rating_figures(errors: Floats, owners: Ints) -> Entry:
    squared = _interval(errors.astype(float) ** 2, owners)
    return {
        "rmse": {name: value and value**0.5 for name, value in squared.items()},
        "mae": _interval(np.abs(errors), owners),
    }


def _interval(values: Floats, owners: Ints) -> dict[str, float | None]:
    mean, error = estimate(values, owners)
    if not np.isfinite(error):
        return {"value": mean, "low": None, "high": None}
    return {"value": mean, "low": max(mean - _Z * error, 0), "high": mean + _Z * error}
