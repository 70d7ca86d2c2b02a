from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from crossrec.scoring.members import rows_for
from crossrec_training.etl.fit import EtlTrainer
from crossrec_training.etl.losses import Reconstruction, adversarial_loss, squared_loss
from crossrec_training.etl.network import carried_codes
from crossrec_training.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.likes import Likes
from crossrec_training.members import stop_early
from crossrec_training.progress import Progress
from crossrec_training.sparse import Pattern, sparse_product
from tests.support.shops import histories_of

CPU = torch.device("cpu")


def random_likes(domains, users=40):
    """Ten items a domain. Many users are missing from some domain."""
    rng = np.random.default_rng(0)
    chosen = [rng.choice(10 * domains, rng.integers(1, 6), replace=False) for _ in range(users)]
    histories = histories_of([{int(item): rng.choice([0.25, 1]) for item in items} for items in chosen])
    return histories, Likes.of(histories, np.arange(domains + 1) * 10)


@pytest.mark.parametrize("domains", [1, 2, 3])
@pytest.mark.parametrize("recipe", [EtlSettings(), PAPER_RECIPE], ids=["fast", "paper"])
def test_the_serving_code_scores_like_the_torch_model(domains, recipe):
    histories, likes = random_likes(domains)
    trainer = EtlTrainer(likes, replace(recipe, width=16, epochs=2), 0, CPU)
    list(trainer.epochs())
    with torch.no_grad():
        for parameter in (parameter for domain in trainer.domains for parameter in domain.parameters()):
            parameter += 0.2 * torch.randn_like(parameter)  # so that no layer is still near the identity
        codes = [
            domain.encode(rows.pattern, rows.weights)
            for domain, rows in zip(trainer.domains, trainer.likes, strict=True)
        ]
        carried = carried_codes(
            trainer.domains, codes, [(rows.pattern.lengths > 0).float()[:, None] for rows in trainer.likes]
        )
        served = trainer.export()
        for n, domain in enumerate(trainer.domains):
            expected = (0.7 * domain.decode(codes[n]) + 0.4 * domain.decode(carried[n])) @ domain.table.T
            target = slice(10 * n, 10 * n + 10)
            queries = served.queries(histories, target, np.tile(np.float32([0.7, 0.4]), (len(histories), 1)))
            np.testing.assert_allclose(queries @ rows_for(served, target).T, expected, atol=1e-4)


def test_the_fast_loss_and_its_gradient_equal_a_dense_computation():
    torch.manual_seed(0)
    liked = torch.rand(12, 30) < 0.2
    liked[3] = False
    pattern = Pattern.of(csr_matrix(liked.numpy()), CPU)
    table, *states = (torch.randn(rows, 5, dtype=torch.float64, requires_grad=True) for rows in (30, 12, 12))
    attempts = [
        Reconstruction(each, torch.rand(12).double(), 20 * torch.rand(liked.sum()), torch.rand(liked.sum()))
        for each in states
    ]

    dense = 0
    for attempt in attempts:
        scores = attempt.states @ table.T
        weights, shares = (torch.zeros(12, 30).masked_scatter(liked, part).double() for part in attempt[2:])
        cells = shares * weights * (1 - scores) ** 2 + (1 - shares) * scores**2
        dense = dense + cells.sum(1) @ attempt.user_weights

    fast = squared_loss(table, pattern, attempts)
    torch.testing.assert_close(fast, dense)
    torch.testing.assert_close(*(torch.autograd.grad(loss, [table, *states]) for loss in (fast, dense)))


def test_the_sparse_input_layer_has_the_gradient_of_a_dense_one():
    matrix = csr_matrix(np.float64([[0, 2, 0], [0, 0, 0], [1, 3, 0]]))
    pattern, table = Pattern.of(matrix, CPU), torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(
        sparse_product(pattern, torch.tensor(matrix.data), table), torch.tensor(matrix.toarray()) @ table
    )
    assert torch.autograd.gradcheck(lambda table: sparse_product(pattern, torch.tensor(matrix.data), table), table)


def test_the_penalty_keeps_the_maps_orthogonal():
    def departure(weight):
        settings = EtlSettings(width=8, epochs=30, layer_rate=0.5, cross_weight=1, orthogonality_weight=weight)
        list((trainer := EtlTrainer(random_likes(2)[1], settings, 0, CPU)).epochs())
        return float((trainer.domains[0].map.T @ trainer.domains[0].map - torch.eye(8)).detach().norm())

    assert departure(10) < departure(0) / 3


def test_the_adversarial_loss_rewards_a_discriminator_that_is_right():
    sure = torch.tensor([4.0])
    assert adversarial_loss(sure, from_prior=True) == pytest.approx(-float(sure.sigmoid().log()), rel=1e-4)
    assert adversarial_loss(sure, from_prior=False) == pytest.approx(-float((1 - sure.sigmoid()).log()), rel=1e-4)


def test_the_adversarial_prior_has_a_say_in_the_fit():
    def table(weight):
        list((trainer := EtlTrainer(random_likes(1)[1], EtlSettings(width=8, prior_weight=weight), 0, CPU)).epochs())
        return trainer.export().table

    assert not np.allclose(table(1), table(50), atol=1e-3)


def test_early_stopping_ends_the_run_and_keeps_the_best_epoch():
    settings, figures = EtlSettings(width=8, epochs=100), iter([1, 3, 2, 2, 2, 2])
    trial = stop_early(EtlTrainer(random_likes(2)[1], settings, 0, CPU), settings, lambda _: next(figures), Progress())
    assert (trial.settings.stop_after, trial.curve[-1][0]) == (10, 30)
    list((again := EtlTrainer(random_likes(2)[1], trial.settings, 0, CPU)).epochs())
    np.testing.assert_array_equal(again.export().table, trial.fitted.table)
