"""One training run, from a data set to a checkpoint: tune, report and refit, or update; then the release gate."""

import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from crossrec import clock
from crossrec.checkpoint.contents import Checkpoint, Provenance
from crossrec.errors import TrainingError
from crossrec.models.model import Model
from crossrec.reports import Report
from crossrec_training.models.base import WarmStart
from crossrec_training.models.isgd import spec as isgd
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.release import gate, update
from crossrec_training.release.comparison import Comparison
from crossrec_training.release.validation import compare_stored, validate_ranking, validate_ratings
from crossrec_training.run import Run
from crossrec_training.runtime.devices import is_gpu_failure
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.effort import Effort
from crossrec_training.tuning.plans import RankingPlan, RatingPlan

_log = logging.getLogger(__name__)


class Trained(NamedTuple):
    checkpoint: Checkpoint
    refusal: str | None  # why it should not go live


class _Made(NamedTuple):
    model: Model
    settings: dict[str, Any]
    report: Report
    comparisons: Sequence[Comparison | None]


def train(run: Run, progress: Progress) -> Trained:
    run.set_dataset_aside()
    # The kernels and torch run their own threads, and numpy's would spin against them.
    with threadpool_limits(1, "blas"):
        try:
            return _train(run, progress)
        except Exception as error:
            if run.processes.device.type != "cuda" or not is_gpu_failure(error):
                raise
            cause = str(error).partition("\n")[0].partition(". GPU ")[0]
            if run.options.device == "cuda" or run.processes.size > 1:
                fault = "has too little memory for this data" if isinstance(error, torch.OutOfMemoryError) else "failed"
                raise TrainingError(
                    f"the GPU {fault} ({cause}); use --device cpu, or for more memory, several GPUs with --processes"
                ) from None
        _log.warning("training again on the CPU, because the GPU failed: %s", cause)
        return _train(replace(run, processes=ONE_PROCESS), progress)


def judge_stored(run: Run, checkpoint: Checkpoint, progress: Progress) -> str | None:
    """Why the gate would refuse a version that was trained elsewhere, or None."""
    with threadpool_limits(1, "blas"):
        return gate.judge(run, checkpoint, compare_stored(_without_idle_users(run), checkpoint, progress))


def _train(run: Run, progress: Progress) -> Trained:
    began, run = time.monotonic(), _without_idle_users(run)
    _require_data(run)
    devices = {"etl": run.processes.device.type} | (
        {isgd.NAME: run.processes.devices.numba.type} if run.sizes.ratings.any() else {}
    )
    if run.options.device == "cuda" and "cpu" in devices.values():
        raise TrainingError("ISGD-MF cannot train on this GPU; it needs the gpu extra: pip install '.[gpu]'")

    live = run.live
    if live and update.is_enough(run, everything := _everything(run)):
        made = _update(run, live, everything, progress)
    else:
        made = _tune_and_refit(run, progress)

    model, now = made.model, clock.now()
    report = replace(
        made.report,
        events=run.dataset.events,
        users=int(run.sizes.users.sum()),
        items=dict(zip(model.items.domains, np.diff(model.items.starts).tolist(), strict=True)),
        seconds=round(time.monotonic() - began, 1),
    )
    settings = made.settings | asdict(run.options) | {"devices": devices, "processes": run.processes.size}
    version = f"{clock.to_datetime(now):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    checkpoint = Checkpoint(Provenance(version, now, run.dataset.snapshot_at, settings, report), model)
    progress.part(0.97, 1, "checking")
    run.make_room()
    return Trained(checkpoint, gate.judge(run, checkpoint, made.comparisons))


def _tune_and_refit(run: Run, progress: Progress) -> _Made:
    middle = 0.7 if run.sizes.ratings.any() else 0.85
    ranking = validate_ranking(run, progress.part(0, middle)) if run.sizes.likes.any() else None
    ratings = validate_ratings(run, progress.part(middle, 0.85)) if run.sizes.ratings.any() else None
    validated = [each for each in (ranking, ratings) if each]

    everything, refitting = _everything(run), progress.part(0.85, 0.97, "refitting")
    starts = {name: start for each in validated if each.fits for name, start in each.fits.hand_over(everything).items()}
    plans = (ranking.plan if ranking else None, ratings.plan if ratings else None)
    model = _refit(run, everything, *plans, refitting, starts)
    report = ranking.report if ranking else Report()
    report = replace(
        report,
        ratings=ratings.report.ratings if ratings else [],
        notes=report.notes + ["There are no ratings, so ISGD-MF was skipped."] * (not ratings),
    )
    settings = Effort(run).record | update.tuning_record(run, everything)
    settings |= {name: asdict(each) for part in validated for name, each in part.settings.items()}
    settings["half_lives"] = {domain: ranker.blend.half_life for domain, ranker in model.rankers.items()}
    return _Made(model, settings, report, [each.comparison for each in validated])


def _update(run: Run, live: Checkpoint, everything: TrainingSet, progress: Progress) -> _Made:
    plan, settings = RankingPlan.of(live, run), live.provenance.settings
    warm_starts = update.from_live_weights(run, live, plan, everything)
    model = _refit(run, everything, plan, RatingPlan.of(live), progress.part(0, 0.9, "refitting"), warm_starts)
    progress.part(0.9, 0.97, "evaluating")
    return _Made(
        model, settings | {"updates": settings["updates"] + 1}, update.kept_report(live), update.comparisons(run)
    )


def _refit(
    run: Run,
    everything: TrainingSet,
    ranking: RankingPlan | None,
    ratings: RatingPlan | None,
    progress: Progress,
    warm_starts: dict[str, WarmStart],
) -> Model:
    model = everything.model()
    if ratings:
        model = ratings.fit(run, everything, progress.part(0, 0.15), warm_start=warm_starts.pop(isgd.NAME, None))
        model = replace(model, ratings=run.set_aside(model.ratings))
    rankers = ranking.fit(run, everything, progress.part(0.15, 1), warm_starts=warm_starts) if ranking else {}
    return replace(model, rankers=rankers)


def _everything(run: Run) -> TrainingSet:
    return run.set_aside(TrainingSet.of(run.dataset, run.processes))


def _without_idle_users(run: Run) -> Run:
    """A user whose events all mean nothing would change the random draws, and so the model."""
    return replace(run, dataset=replace(run.dataset, histories=run.dataset.histories.without_empty_users()))


def _require_data(run: Run) -> None:
    likes, ratings = run.sizes.likes, run.sizes.ratings
    if not run.dataset.events:
        raise TrainingError(
            "there are no events to train on; add some with `crossrec import events` or POST /v1/events"
        )
    if not likes.any() and not ratings.any():
        raise TrainingError(
            "no event is a like or a rating; if yours have types of their own, list them in `event_types`"
        )
    if likes.any() != likes.all() or ratings.any() != ratings.all():
        raise TrainingError(f"there are too few users with likes or ratings to share out over {len(likes)} processes")
