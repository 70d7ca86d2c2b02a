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

from crossrec.models.linear import solve_ridge
from crossrec_training.models.isgd import cpu
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.prior import ImplicitPrior
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.isgd.solvers import AlternatingDescent
from crossrec_training.models.isgd.step import Tables, make_steps
from crossrec_training.models.sparse import Pattern
from crossrec_training.runtime.processes import ONE_PROCESS
from tests.support.shops import checkerboard, dataset_of, interactions_of

WIDTH = 4


@given(
    seed=st.integers(0, 999),
    rate=st.sampled_from([0.01, 0.5, 50]),
    step=st.sampled_from([make_steps(), cpu._take_steps]),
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
    step(0, 1, 1, 0, np.float32(rate), *tables, np.int32([[0, 0, 1]]), np.float32([2]))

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
    patterns = [
        Pattern.of(m.indptr, m.indices, m.shape[1], ONE_PROCESS.device) for m in map(csr_matrix, (cells, cells.T))
    ]
    prior = ImplicitPrior(patterns, (ONE_PROCESS, ONE_PROCESS), torch.tensor(pulls).float(), 0.7, 3)
    prior.follow(torch.tensor(rows).float(), 8)
    mean, weights = cells / np.sqrt(np.maximum(cells.sum(1, keepdims=True), 1)), pulls / pulls.mean()
    expected = np.linalg.solve(mean.T * weights @ mean + 0.7 * np.eye(8), mean.T * weights @ rows)
    np.testing.assert_allclose(prior.table, expected, atol=1e-3)
    np.testing.assert_allclose(prior.priors, mean @ expected, atol=1e-3)


def trained(dataset, **settings):
    list(
        (
            trainer := IsgdTrainer(dataset.interactions, ONE_PROCESS, dataset.items.starts, IsgdSettings(**settings), 0)
        ).epochs()
    )
    return trainer


def fit(dataset, **settings):
    return trained(dataset, **settings).export()


@pytest.mark.parametrize("model", ["svd", "svd++", "symmetric", "rmgm"])
@pytest.mark.parametrize("solver", [{}, {"solver": "gd", "rate": 50, "epochs": 150}], ids=["isgd", "gd"])
def test_each_factor_model_learns_the_checkerboard_by_each_solver(dataset, model, solver):
    trainer, rows = trained(dataset, model=model, width=8, **solver), dataset.interactions
    served = trainer.export().predict(rows, rows.starts, rows.items.astype(np.int64))
    for predictions in (trainer.predict(rows.users, rows.items), served):
        assert np.sqrt(np.mean((predictions - rows.ratings) ** 2)) < 0.65 * rows.ratings.std()


def test_alternating_descent_steps_down_the_gradient_for_the_users_and_then_for_the_items():
    torch.manual_seed(0)
    rated, domain_of = interactions_of([[0, 2], [], [1, 2, 3], [3]]), np.int32([0, 0, 1, 1])
    ratings, tables = torch.randn(6), Tables(*(torch.rand(4, width) for width in (5, 3, 3, 3, 3, 3)))
    u, i = (torch.tensor(each).long() for each in (rated.users, rated.items))

    def mean_loss(users, items):
        offsets = users[u, 3 + torch.tensor(domain_of)[i]]
        loss = (ratings - (users[u, :2] * items[i, :2]).sum(1) - users[u, 2] - items[i, 2] - offsets) ** 2
        for rows, priors, penalties, at in ((users, *tables[2::2], u), (items, *tables[3::2], i)):
            loss = loss + (penalties[at][:, [0, 0, 1]] * (rows[at, :3] - priors[at]) ** 2).sum(1)
        return (loss + tables.user_penalties[u, 2] * offsets**2).mean() / 2

    users = tables.users - 0.3 * torch.func.grad(mean_loss, 0)(tables.users, tables.items)
    items = tables.items - 0.3 * torch.func.grad(mean_loss, 1)(users, tables.items)
    AlternatingDescent(rated, ONE_PROCESS, domain_of, ratings.numpy())(tables, 0.3)
    torch.testing.assert_close((tables.users, tables.items), (users, items))


def test_rmgm_predicts_by_one_cluster_pattern_in_domains_that_share_no_user(tmp_path):
    dataset = dataset_of(checkerboard(shared=False), tmp_path)
    trainer, rows = (
        trained(dataset, model="rmgm", width=6, user_bias_penalty=1e6, item_bias_penalty=1e6, offset_penalty=1e6),
        dataset.interactions,
    )
    users, items, model = trainer.user_prior, trainer.item_prior, trainer.export()
    for side in (users, items):
        torch.testing.assert_close(side.memberships.sum(1), torch.ones(len(side.memberships)))
    cells = (users.memberships @ (users.centers @ items.centers.T) @ items.memberships.T).numpy()
    domains = dataset.items.domain_of(rows.items)
    expected = model.means[domains] + model.spreads[domains] * cells[rows.users, rows.items]
    np.testing.assert_allclose(trainer.predict(rows.users, rows.items), expected, atol=0.01)
    assert np.corrcoef(expected, rows.ratings)[0, 1] > 0.7


def test_the_median_can_stand_in_for_the_mean(dataset):
    assert fit(dataset, center="median", epochs=1).means.tolist() == [4, 4]
    assert (fit(dataset, epochs=1).means < 3.8).all()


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
