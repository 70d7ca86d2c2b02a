"""Algorithm 1 of the ISGD-MF paper: eq. 16, minimised by a series of convex programs."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.errors import InvalidInputError, TrainingError
from crossrec_training.studies.extras import require
from crossrec_training.studies.preparation import densest_corner, describe, in_domains
from crossrec_training.studies.results import Findings, Plot, Setup, Table
from crossrec_training.studies.ten_fold import Fold, beside

MOST_TERMS = 25_000  # ratings × K; a program of this size takes seconds, and the time grows faster than the size
_WIDTH, _PENALTY, _ITERATIONS, _TOLERANCE = 5, 0.005, 30, 1e-5


class Point(NamedTuple):
    """Rows are [factors, bias]."""

    users: Floats
    items: Floats

    def predict(self, users: Ints, items: Ints) -> Floats:
        x, w = self.users[users], self.items[items]
        terms: Floats = (x[:, :-1] * w[:, :-1]).sum(axis=1) + x[:, -1] + w[:, -1]
        return terms

    def objective(self, users: Ints, items: Ints, targets: Floats, penalty: float) -> float:
        """Eq. 15, over the observed ratings."""
        errors = self.predict(users, items) - targets
        return float(np.mean(errors**2) + penalty * sum((side**2).sum() for side in self)) / 2


def successive_programs(start: Point, users: Ints, items: Ints, targets: Floats, penalty: float) -> Iterator[Point]:
    """Yields each program's solution until the objective settles. `targets` are the ratings less μ.

    The paper's constraint 17 bounds the error from one side, and its eq. 20 needs positive factors. Here
    x·w = (‖x + w‖² − ‖x − w‖²) / 4, and a tangent at the last point stands in for whichever square is subtracted. That
    gives a convex bound on the error from each side. Both are tight at the last point, so the objective cannot rise.
    """
    if (terms := len(targets) * (start.users.shape[1] - 1)) > MOST_TERMS:
        raise InvalidInputError(
            f"Algorithm 1 takes at most {MOST_TERMS:,} ratings × factors, and this matrix has {terms:,}; "
            "choose a smaller --corner"
        )
    point, gain = start, np.inf
    while gain >= _TOLERANCE:
        last, point = point, _solve_around(point, users, items, targets, penalty)
        gain = last.objective(users, items, targets, penalty) - point.objective(users, items, targets, penalty)
        yield point


def _solve_around(last: Point, users: Ints, items: Ints, targets: Floats, penalty: float) -> Point:
    """Eq. 21. `bound` is the paper's t."""
    cp = require("cvxpy", "convex")
    x, w, bound = cp.Variable(last.users.shape), cp.Variable(last.items.shape), cp.Variable(len(targets))

    def square_and_tangent(sign: int) -> tuple[Any, Any]:
        now, before = x[users, :-1] + sign * w[items, :-1], last.users[users, :-1] + sign * last.items[items, :-1]
        return cp.sum(cp.square(now), axis=1) / 4, cp.sum(cp.multiply(before, 2 * now - before), axis=1) / 4

    (plus, plus_tangent), (minus, minus_tangent) = square_and_tangent(1), square_and_tangent(-1)
    rest = x[users, -1] + w[items, -1] - targets
    program = cp.Problem(
        cp.Minimize(cp.sum_squares(bound) + len(targets) * penalty * (cp.sum_squares(x) + cp.sum_squares(w))),
        [plus - minus_tangent + rest <= bound, minus - plus_tangent - rest <= bound],
    )
    program.solve(solver=cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND)
    if x.value is None:
        raise TrainingError(f"the convex solver gave up: {program.status}")
    return Point(x.value, w.value)


def convex(setup: Setup) -> Findings:
    dataset = in_domains(setup.dataset, setup.domains)
    corner, rng = densest_corner(dataset, setup.corner), np.random.default_rng(setup.options.seed)
    fold, rows = Fold.of(corner, setup.options.seed, 0), corner.histories
    median = float(np.median(rows.ratings[fold.fitted]))
    known = (rows.users[fold.fitted], rows.items[fold.fitted], rows.ratings[fold.fitted] - median)
    start = Point(*(rng.normal(0, 0.3, (size, _WIDTH + 1)) for size in (len(rows), len(corner.items))))
    table, began, points = [], time.perf_counter(), successive_programs(start, *known, _PENALTY)
    for iteration, point in zip(setup.each(range(1, _ITERATIONS + 1), "solving"), points, strict=False):
        predictions = median + point.predict(rows.users, rows.items)
        errors = beside(*(fold.figures(predictions[part], part) for part in (fold.held_out, fold.fitted)))
        objective, seconds = point.objective(*known, _PENALTY), time.perf_counter() - began
        table.append({"iteration": iteration, "objective": objective, **errors, "seconds": seconds})
    caption = (
        f"Algorithm 1 on the densest corner of the rating matrix, with K = {_WIDTH}, "
        f"λ = {_PENALTY} and a tenth held out."
    )
    return Findings([Table("iterations", caption, table, [Plot("iteration", "objective")])], [describe(corner)])
