"""Turns replayed cases into a report's entries: means with their 95% intervals, and paired comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossrec.arrays import Floats
from crossrec.reports import Interval, RankingEntry, RankingFigures, RatingEntry, RatingFigures, Verdict
from crossrec_training.evaluation.cases import Cases, Segment
from crossrec_training.evaluation.replay import Ranked

_Z = 1.96


def ranking_entry(segment: Segment, cases: Cases, ranked: Mapping[str, Ranked], **more: Any) -> RankingEntry:
    """`ranked` has the entry's names for the model and its baselines."""
    merits = {name: each.ndcg for name, each in ranked.items()}
    figures: dict[str, Any] = {name: _ranking_figures(cases, each) for name, each in ranked.items()}
    live = _verdict(cases, merits, "live_bestsellers")
    return RankingEntry(
        **_heading(segment, cases, merits, "popularity"), **figures, versus_live_bestsellers=live, **more
    )


def rating_entry(segment: Segment, cases: Cases, errors: Mapping[str, Floats]) -> RatingEntry:
    merits = {name: -(each**2) for name, each in errors.items()}
    figures: dict[str, Any] = {name: _rating_figures(cases, each) for name, each in errors.items()}
    return RatingEntry(**_heading(segment, cases, merits, "item_average"), **figures)


def _heading(segment: Segment, cases: Cases, merits: Mapping[str, Floats], baseline: str) -> dict[str, Any]:
    return {
        "domain": segment.domain,
        "group": segment.group.name.lower(),
        "users": cases.user_count,
        "cases": len(cases),
        "versus_baseline": _verdict(cases, merits, baseline),
        "versus_single_domain": _verdict(cases, merits, "single_domain"),
    }


def _verdict(cases: Cases, merits: Mapping[str, Floats], other: str) -> Verdict | None:
    """A paired comparison of the model with another on the same cases, at 95% confidence."""
    if other not in merits:
        return None
    mean, error = cases.mean(merits["model"] - merits[other])
    return "better" if mean > _Z * error else "worse" if mean < -_Z * error else "level"


def _ranking_figures(cases: Cases, ranked: Ranked) -> RankingFigures:
    hr, ndcg, mrr = (
        _interval(cases, each) for each in (np.isfinite(ranked.places) * 1.0, ranked.ndcg, 1 / (ranked.places + 1))
    )
    return RankingFigures(hr, ndcg, mrr, float(ranked.coverage), ranked.top_item_share)


def _rating_figures(cases: Cases, errors: Floats) -> RatingFigures:
    mse = _interval(cases, errors.astype(float) ** 2)
    rmse = Interval(mse.value**0.5, mse.low and mse.low**0.5, mse.high and mse.high**0.5)
    return RatingFigures(rmse, _interval(cases, np.abs(errors)))


def _interval(cases: Cases, values: Floats) -> Interval:
    mean, error = cases.mean(values)
    if not np.isfinite(error):
        return Interval(mean, None, None)
    return Interval(mean, max(mean - _Z * error, 0.0), mean + _Z * error)
