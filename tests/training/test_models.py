"""What every ranking model must do."""

import numpy as np
import pytest

from crossrec.models.base import BY_DOMAIN
from crossrec.models.blend import UserGroup
from crossrec.models.inputs import ModelInput
from crossrec.models.registry import MODELS_BY_TAG
from crossrec_training.evaluation.splits import split_log
from crossrec_training.models.als import AlsSettings, fit_als
from crossrec_training.models.likes import Likes
from crossrec_training.models.neighbors import NeighborSettings, fit_neighbors
from crossrec_training.models.registry import MODELS
from crossrec_training.options import Options
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS, Processes
from crossrec_training.tuning.blending import is_informative
from crossrec_training.tuning.samples import Sample
from tests.support.shops import ITEMS_PER_TASTE

FROM_LIKES = [name for name, spec in MODELS.items() if spec.scorer.signals == BY_DOMAIN and not spec.judged_on]


def fitted(name, run, training, only=""):
    start = MODELS[name].search_space(run.options, run.events).start
    return run.fit(MODELS[name].fit, training, training.bounds(only), start, lambda epoch: False)


def finds_the_taste(sample, scores):
    return np.mean(sample.ranks(sample.total([scores], [1])) < ITEMS_PER_TASTE) > 0.9


@pytest.mark.parametrize("name", [name for name, spec in MODELS.items() if spec.groups and spec.scorer.personal])
def test_a_model_tells_a_users_next_purchases_from_a_strangers(gift_log, name):
    split = split_log(gift_log, ONE_PROCESS, 0)
    model = fitted(name, Run(gift_log, Options(), ONE_PROCESS), split.training)
    group = (MODELS[name].judged_on or [UserGroup.WARM])[0]
    cases = split.timed["gifts"].carts[0] if group == UserGroup.BASKET else split.tuning["gifts", group]
    assert is_informative(
        Sample.of(cases, split.training, "gifts"), {name: model}, {name: np.ones(len(model.signals), np.float32)}
    )


def test_a_checkpoint_can_hold_every_model_that_is_trained():
    assert {spec.scorer for spec in MODELS.values()} == set(MODELS_BY_TAG.values())


@pytest.mark.parametrize("name", FROM_LIKES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_model_finds_the_checkerboard_within_and_across_domains(dataset, name, device):
    run = Run(dataset, Options(device), Processes.on(device))
    split = split_log(dataset, run.processes, 0)
    model = fitted(name, run, split.training)
    assert len(split.tuning) == 4
    for (domain, group), cases in split.tuning.items():
        sample = Sample.of(cases, split.training, domain)
        assert finds_the_taste(sample, sample.signals(model)[group == UserGroup.COLD])


@pytest.mark.parametrize("name", FROM_LIKES)
@pytest.mark.parametrize("domain", ["books", "films"])
def test_a_model_that_is_fitted_on_one_domain_knows_that_one_alone(dataset, name, domain):
    split = split_log(dataset, ONE_PROCESS, 0)
    model = fitted(name, Run(dataset, Options(), ONE_PROCESS), split.training, domain)
    sample = Sample.of(split.tuning[domain, UserGroup.WARM], split.training, domain)
    own, others = sample.signals(model)
    assert finds_the_taste(sample, own)
    assert np.ptp(others.negatives, axis=0).max() < 1e-6


@pytest.mark.filterwarnings("ignore:OpenBLAS")
def test_als_and_its_fold_in_score_as_the_implicit_library_does(dataset):
    from implicit.cpu.als import AlternatingLeastSquares

    likes, settings = (
        Likes.of(dataset.interactions, ONE_PROCESS, dataset.items.starts),
        AlsSettings(width=3, balance=1, iterations=60),
    )
    ours = fit_als(dataset.interactions, ONE_PROCESS, likes.starts, settings, 0)
    confidence = likes.scaled(likes.per_user**-settings.user_damping, ours.item_confidence)
    confidence.data += 1
    theirs = AlternatingLeastSquares(
        3, settings.shrinkage * likes.noise_level(confidence), iterations=settings.iterations, random_state=0
    )
    theirs.fit(confidence, show_progress=False)
    expected = theirs.recalculate_user(np.arange(confidence.shape[0]), confidence) @ theirs.item_factors.T
    liked = dataset.interactions.where(dataset.interactions.weights > 0)
    queries = ours.queries(
        ModelInput(dataset.histories, liked, dataset.items.span(0)), np.ones((len(liked), 2), np.float32)
    )
    np.testing.assert_allclose(queries @ ours.table.T, expected, atol=2e-3)


def test_neighbours_are_the_largest_entries_of_the_dense_similarity(dataset):
    likes, settings = Likes.of(dataset.interactions, ONE_PROCESS, dataset.items.starts), NeighborSettings(count=6)
    found, cells = fit_neighbors(dataset.interactions, ONE_PROCESS, likes.starts, settings), likes.matrix.toarray()
    spans = [dataset.items.span(domain) for domain in range(2)]
    damped = np.hstack(
        [cells[:, span] * cells[:, span].sum(1, keepdims=True) ** -settings.user_damping for span in spans]
    )
    dense = (
        cells.T
        @ damped
        * np.outer(
            *(np.maximum(cells.sum(0), 1) ** -power for power in (settings.source_damping, settings.target_damping))
        )
    )
    np.fill_diagonal(dense, 0)
    for item in range(spans[0].stop):
        row = slice(*found.starts[item : item + 2])
        best = np.concatenate([np.sort(dense[item, span])[-count:] for span, count in zip(spans, (6, 3), strict=True)])
        np.testing.assert_allclose(found.similarities[row], dense[item, found.items[row]], rtol=1e-4)
        np.testing.assert_allclose(np.sort(found.similarities[row]), np.sort(best[best > 0]), rtol=1e-4)
