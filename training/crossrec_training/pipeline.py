"""One training run, from a data set to a checkpoint: tune, report, refit, and put it to the release gate."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from crossrec import clock
from crossrec.arrays import Ints
from crossrec.checkpoint.format import Checkpoint, Provenance, is_finite
from crossrec.errors import TrainingError
from crossrec.scoring.histories import Histories
from crossrec.scoring.model import Model
from crossrec_training import gate
from crossrec_training.devices import is_gpu_failure
from crossrec_training.figures import Entry
from crossrec_training.likes import count_likes
from crossrec_training.plans import Plan
from crossrec_training.progress import Progress
from crossrec_training.ranking import refit_rankers, tune_ranking
from crossrec_training.rating import ISGD, refit_ratings, tune_ratings
from crossrec_training.report import report_ranking, report_ratings
from crossrec_training.run import Run
from crossrec_training.team import ALONE, Team

_log = logging.getLogger(__name__)


class Trained(NamedTuple):
    checkpoint: Checkpoint
    refusal: str | None  # why it should not go live


def train(run: Run, progress: Progress) -> Trained:
    # The kernels and torch run their own threads, and numpy's would spin against them.
    with threadpool_limits(1, "blas"):
        try:
            return _train(run, progress)
        except Exception as error:
            if run.team.device.type != "cuda" or not is_gpu_failure(error):
                raise
            cause = str(error).partition("\n")[0].partition(". GPU ")[0]
            if run.options.device == "cuda" or run.team.size > 1:
                fault = "has too little memory for this data" if isinstance(error, torch.OutOfMemoryError) else "failed"
                raise TrainingError(
                    f"the GPU {fault} ({cause}); use --device cpu, or for more memory, several GPUs with --processes"
                ) from None
        _log.warning("training again on the CPU, because the GPU failed: %s", cause)
        return _train(replace(run, team=ALONE), progress)


def _train(run: Run, progress: Progress) -> Trained:
    began, dataset = time.monotonic(), run.dataset
    users, likes, ratings = _count_evidence(run)
    devices = {"etl": run.team.device.type} | ({ISGD: run.team.devices.numba.type} if ratings else {})
    if run.options.device == "cuda" and "cpu" in devices.values():
        raise TrainingError("ISGD-MF cannot train on this GPU; it needs the gpu extra: pip install '.[gpu]'")

    middle = 0.65 if ratings else 0.8
    ranking = _choose_ranking(run, progress.part(0, middle)) if likes else _Chosen(Plan({}), {}, [], [], None)
    rating = tune_ratings(run, progress.part(middle, 0.8, "tuning isgd")) if ratings else None
    progress.part(0.8, 0.85, "evaluating")
    report: dict[str, Any] = {
        "events": dataset.events,
        "users": users,
        "items": dict(zip(dataset.items.domains, np.diff(dataset.items.starts).tolist(), strict=True)),
        "ranking": ranking.entries,
        "ratings": report_ratings(run, rating) if rating else [],
        "curve": [{"epoch": epoch, "quality": quality} for epoch, quality in ranking.curve],
        "notes": [] if ratings else ["There are no ratings, so ISGD-MF was skipped."],
    }
    # The ratings first, since their model is the smaller one to hold while the other is fitted.
    rating_model = refit_ratings(run, rating, progress.part(0.85, 0.87, "refitting")) if rating else None
    rankers = refit_rankers(run, ranking.plan, ranking.settings, progress.part(0.87, 0.97, "refitting"))
    counts = run.team.run(count_likes, dataset.histories, len(dataset.items))
    model = Model(dataset.items, dataset.scales, counts, rankers, rating_model)

    progress.part(0.97, 1, "checking")
    objections = []
    if not is_finite(model):
        objections.append("the refit has weights that are not finite")
    elif run.live:
        objections += gate.against_baselines(report["ranking"], report["ratings"])
        objections += ranking.objections(model, run.live) if ranking.objections else ()
        objections += gate.against_ratings(rating, model, run.live) if rating else ()

    chosen = ranking.settings | ({ISGD: rating.settings} if rating else {}) | {"recency": ranking.plan.recency}
    settings = asdict(run.options) | {"devices": devices, "processes": run.team.size, "searched_on": run.searched_on}
    settings |= {name: asdict(each) for name, each in chosen.items()}
    report["seconds"] = round(time.monotonic() - began, 1)
    now = clock.now()
    version = f"{clock.to_datetime(now):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    provenance = Provenance(version, now, dataset.snapshot_at, settings, report)
    return Trained(Checkpoint(provenance, model), "; ".join(objections) or None)


class _Chosen(NamedTuple):
    """What is kept of the ranking candidate. Its members would take as much memory again as the refit's."""

    plan: Plan
    settings: dict[str, Any]
    curve: list[tuple[int, float]]
    entries: list[Entry]
    objections: Callable[[Model, Checkpoint], Iterator[str]] | None


def _choose_ranking(run: Run, progress: Progress) -> _Chosen:
    candidate = tune_ranking(run, progress.part(0, 0.95))
    progress.part(0.95, 1, "evaluating")
    objections = partial(gate.against_ranking, candidate.split, gate.candidate_gains(candidate)) if run.live else None
    return _Chosen(candidate.plan, candidate.settings, candidate.curve, report_ranking(candidate), objections)


def _count_evidence(run: Run) -> list[int]:
    """The users, the likes and the ratings. Raises if there is nothing to train on."""
    shares = run.team.run(_describe_shares, run.dataset.histories)
    if not run.dataset.events:
        raise TrainingError(
            "there are no events to train on; add some with `crossrec import events` or POST /v1/events"
        )
    if not shares[:, 1:].any():
        raise TrainingError(
            "no event is a like or a rating; if yours have types of their own, list them in `event_types`"
        )
    if (shares.any(axis=0) != shares.all(axis=0)).any():
        raise TrainingError(f"there are too few users with likes or ratings to share out over {len(shares)} processes")
    return list(shares.sum(axis=0).tolist())


def _describe_shares(histories: Histories, team: Team) -> Ints:
    """(processes, 3): the users, the likes and the ratings that each one holds."""
    return np.array(team.gather((len(histories), (histories.weights > 0).sum(), (~np.isnan(histories.ratings)).sum())))
