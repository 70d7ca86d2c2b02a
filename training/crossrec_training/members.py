"""The ranking models as a search sees them: how each is fitted, and which of its settings are worth trying."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np

from crossrec.arrays import Ints
from crossrec.scoring.etl import Etl
from crossrec.scoring.histories import Histories
from crossrec.scoring.ranker import NEIGHBORS
from crossrec_training.als import AlsSettings, fit_als
from crossrec_training.etl.fit import EtlTrainer
from crossrec_training.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.neighbors import NeighborSettings, fit_neighbors
from crossrec_training.panels import Member
from crossrec_training.progress import Progress
from crossrec_training.run import Run
from crossrec_training.search import Axis, Settings, Trial

ETL, ALS, BROAD_ALS = "etl", "als", "broad_als"
Judge = Callable[[Member], float]  # a member's quality on validation

_CHECK_EVERY, _PATIENCE = 5, 20  # epochs
_EVENTS_FOR_ALL_EPOCHS, _FEWEST_EPOCHS = 1_000_000, 8


@dataclass(frozen=True)
class Family(Generic[Settings]):
    start: Settings
    axes: Sequence[Axis]
    trials: int
    time_share: float
    fit: Callable[[Histories, Ints, Settings, Progress], Member]  # on the domains that begin and end at those items
    attempt: Callable[[Histories, Ints, Settings, Judge, Progress], Trial[Settings, Member]]


def families(run: Run) -> dict[str, Family[Any]]:
    """In the order of their search."""
    seed, team = run.options.seed, run.team

    def fit_etl(histories: Histories, starts: Ints, settings: EtlSettings, progress: Progress) -> Etl:
        trainer = team.run(EtlTrainer, histories, starts, settings, seed)
        for epoch in trainer.epochs():
            progress(epoch / (settings.stop_after or settings.epochs))
        return trainer.export()

    def attempt_etl(
        histories: Histories, starts: Ints, settings: EtlSettings, judge: Judge, progress: Progress
    ) -> Trial[EtlSettings, Any]:
        trainer = team.run(EtlTrainer, histories, starts, replace(settings, stop_after=None), seed)
        return stop_early(trainer, settings, judge, progress)

    def als(histories: Histories, starts: Ints, settings: AlsSettings) -> Member:
        return team.run(fit_als, histories, starts, settings, seed)

    def neighbors(histories: Histories, starts: Ints, settings: NeighborSettings) -> Member:
        return team.run(fit_neighbors, histories, starts, settings)

    paper = run.options.recipe == "paper"
    etl_axes = (
        Axis("shrinkage", 1.4, 0.02, 3),
        Axis("cross_weight", 3, 0.03, 3),
        Axis("balance", 2.5, 0.005, 1.5),
        Axis("item_damping", 0.2, -0.1, 0.7),
    )
    # The more events there are, the less noisy each step is, and the fewer are needed.
    fewer = min(math.sqrt(_EVENTS_FOR_ALL_EPOCHS / run.dataset.events), 1)
    fast = EtlSettings(epochs=max(round(EtlSettings.epochs * fewer), _FEWEST_EPOCHS))
    etl = Family(PAPER_RECIPE if paper else fast, () if paper else etl_axes, 8, 0.58, fit_etl, attempt_etl)
    if run.options.ranker == "etl":
        return {ETL: replace(etl, trials=12, time_share=0.9)}
    als_axes = (Axis("shrinkage", 1.2, 0.05, 1.5), Axis("balance", 2, 0.002, 1), Axis("item_damping", 0.2, -0.1, 0.7))
    neighbor_axes = (
        Axis("target_damping", 0.15, -0.1, 0.9),
        Axis("count", 2, 12, 200),
        Axis("source_damping", 0.3, 0, 1),
    )
    return {
        ALS: _in_one_go(AlsSettings(), als_axes, 7, 0.3, als),
        # Only broad tastes carry over to a domain that is new to a user, and a narrow model keeps to those.
        BROAD_ALS: _in_one_go(AlsSettings(width=32, shrinkage=0.8), (), 1, 0.02, als),
        ETL: etl,
        NEIGHBORS: _in_one_go(NeighborSettings(), neighbor_axes, 7, 0.1, neighbors),
    }


def stop_early(
    trainer: EtlTrainer, settings: EtlSettings, judge: Callable[[Etl], float], progress: Progress, patience: int = 0
) -> Trial[EtlSettings, Etl]:
    """Trains until validation has not improved for `patience` epochs, and returns the best epoch's model."""
    best: Trial[EtlSettings, Etl] | None = None
    curve, patience = [], patience or min(_PATIENCE, settings.epochs // 2)
    for epoch in trainer.epochs():
        progress(epoch / settings.epochs)
        if epoch % _CHECK_EVERY == 0 or epoch == settings.epochs:
            model = trainer.export()
            curve.append((epoch, quality := judge(model)))
            if best is None or quality > best.quality:
                best = Trial(replace(settings, stop_after=epoch), model, quality)
            elif epoch - (best.settings.stop_after or 0) >= patience or not np.isfinite(quality):
                break
    assert best
    return replace(best, curve=curve)


def _in_one_go(
    start: Settings,
    axes: Sequence[Axis],
    trials: int,
    time_share: float,
    fit: Callable[[Histories, Ints, Settings], Member],
) -> Family[Settings]:
    def attempt(
        rows: Histories, starts: Ints, settings: Settings, judge: Judge, _: Progress
    ) -> Trial[Settings, Member]:
        return Trial(settings, model := fit(rows, starts, settings), judge(model))

    return Family(start, axes, trials, time_share, lambda rows, starts, each, _: fit(rows, starts, each), attempt)
