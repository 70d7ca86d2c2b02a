"""Alternating gradient descent against ISGD, for the three factor models (ISGD-MF's section 5.5)."""

import time
from dataclasses import replace
from itertools import product
from typing import Any

import torch

from crossrec_training.isgd.fit import IsgdTrainer
from crossrec_training.isgd.settings import IsgdSettings
from crossrec_training.studies.preparation import describe, in_domains
from crossrec_training.studies.results import Findings, Plot, Row, Setup, Table, means
from crossrec_training.studies.ten_fold import Fold, beside

# Eq. 14 and 15, with λ counted for each rating. As printed it counts once for a mean loss, and erases the factors.
PAPER = IsgdSettings(
    center="median", width=10, penalty=0.1, user_penalty_growth=1, item_penalty_growth=1, initial_spread=0.1
)
_ITERATIONS = {"gd": 200, "isgd": 10}  # the paper's ten leave GD far from converged, as the curves show
_METHODS: list[tuple[Any, Any]] = list(product(("svd", "svd++", "rmgm"), _ITERATIONS))
_RATES = (0.01, 0.03, 0.1, 0.3, 1.0, 5.0, 20.0, 50.0)
_AXES = {"width": (10, 20, 30, 40, 50), "penalty": (0.01, 0.03, 0.05, 0.1)}


def solvers(setup: Setup) -> Findings:
    dataset, seed = in_domains(setup.dataset, setup.domains), setup.options.seed
    base = replace(PAPER, **setup.options.pinned.get("isgd", {}))
    validation, first = Fold.of(dataset, seed, 0, validation=True), Fold.of(dataset, seed, 0)
    rates: list[Row] = []
    curves: list[Row] = []
    folds: list[Row] = []
    sweeps: dict[str, list[Row]] = {name: [] for name in _AXES}
    for model, solver in setup.each(_METHODS, "fitting"):
        labels, settings = (
            {"model": model, "solver": solver},
            replace(base, model=model, solver=solver, epochs=_ITERATIONS[solver]),
        )
        _fit(setup, first, replace(settings, epochs=1))  # loads the compiled code
        tried = means(
            [labels | {"rate": rate} | _fit(setup, validation, replace(settings, rate=rate)) for rate in _RATES],
            *labels,
            "rate",
        )
        best = min(tried, key=lambda row: row["MSE"] or float("inf"))["rate"]
        rates, settings = rates + tried, replace(settings, rate=best)
        curve: list[Row] = []
        _fit(setup, first, settings, curve)
        curves += [labels | point for point in curve]
        folds += [
            labels | {"rate": best} | _fit(setup, Fold.of(dataset, seed, n), settings) for n in range(setup.folds)
        ]
        for name, values in _AXES.items():
            changes: list[dict[str, Any]] = [{name: value} for value in values]
            sweeps[name] += [labels | change | _fit(setup, first, replace(settings, **change)) for change in changes]

    def by(x: str, *figures: str, log_x: bool = False) -> list[Plot]:
        return [Plot(x, figure, "solver", "model", log_x) for figure in figures]

    tables = [
        Table(
            "folds",
            f"The mean of {setup.folds} of ten folds, "
            f"after {_ITERATIONS['gd']} iterations of GD or {_ITERATIONS['isgd']} of ISGD, "
            "at the rate that was best on validation.",
            means(folds, "model", "solver", "rate"),
            by("solver", "MAE"),
        ),
        Table(
            "rates",
            "Each rate on validation. An empty cell is a fit that diverged.",
            rates,
            by("rate", "MSE", log_x=True),
        ),
        Table(
            "widths",
            "K, on the first fold.",
            means(sweeps["width"], "model", "solver", "width"),
            by("width", "MSE", "seconds"),
        ),
        Table(
            "penalties",
            "λ, on the first fold.",
            means(sweeps["penalty"], "model", "solver", "penalty"),
            by("penalty", "MSE"),
        ),
        Table(
            "convergence",
            "After each iteration, on the first fold.",
            means(curves, "model", "solver", "iteration"),
            [*by("iteration", "training MSE", log_x=True), *by("seconds", "MSE", log_x=True)],
            printed=False,
        ),
    ]
    return Findings(tables, [describe(dataset)])


def _fit(setup: Setup, fold: Fold, settings: IsgdSettings, curve: list[Row] | None = None) -> Row:
    """The set-up counts toward the time, and scoring does not."""
    seconds, start, point = 0.0, time.perf_counter(), {}
    trainer = IsgdTrainer(fold.train, setup.team, fold.dataset.items.starts, settings, setup.options.seed)
    for iteration in trainer.epochs():
        if curve is not None or iteration == settings.epochs:
            if setup.team.device.type == "cuda":
                torch.cuda.synchronize()
            seconds += time.perf_counter() - start
            point = beside(*(fold.by_tables(trainer, rows) for rows in (fold.held_out, fold.fitted))) | {
                "seconds": seconds
            }
            if curve is not None:
                curve.append({"iteration": iteration} | point)
            start = time.perf_counter()
    return point
