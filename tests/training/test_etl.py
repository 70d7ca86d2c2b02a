from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from crossrec.models.inputs import ModelInput
from crossrec_training.models.base import Epoch
from crossrec_training.models.etl.batches import rows_by_domain
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.losses import Reconstruction, adversarial_loss, squared_loss
from crossrec_training.models.etl.network import Autoencoder, carried_codes, make_discriminator
from crossrec_training.models.etl.objective import Objective, draw
from crossrec_training.models.etl.settings import ETL_VARIANTS, PAPER_RECIPE, EtlSettings, Prior, Transform
from crossrec_training.models.likes import Likes
from crossrec_training.models.sparse import Pattern, sparse_product
from crossrec_training.runtime.cuda import Replay
from crossrec_training.runtime.devices import Devices
from crossrec_training.runtime.processes import ONE_PROCESS, Processes
from crossrec_training.tuning.early_stopping import EarlyStopping
from tests.support.shops import interactions_of


def random_likes(domains, users=40):
    """Ten items a domain. Many users are missing from some domain."""
    rng = np.random.default_rng(0)
    chosen = [rng.choice(10 * domains, rng.integers(1, 6), replace=False) for _ in range(users)]
    return interactions_of([{int(item): rng.choice([0.25, 1]) for item in items} for items in chosen])


def trainer_for(domains, settings, histories=None):
    return EtlTrainer(histories or random_likes(domains), ONE_PROCESS, np.arange(domains + 1) * 10, settings, 0)


def trained(domains, settings, histories=None):
    list((trainer := trainer_for(domains, settings, histories)).epochs())
    return trainer


def pattern_of(cells):
    matrix = csr_matrix(cells)
    return Pattern.of(matrix.indptr, matrix.indices, matrix.shape[1], ONE_PROCESS.device)


@pytest.mark.parametrize("domains", [1, 2, 3])
@pytest.mark.parametrize("recipe", [EtlSettings(), PAPER_RECIPE], ids=["fast", "paper"])
@pytest.mark.parametrize("transform", get_args(Transform))
def test_the_serving_code_scores_like_the_torch_model(domains, recipe, transform):
    histories, trainer = (
        random_likes(domains),
        trained(domains, replace(recipe, width=16, epochs=2, transform=transform)),
    )
    with torch.no_grad():
        for parameter in (parameter for domain in trainer.domains for parameter in domain.parameters()):
            parameter += 0.2 * torch.randn_like(parameter)  # so that no layer is still near the identity
        codes, present = trainer.codes(), [rows.take(torch.arange(40)).present for rows in trainer.rows]
        carried = carried_codes(trainer.domains, codes, present)
        served = trainer.export()
        for n, domain in enumerate(trainer.domains):
            expected = (0.7 * domain.decode(codes[n]) + 0.4 * domain.decode(carried[n])) @ domain.table.T
            target = slice(10 * n, 10 * n + 10)
            queries = served.queries(
                ModelInput(None, histories, target), np.tile(np.float32([0.7, 0.4]), (len(histories), 1))
            )
            np.testing.assert_allclose(queries @ served.rows_of(target).T, expected, atol=1e-4)


def test_the_fast_loss_and_its_gradient_equal_a_dense_computation():
    torch.manual_seed(0)
    liked = torch.rand(12, 30) < 0.2
    liked[3] = False
    pattern = pattern_of(liked.numpy())
    table, *states = (torch.randn(rows, 5, dtype=torch.float64, requires_grad=True) for rows in (30, 12, 12))
    attempts = [Reconstruction(each, torch.rand(12).double(), torch.rand(liked.sum())) for each in states]

    dense, taus = 0, 20 * torch.rand(liked.sum())
    for attempt in attempts:
        scores = attempt.states @ table.T
        weights, shares = (
            torch.zeros(12, 30).masked_scatter(liked, part).double() for part in (taus, attempt.like_shares)
        )
        cells = shares * weights * (1 - scores) ** 2 + (1 - shares) * scores**2
        dense = dense + cells.sum(1) @ attempt.user_weights

    fast = squared_loss(table, pattern, taus, attempts)
    torch.testing.assert_close(fast, dense)
    torch.testing.assert_close(*(torch.autograd.grad(loss, [table, *states]) for loss in (fast, dense)))


def test_the_sparse_input_layer_has_the_gradient_of_a_dense_one():
    matrix = csr_matrix(np.float64([[0, 2, 0], [0, 0, 0], [1, 3, 0]]))
    pattern, table = pattern_of(matrix), torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(
        sparse_product(pattern, torch.tensor(matrix.data), table), torch.tensor(matrix.toarray()) @ table
    )
    assert torch.autograd.gradcheck(lambda table: sparse_product(pattern, torch.tensor(matrix.data), table), table)


def test_the_penalty_keeps_the_maps_orthogonal():
    def departure(weight):
        settings = EtlSettings(width=8, epochs=30, layer_rate=0.5, cross_weight=1, orthogonality_weight=weight)
        trainer = trained(2, settings)
        return float((trainer.domains[0].map.T @ trainer.domains[0].map - torch.eye(8)).detach().norm())

    assert departure(10) < departure(0) / 3


def test_the_adversarial_loss_rewards_a_discriminator_that_is_right():
    sure = torch.tensor([4.0])
    assert adversarial_loss(sure, 1, from_prior=True) == pytest.approx(-float(sure.sigmoid().log()), rel=1e-4)
    assert adversarial_loss(sure, 1, from_prior=False) == pytest.approx(-float((1 - sure.sigmoid()).log()), rel=1e-4)


def test_the_adversarial_prior_has_a_say_in_the_fit():
    def table(weight):
        return trained(1, EtlSettings(width=8, prior_weight=weight)).export().table

    assert not np.allclose(table(1), table(50), atol=1e-3)


def test_early_stopping_ends_the_run_and_keeps_the_best_epoch():
    settings, figures = EtlSettings(width=8, epochs=100), iter([1, 3, 2, 2, 2, 2])
    stopping, trainer = EarlyStopping(lambda _: next(figures)), trainer_for(2, settings)
    last = next(number for number in trainer.epochs() if stopping(Epoch(number, 100, trainer.export)))
    assert (stopping.best.epoch, last) == (10, 30)
    np.testing.assert_array_equal(
        trained(2, replace(settings, stop_after=10)).export().table, stopping.best_model.table
    )


@pytest.mark.parametrize("transform", ["linear_equivalent", "nonlinear_equivalent"])
def test_an_equivalent_transformation_brings_a_code_back_where_its_unconstrained_twin_does_not(transform):
    def drift(transform):
        settings = replace(PAPER_RECIPE, width=8, epochs=150, learning_rate=0.01, transform=transform)
        (x, y), code = (trainer := trained(2, settings)).domains, trainer.codes()[0]
        return float(((x.inward(y.outward(y.inward(x.outward(code)))) - code).norm() / code.norm()).detach())

    assert drift(transform) < drift(transform.removesuffix("_equivalent")) / 2


@pytest.mark.parametrize(
    ("prior", "mean", "variance"),
    [("gaussian", 0, 1), ("laplace", 0, 2), ("uniform", 0.5, 1 / 12), ("mixture", 1.5, 3.25)],
)
def test_each_prior_has_its_moments_and_a_say_in_the_fit(prior, mean, variance):
    torch.manual_seed(0)
    sample = draw(prior, torch.empty(100_000))
    assert (float(sample.mean()), float(sample.var())) == pytest.approx((mean, variance), abs=0.04)
    other = next(each for each in get_args(Prior) if each != prior)
    assert not np.allclose(
        *(trained(1, EtlSettings(width=8, epochs=3, prior=each)).export().table for each in (prior, other))
    )


@pytest.mark.parametrize(
    ("variant", "crosses"), [("etl", True), ("etl-jrl", True), ("aae++", False), ("aae", False), ("cdae", False)]
)
def test_only_the_variants_with_cross_generation_let_one_domain_shape_the_other(variant, crosses):
    histories, settings = (
        random_likes(2),
        EtlSettings(width=8, epochs=5, loss="cross_entropy", input_damping=0, **ETL_VARIANTS[variant]),
    )
    # The same users and counts, with other items in the second domain.
    turned = replace(histories, items=np.where(histories.items < 10, histories.items, 29 - histories.items))
    first, second = (trained(2, settings, each).export().table[:10] for each in (histories, turned))
    assert np.allclose(first, second, atol=1e-5) != crosses


def test_the_rating_loss_learns_low_ratings_as_well_as_high_ones(dataset):
    rows, span = dataset.interactions, dataset.items.span(0)
    list(
        (
            trainer := EtlTrainer(rows, ONE_PROCESS, dataset.items.starts, EtlSettings(width=8, loss="ratings"), 0)
        ).epochs()
    )
    model, here = trainer.export(), rows.items < span.stop
    queries = model.queries(ModelInput(None, rows.likes, span), np.tile(np.float32([1, 0]), (len(rows), 1)))
    scores = np.einsum("ij,ij->i", queries[rows.users[here]], model.table[rows.items[here]])
    assert np.corrcoef(scores, rows.ratings[here])[0, 1] > 0.85


@pytest.mark.parametrize("loss", ["squared", "cross_entropy", "ratings"])
def test_a_padded_batch_has_the_loss_and_the_gradients_of_an_exact_one(dataset, loss):
    settings = EtlSettings(width=8, loss=loss, dropout=0, prior_weight=0, epochs=1)
    list((trainer := EtlTrainer(dataset.interactions, ONE_PROCESS, dataset.items.starts, settings, 0)).epochs())
    users, parameters = torch.tensor([7, 300, 2, 150, 300]), [p for d in trainer.domains for p in d.parameters()]

    def outcome(room):
        value = Objective(
            trainer.domains, [], [rows.take(users, room) for rows in trainer.rows], settings
        ).of_autoencoders(1)
        return value, torch.autograd.grad(value, parameters)

    torch.testing.assert_close(outcome(64), outcome(0), rtol=1e-4, atol=1e-4)


def test_a_batch_that_does_not_fit_is_halved_until_it_does(dataset, monkeypatch):
    step, sizes = EtlTrainer._step, []

    def cramped(self, users, train_critics):
        sizes.append(users.shape[1])
        if sizes[-1] > room:
            raise torch.OutOfMemoryError
        step(self, users, train_critics)

    monkeypatch.setattr(EtlTrainer, "_step", cramped)
    settings, room = EtlSettings(width=8, epochs=1, batch_size=300), 80
    list(EtlTrainer(dataset.interactions, ONE_PROCESS, dataset.items.starts, settings, 0).epochs())
    assert sizes == [300, 150, 75, 75, 75, 75]
    room = 1
    with pytest.raises(torch.OutOfMemoryError):
        list(EtlTrainer(dataset.interactions, ONE_PROCESS, dataset.items.starts, settings, 0).epochs())


@pytest.mark.parametrize("loss", ["squared", "cross_entropy", "ratings"])
def test_a_padded_step_reads_no_value_on_the_host(dataset, loss):
    """Tensors on the meta device have shapes and no values, so whatever would wait for a GPU fails there."""
    meta, settings = Processes(Devices(*[torch.device("meta")] * 2)), EtlSettings(width=8, loss=loss)
    likes = Likes.of(dataset.interactions, meta, dataset.items.starts)
    rows, users = rows_by_domain(likes, likes.matrix.data), torch.arange(5, device=meta.device)
    domains = [Autoencoder(np.ones(90, np.float32), settings).to(meta.device) for _ in rows]
    critics = [make_discriminator(8).to(meta.device) for _ in rows]
    objective = Objective(domains, critics, [each.take(users, 64) for each in rows], settings)
    (objective.of_autoencoders(1) + objective.of_discriminators()).backward()
    assert all(parameter.grad is not None for part in (*domains, *critics) for parameter in part.parameters())
    with pytest.raises(RuntimeError, match="meta"):
        rows[0].take(users)


def test_the_loop_that_feeds_a_cuda_graph_fits_the_same_model(dataset, monkeypatch):
    """The stand-in keeps the first step that it is given, as a graph does, so stale inputs would show."""

    def replay(self, step):
        vars(self).setdefault("recorded", step)()

    monkeypatch.setattr(Replay, "__call__", replay)
    tables, settings = [], EtlSettings(width=8, epochs=3, dropout=0, prior_weight=0, batch_size=7)
    for replayed in (False, True):
        trainer = EtlTrainer(dataset.interactions, ONE_PROCESS, dataset.items.starts, settings, 0)
        trainer._replayed = replayed
        monkeypatch.setattr(torch, "rand_like", torch.ones_like)  # padding would use up other random numbers
        list(trainer.epochs())
        tables.append(trainer.export().table)
    assert min(trainer._rooms) > 0
    np.testing.assert_allclose(*tables, atol=0.01 * np.abs(tables[0]).max())
