"""One training run, from a data set to a checkpoint: tune, report, refit, and put it to the release gate."""

import secrets
import time
from dataclasses import asdict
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
from crossrec_training.isgd.fit import usable_device
from crossrec_training.likes import count_likes
from crossrec_training.plans import Plan
from crossrec_training.progress import Progress
from crossrec_training.ranking import refit_rankers, tune_ranking
from crossrec_training.rating import ISGD, refit_ratings, tune_ratings
from crossrec_training.report import report_ranking, report_ratings
from crossrec_training.run import Run
from crossrec_training.team import Team


class Trained(NamedTuple):
    checkpoint: Checkpoint
    refusal: str | None  # why it should not go live


def train(run: Run, progress: Progress) -> Trained:
    # The kernels and torch run their own threads, and numpy's would spin against them.
    with threadpool_limits(1, "blas"):
        try:
            return _train(run, progress)
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"the GPU has too little memory for this data ({str(error).split('. GPU ')[0]}); "
                "use --device cpu, or share the users out over several GPUs with --processes"
            ) from None


def _train(run: Run, progress: Progress) -> Trained:
    began, dataset = time.monotonic(), run.dataset
    histories = dataset.histories
    shares = run.team.run(_describe_shares, histories)
    users, likes, ratings = shares.sum(axis=0).tolist()
    has_likes, has_ratings = likes > 0, ratings > 0
    if not dataset.events:
        raise TrainingError(
            "there are no events to train on; add some with `crossrec import events` or POST /v1/events"
        )
    if not has_likes and not has_ratings:
        raise TrainingError(
            "no event is a like or a rating; if yours have types of their own, list them in `event_types`"
        )
    if (shares.any(axis=0) != shares.all(axis=0)).any():
        raise TrainingError(f"there are too few users with likes or ratings to share out over {len(shares)} processes")
    devices = {"etl": run.team.device.type} | ({ISGD: usable_device(run.team.device).type} if has_ratings else {})
    if run.options.device == "cuda" and "cpu" in devices.values():
        raise TrainingError("ISGD-MF on CUDA needs the gpu extra: pip install '.[gpu]'")

    middle = 0.65 if has_ratings else 0.8
    ranking = tune_ranking(run, progress.part(0, middle)) if has_likes else None
    rating = tune_ratings(run, progress.part(middle, 0.8, "tuning isgd")) if has_ratings else None

    progress.part(0.8, 0.85, "evaluating")
    report: dict[str, Any] = {
        "events": dataset.events,
        "users": users,
        "items": dict(zip(dataset.items.domains, np.diff(dataset.items.starts).tolist(), strict=True)),
        "ranking": report_ranking(ranking) if ranking else [],
        "ratings": report_ratings(run, rating) if rating else [],
        "curve": [{"epoch": epoch, "quality": quality} for epoch, quality in ranking.curve] if ranking else [],
        "notes": [] if has_ratings else ["There are no ratings, so ISGD-MF was skipped."],
    }
    ranking = ranking and ranking.without_spare_members()
    plan, chosen = (ranking.plan, ranking.settings) if ranking else (Plan({}), {})
    model = Model(
        dataset.items,
        dataset.scales,
        run.team.run(count_likes, histories, len(dataset.items)),
        refit_rankers(run, plan, chosen, progress.part(0.85, 0.95, "refitting")),
        refit_ratings(run, rating, progress.part(0.95, 0.97, "refitting")) if rating else None,
    )

    progress.part(0.97, 1, "checking")
    objections = []
    if not is_finite(model):
        objections.append("the refit has weights that are not finite")
    elif run.live:
        objections += gate.against_baselines(report["ranking"], report["ratings"])
        objections += gate.against_ranking(ranking, model, run.live) if ranking else ()
        objections += gate.against_ratings(rating, model, run.live) if rating else ()

    settings = {
        **asdict(run.options),
        "devices": devices,
        "processes": run.team.size,
        "searched_on": run.searched_on,
        "recency": asdict(plan.recency),
    }
    settings |= {name: asdict(each) for name, each in (chosen | ({ISGD: rating.settings} if rating else {})).items()}
    report["seconds"] = round(time.monotonic() - began, 1)
    now = clock.now()
    version = f"{clock.to_datetime(now):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    provenance = Provenance(version, now, dataset.snapshot_at, settings, report)
    return Trained(Checkpoint(provenance, model), "; ".join(objections) or None)


def _describe_shares(histories: Histories, team: Team) -> Ints:
    """(processes, 3): the users, the likes and the ratings that each one holds."""
    return np.array(team.gather((len(histories), (histories.weights > 0).sum(), (~np.isnan(histories.ratings)).sum())))
