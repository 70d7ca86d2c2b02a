"""Sets cases aside, and fits and scores the validation models: for a training run, or for a version from elsewhere."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from crossrec.checkpoint.contents import Checkpoint
from crossrec.models.base import RankingModel
from crossrec.models.model import Model
from crossrec.reports import Report
from crossrec_training.evaluation.replay import Replay
from crossrec_training.evaluation.report import (
    note_lone_domains,
    note_repeats,
    report_carts,
    report_model_gains,
    report_ranking,
    report_ratings,
    report_similar_items,
)
from crossrec_training.evaluation.splits import Split, split_log
from crossrec_training.evaluation.timeline import Timeline
from crossrec_training.models.isgd import spec as isgd
from crossrec_training.release.comparison import Comparison, Scoreboard
from crossrec_training.run import LARGE_LOG, Run
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.plans import RankingPlan, RatingPlan
from crossrec_training.tuning.ranking import tune_ranking
from crossrec_training.tuning.ratings import ALL_DOMAINS, tune_ratings
from crossrec_training.tuning.warm_starts import EarlierFits

Plan = TypeVar("Plan")

_NO_SINGLE_DOMAINS = f"With over {LARGE_LOG:,} events, no domain is fitted alone to compare with."


@dataclass(frozen=True)
class Validated(Generic[Plan]):
    plan: Plan
    settings: dict[str, Any]  # of every model that was tuned
    report: Report  # with only its own parts filled in
    comparison: Comparison | None  # None if there is no live version, or nothing to compare on
    fits: EarlierFits | None = None  # for the refit to go on from


def validate_ranking(run: Run, progress: Progress) -> Validated[RankingPlan]:
    split = _split(run)
    tuned = tune_ranking(run, split, progress.part(0, 0.8))
    progress = progress.part(0.8, 1, "evaluating")
    run.make_room()
    training, models = split.report_training, dict(tuned.models) if split.report_training is split.training else {}
    plans, tuned_curve, rerankers = (tuned.plan, tuned.single_domain_plan), tuned.curve, tuned.rerankers
    starts = {} if models else EarlierFits(run, split.training.model(), tuned.models).hand_over(training)
    del tuned  # with its models, if they are of no further use
    model, alone = (training.model(plan.fit(run, training, progress, models, starts)) for plan in plans)
    carts = [each.carts[1] for each in split.timed.values()]
    replay = Replay(split.timeline([*split.report.values(), *carts]), model)
    lacks_single_domains = run.is_large and len(split.cuts) > 1
    report = Report(
        held_out=split.held_out,
        ranking=report_ranking(replay, split.report, alone),
        similar_items=report_similar_items(replay, split.report),
        bought_together=report_carts(replay, split.timed),
        model_gains=report_model_gains(replay, split.report),
        notes=note_lone_domains(run.dataset) + note_repeats(split.timed) + [_NO_SINGLE_DOMAINS] * lacks_single_domains,
        curve=tuned_curve,
    )
    comparison = _compare_ranking(run, split, replay.timeline, model, plans[0], models, progress)
    fits = EarlierFits(run, model, models) if run.is_large else None
    return Validated(rerankers.refit(plans[0], model), plans[0].settings, report, comparison, fits)


def validate_ratings(run: Run, progress: Progress) -> Validated[RatingPlan]:
    run.make_room()
    split = _split(run, rated=True)
    tuned = tune_ratings(run, split, progress.part(0, 0.92, "tuning isgd"))
    progress = progress.part(0.92, 1, "evaluating")
    if not tuned.models:
        return Validated(tuned.plan, tuned.settings, Report(), None)
    training, models = split.report_training, tuned.models
    if training is not split.training:
        warm_start = EarlierFits(run, models[ALL_DOMAINS], {}).hand_over(training).get(isgd.NAME)
        models = {only: plan.fit(run, training, progress, only, warm_start) for only, plan in tuned.plans.items()}
    model = models.pop(ALL_DOMAINS)
    report = Report(ratings=report_ratings(model, run.dataset, split.report, models))
    comparison = _compare_ratings(run, split, tuned.plan, model, progress)
    fits = EarlierFits(run, run.set_aside(model), {})
    return Validated(tuned.plan, tuned.settings, report, comparison, fits)


def compare_stored(run: Run, checkpoint: Checkpoint, progress: Progress) -> list[Comparison | None]:
    """For a version that was trained elsewhere: its plans are fitted on this log, as a run's own would have been."""
    comparisons = []
    if run.sizes.likes.sum():
        split, plan = _split(run), RankingPlan.of(checkpoint, run)
        models: dict[str, RankingModel] = {}
        model = split.report_training.model(plan.fit(run, split.report_training, progress.part(0, 0.4), models))
        timeline = split.timeline(split.report.values())
        comparisons.append(_compare_ranking(run, split, timeline, model, plan, models, progress.part(0.4, 0.8)))
    if run.sizes.ratings.sum() and (rating_plan := RatingPlan.of(checkpoint)):
        split = _split(run, rated=True)
        if Scoreboard.for_ratings(run.dataset, split.report).has_enough_users:
            model = rating_plan.fit(run, split.report_training, progress.part(0.8, 0.9))
            comparisons.append(_compare_ratings(run, split, rating_plan, model, progress.part(0.9, 1)))
    return comparisons


def _split(run: Run, *, rated: bool = False) -> Split:
    split = split_log(run.dataset, run.processes, run.options.seed, rated=rated)
    training, report_training = run.set_aside((split.training, split.report_training))
    return replace(split, training=training, report_training=report_training)


def _compare_ranking(
    run: Run,
    split: Split,
    timeline: Timeline,
    model: Model,
    plan: RankingPlan,
    models: dict[str, RankingModel],
    progress: Progress,
) -> Comparison | None:
    """`model` is `plan` fitted for the report, and `models` are its parts, some of which the live plan may share."""
    board = Scoreboard.for_ranking(timeline, split.report)
    if run.live is None or not board.has_enough_users:
        return None
    live_plan = RankingPlan.of(run.live, run)
    shared = {name: each for name, each in models.items() if live_plan.settings.get(name) == plan.settings[name]}
    live = split.report_training.model(live_plan.fit(run, split.report_training, progress, shared))
    return Comparison(board, board.score(model), board.score(live))


def _compare_ratings(run: Run, split: Split, plan: RatingPlan, model: Model, progress: Progress) -> Comparison | None:
    board = Scoreboard.for_ratings(run.dataset, split.report)
    if run.live is None or not board.has_enough_users:
        return None
    merits, live_plan = board.score(model), RatingPlan.of(run.live)
    if live_plan is None or live_plan.settings == plan.settings:
        return Comparison(board, merits, merits if live_plan else None)
    return Comparison(board, merits, board.score(live_plan.fit(run, split.report_training, progress)))
