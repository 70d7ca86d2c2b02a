"""The entries of a report: means with their 95% intervals, and paired comparisons. See docs/training.md."""

from typing import Any

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec_training.evaluation import Ranked
from crossrec_training.splits import Cases, Segment, Split
from crossrec_training.statistics import estimate

Entry = dict[str, Any]
_Z = 1.96


def ranking_entry(split: Split, segment: Segment, cases: Cases, ranked: dict[str, Ranked]) -> Entry:
    entry = _entry(split, segment, cases, {name: each.ndcg for name, each in ranked.items()}, "popularity")
    return entry | {name: _ranking_figures(each, cases.owners) for name, each in ranked.items()}


def rating_entry(split: Split, segment: Segment, cases: Cases, errors: dict[str, Floats]) -> Entry:
    entry = _entry(split, segment, cases, {name: -(each**2) for name, each in errors.items()}, "item_average")
    return entry | {name: _rating_figures(each, cases.owners) for name, each in errors.items()}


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
