"""Turns an experiment's totals into its result, with the verdict in one sentence."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crossrec import clock
from crossrec.results import statistics
from crossrec.results.schemas import ArmResult, Experiment, Finding, Metric, Result
from crossrec.results.statistics import FEWEST_ACTIVE, Contrast, Moments

_LONGEST_FORECAST = 365  # days


class ArmTotals(NamedTuple):
    purchases: Moments
    revenue: Moments


def judge_split(experiment: Experiment, totals: Sequence[ArmTotals], left_out: int) -> Result:
    """Each arm against the first. The chance of a false finding is shared among them."""
    metric: Metric = experiment.metric if any(each.revenue.active for each in totals) else "purchases"
    alpha, arms, contrasts = statistics.ALPHA / (len(totals) - 1), [], []
    for number, (arm, own) in enumerate(zip(experiment.arms, totals, strict=True)):
        found: dict[Metric, Contrast | None] = {
            "purchases": statistics.compare_arms(totals[0].purchases, own.purchases, alpha),
            "revenue": statistics.compare_arms(totals[0].revenue, own.revenue, alpha),
        }
        contrasts += [found[metric]] if number else []
        arms.append(
            ArmResult(
                name=arm.name,
                users=own.purchases.users,
                buyers=own.purchases.active,
                purchases=round(own.purchases.total),
                revenue=round(own.revenue.total, 4),
                lifts={name: each.lift for name, each in found.items() if each and number},
                finding=_finding(found[metric]) if number else None,
            )
        )
    fit = statistics.sizes_fit([arm.users for arm in arms], [arm.share for arm in experiment.arms])
    if not fit:
        arms = [arm.model_copy(update={"finding": arm.finding and "undecided"}) for arm in arms]
        verdict = (
            "The arms' sizes do not match their shares, so some users are being lost and the result cannot be trusted."
        )
    else:
        fewest = min(getattr(each, metric).active for each in totals)
        verdict = _verdict(experiment, contrasts, f"{metric} per user", fewest / FEWEST_ACTIVE, "buyers")
    return Result(metric=metric, arms=arms, left_out=left_out, sizes_fit=fit, verdict=verdict)


def judge_interleaving(experiment: Experiment, users: Mapping[tuple[int, int], int]) -> Result:
    """`users` is as for `statistics.compare_teams`."""
    contrast = statistics.compare_teams(users)
    first, second = (
        ArmResult(name=arm.name, users=sum(users.values()), clicks=sum(pair[team] * n for pair, n in users.items()))
        for team, arm in enumerate(experiment.arms)
    )
    second.lifts, second.finding = {"clicks": contrast.lift} if contrast else {}, _finding(contrast)
    progress = sum(count for pair, count in users.items() if any(pair)) / (2 * FEWEST_ACTIVE)
    verdict = _verdict(experiment, [contrast], "clicks", progress, "users who click")
    return Result(metric="clicks", arms=[first, second], left_out=0, sizes_fit=True, verdict=verdict)


def _finding(contrast: Contrast | None) -> Finding:
    if contrast is None or abs(contrast.log_ratio) <= contrast.reach():
        return "undecided"
    return "better" if contrast.log_ratio > 0 else "worse"


def _verdict(experiment: Experiment, contrasts: list[Contrast | None], measure: str, progress: float, who: str) -> str:
    """Of the arm that does best. `progress` is the share of the least data that any interval needs."""
    first, *others = (repr(arm.name) for arm in experiment.arms)
    known = [(contrast, name) for contrast, name in zip(contrasts, others, strict=True) if contrast]
    if not known:
        wait = f"; a first figure may take {_time_until(experiment, 1 / progress)}" if progress else ""
        return f"There are too few {who} to tell{'' if experiment.stopped_at else ' yet' + wait}."
    best, name = max(known, key=lambda each: (_finding(each[0]) == "better", each[0].log_ratio))
    lift, finding = best.lift, _finding(best)
    figures = f"{lift.estimate:+.1%} in {measure}, between {lift.low:+.1%} and {lift.high:+.1%}"
    if finding != "undecided":
        return f"{name} is {finding} than {first}: {figures}."
    if experiment.stopped_at:
        return f"It ended with no clear difference between {name} and {first}: {figures}."
    wait = _time_until(experiment, best.growth_needed())
    return f"There is no clear difference yet between {name} and {first} ({figures}); it may take {wait}."


def _time_until(experiment: Experiment, growth: float) -> str:
    days = (clock.now() - clock.from_datetime(experiment.started_at)) / clock.DAY * (growth - 1)
    if not days <= _LONGEST_FORECAST:
        return "over a year"
    return "about a day more" if days <= 1 else f"about {math.ceil(days)} more days"
