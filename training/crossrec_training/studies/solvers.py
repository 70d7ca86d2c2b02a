"""Alternating gradient descent against ISGD, for the three factor models (ISGD-MF's section 5.5)."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch

from crossrec.data.dataset import Dataset
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.studies.preparation import describe, in_domains
from crossrec_training.studies.results import Findings, Plot, Row, Setup, Table, means
from crossrec_training.studies.ten_fold import Fold, beside

# Eq. 14 and 15, with λ counted for each rating. As printed it counts once for a mean loss, and erases the factors.
PAPER = IsgdSettings(
    center="median", width=10, penalty=0.1, user_penalty_growth=1, item_penalty_growth=1, initial_spread=0.1
)
_ITERATIONS = {"gd": 200, "isgd": 10}  # the paper's ten leave GD far from converged, as the curves show
_RATES = (0.01, 0.03, 0.1, 0.3, 1.0, 5.0, 20.0, 50.0)
_WIDTHS, _PENALTIES = (10, 20, 30, 40, 50), (0.01, 0.03, 0.05, 0.1)


def solvers(setup: Setup) -> Findings:
    dataset, rows = in_domains(setup.dataset, setup.domains), defaultdict(list)
    for model, solver in setup.each(list(product(("svd", "svd++", "rmgm"), _ITERATIONS)), "fitting"):
        labels: Row = {"model": model, "solver": solver}
        settings = replace(PAPER, **{"epochs": _ITERATIONS[solver], **setup.options.pinned.get("isgd", {}), **labels})
        for table, row in _measure(setup, dataset, settings):
            rows[table].append(labels | row)

    def tabled(name: str, key: str, caption: str, *axes: tuple[str, str], log_x: bool = False) -> Table:
        plots = [Plot(x, y, "solver", "model", log_x) for x, y in axes]
        return Table(name, caption, means(rows[name], "model", "solver", key), plots, printed=key != "iteration")

    folds = f"The mean of {setup.folds} of ten folds, at the rate that was best on validation."
    curves = (("iteration", "training MSE"), ("seconds", "MSE"))
    tables = [
        tabled("folds", "rate", folds, ("solver", "MAE")),
        tabled(
            "rates", "rate", "Rates on validation. An empty cell is a fit that diverged.", ("rate", "MSE"), log_x=True
        ),
        tabled("widths", "width", "K, on the first fold.", ("width", "MSE"), ("width", "seconds")),
        tabled("penalties", "penalty", "λ, on the first fold.", ("penalty", "MSE")),
        tabled("convergence", "iteration", "After each iteration, on the first fold.", *curves, log_x=True),
    ]
    return Findings(tables, [describe(dataset)])


def _measure(setup: Setup, dataset: Dataset, settings: IsgdSettings) -> Iterator[tuple[str, Row]]:
    """One model with one solver. Yields rows, each with the name of its table."""
    validation, first = (Fold.of(dataset, setup.options.seed, 0, validation=each) for each in (True, False))

    def outcome(fold: Fold, **changes: Any) -> Row:
        *_, last = _fit(setup, fold, replace(settings, **changes), every_iteration=False)
        return changes | last

    outcome(first, epochs=1)  # loads the compiled code
    rates = [outcome(validation, rate=rate) for rate in _RATES]
    yield from (("rates", row) for row in rates)
    settings = replace(settings, rate=min(rates, key=lambda row: np.nan_to_num(row["MSE"], nan=np.inf))["rate"])
    for number in range(setup.folds):
        yield "folds", outcome(Fold.of(dataset, setup.options.seed, number), rate=settings.rate)
    yield from (("widths", outcome(first, width=width)) for width in _WIDTHS)
    yield from (("penalties", outcome(first, penalty=penalty)) for penalty in _PENALTIES)
    yield from (("convergence", row) for row in _fit(setup, first, settings, every_iteration=True))


def _fit(setup: Setup, fold: Fold, settings: IsgdSettings, *, every_iteration: bool) -> Iterator[Row]:
    """The set-up counts toward the time, and scoring does not."""
    seconds, start = 0.0, time.perf_counter()
    trainer = IsgdTrainer(fold.train, setup.processes, fold.dataset.items.starts, settings, setup.options.seed)
    for iteration in trainer.epochs():
        if every_iteration or iteration == settings.epochs:
            if setup.processes.device.type == "cuda":
                torch.cuda.synchronize()
            seconds += time.perf_counter() - start
            errors = beside(*(fold.by_tables(trainer, rows) for rows in (fold.held_out, fold.fitted)))
            yield {"iteration": iteration, **errors, "seconds": seconds}
            start = time.perf_counter()
