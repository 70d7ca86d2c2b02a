import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from crossrec.scoring.linear import solve_ridge
from crossrec_training.isgd import cpu
from crossrec_training.isgd.fit import IsgdSettings, IsgdTrainer
from crossrec_training.isgd.prior import ImplicitPrior
from crossrec_training.isgd.step import take_steps
from crossrec_training.sparse import Pattern

CPU = torch.device("cpu")
WIDTH = 4


@given(
    seed=st.integers(0, 999), rate=st.sampled_from([0.01, 0.5, 50]), step=st.sampled_from([take_steps, cpu._take_steps])
)
def test_the_implicit_step_solves_its_proximal_equation(seed, rate, step):
    """θ' = θ + γ (e' g − λ (θ' − prior)), where e' is the error at θ' of the prediction linearised at θ."""
    rng = np.random.default_rng(seed)
    user, item, user_prior, item_prior = (
        rng.normal(size=size).astype(np.float32) for size in (WIDTH + 3, *[WIDTH + 1] * 3)
    )
    user_penalties, item_penalties = rng.random((2, 3), np.float32)
    before = np.concatenate([user, item]).astype(float)
    gradient = np.concatenate([item[:WIDTH], [1, 0, 1], user[:WIDTH], [1]])
    prediction = user[:WIDTH] @ item[:WIDTH] + user[WIDTH] + user[WIDTH + 2] + item[WIDTH]
    priors = np.concatenate([user_prior, [0, 0], item_prior])
    penalties = np.repeat([*user_penalties[:2], 0, user_penalties[2], *item_penalties[:2]], [WIDTH, 1, 1, 1, WIDTH, 1])

    tables = [row[None] for row in (user, item, user_prior, item_prior, user_penalties, item_penalties)]
    step(0, 1, 1, np.float32(rate), *tables, np.int32([[0, 0, 1]]), np.float32([2]))

    after = np.concatenate([user, item])
    error = 2 - (prediction + gradient @ (after - before))
    np.testing.assert_allclose((after - before) / rate, error * gradient - penalties * (after - priors), atol=2e-4)


@given(seed=st.integers(0, 999), rows=st.integers(0, 40))
def test_the_fold_in_equals_a_direct_solve(seed, rows):
    rng = np.random.default_rng(seed)
    table, chosen = rng.normal(size=(50, 12)).astype(np.float32), rng.integers(0, 50, rows)
    (weights, targets), solution = rng.random((2, rows), np.float32), np.zeros(12, np.float32)
    solve_ridge(table, chosen, weights, targets, solution)
    part = table[chosen].astype(float)
    np.testing.assert_allclose(
        solution, np.linalg.solve(np.eye(12) + part.T * weights @ part, part.T @ targets), atol=5e-3
    )


def test_the_svd_plus_plus_tables_converge_to_their_ridge_regression():
    rng = np.random.default_rng(0)
    cells, rows, pulls = rng.random((20, 8)) < 0.4, rng.normal(size=(20, 3)), rng.random(20) + 0.5
    patterns = (Pattern.of(csr_matrix(part), CPU) for part in (cells, cells.T))
    prior = ImplicitPrior(*patterns, torch.tensor(pulls).float(), 0.7, 3)
    prior.follow(torch.tensor(rows).float(), 8)
    mean, weights = cells / np.sqrt(np.maximum(cells.sum(1, keepdims=True), 1)), pulls / pulls.mean()
    expected = np.linalg.solve(mean.T * weights @ mean + 0.7 * np.eye(8), mean.T * weights @ rows)
    np.testing.assert_allclose(prior.table, expected, atol=1e-3)
    np.testing.assert_allclose(prior.priors, mean @ expected, atol=1e-3)


def fit(dataset, device=CPU, **settings):
    list(
        (trainer := IsgdTrainer(dataset.histories, dataset.items.starts, IsgdSettings(**settings), 0, device)).epochs()
    )
    return trainer.export()


def training_rmse(model, dataset):
    rows = dataset.histories
    return np.sqrt(np.mean((model.predict(rows, rows.starts, rows.items.astype(np.int64)) - rows.ratings) ** 2))


def test_the_result_does_not_depend_on_the_number_of_threads(dataset, monkeypatch):
    features = []
    for threads in (1, 4):
        monkeypatch.setattr(cpu, "CORES", threads)
        features.append(fit(dataset, epochs=3).features)
    np.testing.assert_array_equal(*features)


def test_the_papers_rate_of_50_stays_finite(dataset):
    assert np.isfinite(fit(dataset, rate=50).features).all()


def test_the_cuda_kernel_takes_the_same_steps_in_numbas_simulator():
    script = Path(__file__).with_name("simulated_cuda.py")
    done = subprocess.run(
        [sys.executable, script], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.cuda
def test_a_gpu_fits_as_well_as_the_cpu(dataset):
    on_gpu, on_cpu = (training_rmse(fit(dataset, device), dataset) for device in (torch.device("cuda"), CPU))
    assert on_gpu == pytest.approx(on_cpu, rel=0.03)
