import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from crossrec.checkpoint.contents import flatten, is_finite
from crossrec.errors import TrainingError
from crossrec.models.blend import UserGroup
from crossrec_training.options import Options
from crossrec_training.release.pipeline import train
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.variants import read_variants
from tests.support.shops import checkerboard, dataset_of, event, train_on
from tests.support.timed_shops import END, timed_shop

FEW_EPOCHS = read_variants("epochs=3", None)  # for tests of sameness, which holds however well ETL is fitted


def test_the_report_says_that_other_domains_help_users_who_are_new_to_one(checkpoint):
    report = checkpoint.provenance.report
    for entries in (report.ranking, report.ratings):
        assert [(entry.domain, entry.group) for entry in entries] == [
            (d, g) for d in ("books", "films") for g in ("warm", "cold")
        ]
        assert {entry.versus_baseline for entry in entries} == {"better"}
        assert {entry.versus_single_domain for entry in entries if entry.group == "cold"} == {"better"}


def unrelated_films():
    rng, events = np.random.default_rng(0), checkerboard()
    strangers = dict(zip((f"u{n}" for n in range(300)), (f"u{n}" for n in rng.permutation(300)), strict=True))
    return [each | {"user_id": strangers[each["user_id"]]} if each["domain"] == "films" else each for each in events]


@pytest.mark.parametrize(
    "events", [unrelated_films, lambda: checkerboard(shared=False)], ids=["unrelated", "no shared users"]
)
def test_where_other_domains_tell_nothing_their_users_get_the_popular_items(events, tmp_path):
    model = train_on(dataset_of(events(), tmp_path)).checkpoint.model
    for ranker in model.rankers.values():
        assert ranker.blend.personal.tolist() == [True, False, False, True, True]
    assert model.ratings.transfer.max() < 0.3


@pytest.mark.parametrize(
    "events",
    [
        [event(f"u{n}", "books", f"i{n}") for n in range(10)],
        [event("u", "books", "a")],
        [event("u", domain, "1", rating=3) for domain in ("books", "films")],
        [event(f"u{n}", "books", "a", rating=1) for n in range(5)],
        [event(f"u{n}", "books", item) for n in range(60) for item in "ab"],
        [*checkerboard(60), event("u1", "games", "go", type="dislike")],
        checkerboard(60, domains=("books",), ratings=False),
        checkerboard(120, domains=tuple("abcd")),
    ],
    ids=[
        "identity",
        "one event",
        "one user",
        "no likes",
        "all alike",
        "a domain with no likes",
        "one domain",
        "four domains",
    ],
)
def test_odd_data_gives_a_finite_model(events, tmp_path):
    trained = train_on(dataset_of(events, tmp_path))
    assert (is_finite(trained.checkpoint.model), trained.refusal) == (True, None)
    has_ratings = any("rating" in each for each in events)
    assert trained.checkpoint.provenance.report.notes == ["There are no ratings, so ISGD-MF was skipped."] * (
        not has_ratings
    )


def test_data_that_says_nothing_gives_a_clear_message(tmp_path):
    with pytest.raises(TrainingError, match="event_types"):
        train_on(dataset_of([event("u", "books", "a", type="sniff")], tmp_path))


def test_asking_for_a_gpu_that_is_not_there_is_an_error(dataset, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TrainingError, match="no CUDA device"):
        train_on(dataset, device="cuda")


def assert_same(model, other):
    (tree, arrays), (other_tree, other_arrays) = flatten(model), flatten(other)
    assert tree == other_tree
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, other_arrays[name])


def test_the_same_seed_gives_the_same_model_however_slowly_the_search_goes(tmp_path, monkeypatch):
    dataset, phases = dataset_of(checkerboard(60, domains=("books",), ratings=False), tmp_path), []

    def trained(budget):
        phases.append([])
        run = Run(dataset, Options("cpu", budget=budget, pinned=FEW_EPOCHS), ONE_PROCESS)
        return train(run, Progress(lambda share, phase: phases[-1].append(phase))).checkpoint.model

    first, hours = trained(None), iter(range(0, 10**9, 3_600))
    monkeypatch.setattr("crossrec_training.tuning.search.time", SimpleNamespace(monotonic=lambda: next(hours)))
    assert_same(trained(None), first)
    trained(60)
    assert len(phases[0]) == len(phases[1]) > len(phases[2]), "only a budget cuts the search short"


def test_events_with_no_weight_change_nothing(tmp_path):
    """Both train here: kernels that another process compiled may add up in another order."""
    idle = [event(user, "books", item, type="sniff") for user in ("a", "u1", "u7") for item in ("red-1", "unheard-of")]
    logs = (checkerboard(100), idle + checkerboard(100) + idle)
    assert_same(*(train_on(dataset_of(events, tmp_path), pinned=FEW_EPOCHS).checkpoint.model for events in logs))


def test_etl_can_serve_alone(tmp_path):
    blend = train_on(dataset_of(timed_shop(600).events, tmp_path), ranker="etl").checkpoint.model.rankers["gifts"].blend
    assert (list(blend.models), blend.personal[UserGroup.WARM]) == (["etl"], True)


def test_a_timed_report_has_new_users_live_bestsellers_and_similar_items(tmp_path):
    shop = timed_shop(600)
    newcomers = [event(f"new{n}", "gifts", "0-0", timestamp=END - n * 86_400) for n in range(100)]
    report = train_on(dataset_of(shop.events + newcomers, tmp_path)).checkpoint.provenance.report
    (warm, empty), (similar,), held_out = report.ranking, report.similar_items, report.held_out["gifts"]
    assert (held_out.method, held_out.tuned_from < held_out.reported_from, empty.group) == ("time", True, "empty")
    assert (warm.versus_baseline, warm.versus_live_bestsellers, similar.versus_baseline) == ("better",) * 3
    assert warm.model.top_item_share < 0.5 < warm.popularity.top_item_share
    assert empty.model.ndcg.value >= empty.popularity.ndcg.value > 0


@pytest.mark.drill
def test_no_users_by_items_array_is_ever_made(tmp_path):
    users, items = 10_000, 100_000
    events = [event(f"u{n % users}", "books", f"i{n}") for n in range(items)]
    events += [event(f"u{n}", "books", f"i{n % 50}") for n in range(users)]
    dataset = dataset_of(events, tmp_path)
    tracemalloc.start()
    with torch.profiler.profile(profile_memory=True) as profile:
        train_on(dataset)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (
        max(peak, *(each.cpu_memory_usage for each in profile.events() if each.name == "aten::empty")) < users * items
    )


def test_fitting_and_the_client_load_nothing_that_they_do_not_need():
    def loaded(statement):
        script = f"import sys; {statement}; print(*sys.modules)"
        return set(
            subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
        )

    assert not loaded("import crossrec_training.release.pipeline") & {
        "sqlalchemy",
        "duckdb",
        "pydantic",
        "implicit",
        "httpx",
    }
    assert not loaded("from crossrec import Client, AsyncClient") & {"torch", "numba", "numpy"}
    assert "torch" not in loaded("import crossrec_app.cli, crossrec_app.api")
