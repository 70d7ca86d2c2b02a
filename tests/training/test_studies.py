import json
import sys
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crossrec.errors import CrossrecError, InvalidInputError, TrainingError
from crossrec.models.popularity import Popularity
from crossrec_training.models.similarities import most_similar
from crossrec_training.options import Options
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.runtime.progress import Progress
from crossrec_training.studies import convex, latents, solvers
from crossrec_training.studies.catalog import STUDIES, run_study
from crossrec_training.studies.leave_one_out import Holdout, figures
from crossrec_training.studies.preparation import in_domains, shared_core
from crossrec_training.studies.results import Setup
from crossrec_training.studies.ten_fold import Fold
from crossrec_training.studies.writing import write_findings
from crossrec_training.tuning.variants import read_variants
from tests.support.shops import checkerboard, dataset_of, event


@pytest.fixture(scope="module")
def core(dataset):
    return shared_core(dataset)


def test_the_preparation_keeps_shared_users_with_five_likes_of_items_that_five_of_them_like(tmp_path):
    def likes(users, domain, items, rating=3):
        return [event(user, domain, item, rating=rating) for user in users for item in items]

    regulars, usual = [f"u{n}" for n in range(20)], list("abcde")
    events = likes(regulars, "books", usual) + likes(regulars, "films", usual)
    events += likes(regulars, "books", ["disliked"], rating=2) + likes(["books only"], "books", usual)
    # Without the one who reads only, `rare` has four fans. Without `rare`, `marginal` has four books.
    events += likes([*regulars[:3], "books only", "marginal"], "books", ["rare"])
    events += likes(["marginal"], "books", usual[:4]) + likes(["marginal"], "films", usual)
    dataset = dataset_of(events, tmp_path)
    core = shared_core(dataset)
    assert (len(core.interactions), core.items.ids(np.arange(len(core.items))), core.events) == (20, usual * 2, 200)
    assert len(shared_core(in_domains(dataset, ["Books"])).histories) == 22
    with pytest.raises(TrainingError, match="leaves 0 users"):
        shared_core(dataset_of(checkerboard(shared=False), tmp_path))


@given(seed=st.integers(0, 99), share=st.sampled_from([0.4, 1]))
def test_held_out_likes_are_not_trained_on_and_negatives_are_not_likes(core, seed, share):
    holdout, shape = Holdout.of(core, seed, share), (len(core.interactions), len(core.items))
    liked, trained = np.zeros((2, *shape), bool)
    liked[core.interactions.users, core.interactions.items] = trained[holdout.train.users, holdout.train.items] = True
    users = np.arange(shape[0])[:, None]
    for lists in (holdout.validation, holdout.test):
        for first, positions in zip(core.items.starts, lists, strict=False):
            assert (liked[users, first + positions] == (np.arange(100) == 0)).all()
            assert not trained[users, first + positions].any()
    assert (holdout.validation[..., 0] != holdout.test[..., 0]).all()
    assert trained.sum() == pytest.approx(share * (liked.sum() - 4 * shape[0]), rel=0.1 * (share < 1))


def test_the_figures_follow_their_definitions_and_a_model_that_cannot_tell_gets_chance(core):
    assert figures(np.float32([0, 2, 6, 50])) == pytest.approx(
        {"HR@5": 2 / 4, "NDCG@5": 1.5 / 4, "MRR@5": (4 / 3) / 4}
        | {"HR@10": 3 / 4, "NDCG@10": (1.5 + 1 / 3) / 4, "MRR@10": (4 / 3 + 1 / 7) / 4}
    )
    holdout = Holdout.of(core, 0)
    for value in (0, np.nan):
        model = Popularity(core.items.starts, np.full((len(core.items), 2), value, np.float32))
        hits = figures(np.concatenate(holdout.places(model, holdout.test, (1, 0))))["HR@10"]
        assert hits == pytest.approx(0.1 * (value == 0), abs=0.04)


def test_the_folds_hold_out_each_rating_once_and_validation_never_touches_its_test_fold(dataset):
    folds = [Fold.of(dataset, 0, number) for number in range(10)]
    assert (sum(fold.held_out for fold in folds) == 1).all()
    assert not any((fold.held_out & fold.fitted).any() for fold in folds)
    validation = Fold.of(dataset, 0, 0, validation=True)
    assert not ((validation.held_out | validation.fitted) & folds[0].held_out).any()


def test_the_classifier_and_the_mmd_see_only_what_is_there():
    torch.manual_seed(0)
    left, unrelated = torch.randn(2, 600, 4)
    assert latents.paired_auc(left, left @ torch.linalg.qr(torch.randn(4, 4)).Q) > 0.95
    assert latents.paired_auc(left, unrelated) == pytest.approx(0.5, abs=0.1)
    assert latents.mmd(left, unrelated) < 0.02 < 0.5 < latents.mmd(left, unrelated + 2)


@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_never_raises_its_objective_and_errs_on_neither_side(seed):
    rng = np.random.default_rng(seed)
    users, items = (rng.random((8, 7)) < 0.7).nonzero()
    truth, start = (convex.Point(rng.normal(size=(8, 3)), rng.normal(size=(7, 3))) for _ in range(2))
    problem = (users, items, truth.predict(users, items), 1e-3)
    points = [start, *islice(convex.successive_programs(start, *problem), 15)]
    objectives = [point.objective(*problem) for point in points]
    assert all(after <= before + 1e-7 for before, after in pairwise(objectives))
    assert objectives[-1] < objectives[0] / 10
    assert abs(np.mean(points[-1].predict(users, items) - problem[2])) < 0.02


def test_algorithm_1_refuses_a_large_matrix(dataset):
    with pytest.raises(InvalidInputError, match="at most 25,000 ratings × factors"):
        run_study("convex", Setup(dataset, Options(), ONE_PROCESS, Progress(), corner=300))


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_writes_its_table_its_json_and_its_plots(dataset, name, tmp_path, monkeypatch):
    monkeypatch.setattr(solvers, "_ITERATIONS", {"gd": 3, "isgd": 2})
    options = Options(pinned=read_variants("epochs=1,width=8", None))
    setup = Setup(dataset, options, ONE_PROCESS, Progress(), seeds=1, folds=1, corner=25)
    written, warning = write_findings(run_study(name, setup), options, tmp_path / name)
    tables = json.loads(written[1].read_text(), parse_constant=pytest.fail)["tables"]
    assert all(len(table["rows"]) > 1 for table in tables.values())
    assert "| --- |" in written[0].read_text()
    assert (warning, len(written)) == (None, 2 + len(tables))
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in written[2:])


def test_the_protocol_finds_etl_significantly_better_than_popularity_where_it_is(dataset):
    setup = Setup(dataset, Options(pinned=read_variants("width=8", None)), ONE_PROCESS, Progress(), seeds=3)
    etl, popularity = run_study("leave_one_out", setup).tables[0].rows[:2]
    assert etl["HR@10"] > popularity["HR@10"] + 0.2
    assert (etl["p"], popularity["p"] < 0.05) == (None, True)


def test_a_missing_extra_names_its_install_command(dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(CrossrecError, match=r"pip install '\.\[convex\]'"):
        run_study("convex", Setup(dataset, Options(), ONE_PROCESS, Progress()))


@pytest.mark.parametrize("of", ["users", "items"])
@given(shift=st.sampled_from([0, 3]), count=st.integers(1, 12))
def test_neighbours_are_the_largest_cosines_of_the_dense_matrix(dataset, of, shift, count):
    rows = replace(dataset.histories, ratings=dataset.histories.ratings - shift)  # with zeros and negative ratings too
    dense = np.zeros((len(rows), len(dataset.items)))
    dense[rows.users, rows.items] = rows.ratings
    dense = dense if of == "users" else dense.T
    cosines = dense @ dense.T / np.outer(*[np.linalg.norm(dense, axis=1)] * 2) - 2 * np.eye(len(dense))
    ((numbers, neighbors, found),) = most_similar(replace(dataset, histories=rows), of, count)
    np.testing.assert_allclose(found, cosines[numbers, neighbors], atol=1e-5)
    np.testing.assert_allclose(np.bincount(numbers, found), np.sort(cosines)[:, -count:].clip(min=0).sum(1), atol=1e-4)
