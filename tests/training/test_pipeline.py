import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from crossrec import clock
from crossrec.checkpoint.format import is_finite
from crossrec.errors import TrainingError
from crossrec.scoring.ranker import Group
from crossrec_training import pipeline
from crossrec_training.als import AlsSettings
from crossrec_training.options import Options
from crossrec_training.progress import Progress
from crossrec_training.recency import choose_recency
from crossrec_training.run import Run
from crossrec_training.search import Axis, Budget, Trial, search
from crossrec_training.splits import split_likes
from crossrec_training.team import ALONE
from tests.support.shops import checkerboard, dataset_of, event, train_on


def test_the_report_says_that_other_domains_help_users_who_are_new_to_one(checkpoint):
    report = checkpoint.provenance.report
    for entries in (report["ranking"], report["ratings"]):
        assert [(entry["domain"], entry["group"]) for entry in entries] == [
            (d, g) for d in ("books", "films") for g in ("warm", "cold")
        ]
        assert {entry["versus_baseline"] for entry in entries} == {"better"}
        assert {entry["versus_single_domain"] for entry in entries if entry["group"] == "cold"} == {"better"}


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
        assert ranker.blend.personal.tolist() == [True, False, False]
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
    assert trained.checkpoint.provenance.report["notes"] == ["There are no ratings, so ISGD-MF was skipped."] * (
        not has_ratings
    )


def test_data_that_says_nothing_gives_a_clear_message(tmp_path):
    with pytest.raises(TrainingError, match="event_types"):
        train_on(dataset_of([event("u", "books", "a", type="sniff")], tmp_path))


def test_asking_for_a_gpu_that_is_not_there_is_an_error(dataset, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TrainingError, match="no CUDA device"):
        train_on(dataset, device="cuda")


def test_the_same_seed_gives_the_same_model(dataset, checkpoint):
    again = train_on(dataset).checkpoint.model
    np.testing.assert_array_equal(
        again.rankers["films"].blend.vectors(slice(None)), checkpoint.model.rankers["films"].blend.vectors(slice(None))
    )
    np.testing.assert_array_equal(again.ratings.features, checkpoint.model.ratings.features)


def test_etl_can_serve_alone(dataset):
    blend = train_on(dataset, ranker="etl").checkpoint.model.rankers["films"].blend
    assert {name.partition("@")[0] for name, mix in blend.mixes.items() if mix[[Group.WARM, Group.COLD]].any()} == {
        "etl"
    }


def test_a_retrain_starts_from_the_settings_that_won_unless_the_data_has_outgrown_them(dataset, checkpoint):
    searched = {
        "searched_on": {"domains": dataset.items.domains, "events": dataset.events},
        "als": {"shrinkage": 0.123},
    }
    live = replace(
        checkpoint, provenance=replace(checkpoint.provenance, settings=checkpoint.provenance.settings | searched)
    )
    same, grown = (Run(replace(dataset, events=dataset.events * factor), Options(), ALONE, live) for factor in (1, 3))
    assert same.starting_settings("als", AlsSettings()).shrinkage == 0.123
    assert grown.starting_settings("als", AlsSettings()) == AlsSettings()
    assert same.budget(8, 1).trials < grown.budget(8, 1).trials


@dataclass(frozen=True)
class Point:
    x: float = 1.0
    y: float = 0.0


@pytest.mark.parametrize(
    ("budget", "best"), [(Budget(50, 60), Point(8, -1)), (Budget(2, 60), Point(2, 0)), (Budget(50, 0), Point())]
)
def test_the_search_climbs_until_its_budget_is_spent(budget, best):
    def attempt(point, _):
        return Trial(point, None, -abs(point.x - 8) - abs(point.y + 5))

    assert (
        search(attempt, Point(), [Axis("x", 2, 0.1, 100), Axis("y", 0.5, -1, 1)], budget, Progress()).settings == best
    )


def test_the_split_holds_out_each_users_latest_item_or_a_whole_domain(tmp_path):
    dataset = dataset_of([each | {"timestamp": n} for n, each in enumerate(checkerboard(ratings=False))], tmp_path)
    split, rows = split_likes(dataset, 0), dataset.histories
    for (domain, group), held in split.held_out.items():
        kept = split.train.where(dataset.items.domain_of(split.train.items) == domain)
        for row in held:
            times = kept.times[kept.users == rows.users[row]]
            assert len(times) == 0 if group == Group.COLD else len(times) == 6 and times.max() < rows.times[row]


@pytest.mark.parametrize("drifting", [True, False])
def test_recency_is_used_only_where_tastes_drift(tmp_path, drifting):
    rng, events = np.random.default_rng(0), []
    for user in range(600):
        early, late = rng.integers(0, 8, 2)
        for day in rng.choice(365, 20, replace=False):
            taste = late if day > 280 and drifting else early
            events.append(
                event(f"u{user}", "books", f"{taste}-{rng.integers(40)}", timestamp=1_700_000_000 + int(day) * 86_400)
            )
    half_life = choose_recency(dataset_of(events, tmp_path), ALONE, AlsSettings(), 0).history_half_life
    assert 0 < half_life < 100 * clock.DAY if drifting else half_life is None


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

    assert not loaded("import crossrec_training.pipeline") & {"sqlalchemy", "duckdb", "pydantic", "implicit", "httpx"}
    assert not loaded("from crossrec import Client, AsyncClient") & {"torch", "numba", "numpy"}
    assert "torch" not in loaded("import crossrec_app.cli, crossrec_app.api")


class TestTheGate:
    @pytest.fixture
    def older(self, checkpoint):
        return replace(checkpoint, provenance=replace(checkpoint.provenance, snapshot_at=10**15))

    @pytest.fixture
    def more(self, tmp_path):
        """The live version's events, and as many again that arrived after its snapshot."""
        old = [each | {"received_at": 10**9} for each in checkerboard()]
        return dataset_of(
            old + [each | {"user_id": "new" + each["user_id"]} for each in checkerboard(seed=1)], tmp_path
        )

    def test_events_that_were_imported_again_do_not_count_as_news_to_the_live_version(self, dataset, older):
        assert train_on(dataset, older).refusal is None

    def test_a_retrain_as_good_as_the_live_version_passes(self, more, older):
        assert train_on(more, older).refusal is None

    def test_a_candidate_clearly_worse_than_the_live_version_and_the_baselines_is_refused(
        self, more, older, monkeypatch
    ):
        def spoilt_ranking(*arguments, tune=pipeline.tune_ranking):
            candidate = tune(*arguments)
            upside_down = {
                segment: {name: -pair for name, pair in mix.items()} for segment, mix in candidate.plan.mixes.items()
            }
            return replace(candidate, plan=replace(candidate.plan, mixes=upside_down))

        def spoilt_ratings(*arguments, tune=pipeline.tune_ratings):
            candidate = tune(*arguments)
            return replace(candidate, model=replace(candidate.model, features=candidate.model.features[::-1].copy()))

        monkeypatch.setattr(pipeline, "tune_ranking", spoilt_ranking)
        monkeypatch.setattr(pipeline, "tune_ratings", spoilt_ratings)
        refusal = train_on(more, older).refusal
        for reason in ("popularity's", "ranks recent events worse", "predicts recent ratings worse"):
            assert reason in refusal
        assert train_on(more).refusal is None, "a first finite model always goes live"

    @pytest.mark.parametrize(("spoil", "reason"), [(np.nan, "not finite"), (0, "the refit disagrees")])
    def test_a_broken_refit_is_refused(self, dataset, checkpoint, monkeypatch, spoil, reason):
        def spoilt(*arguments, refit=pipeline.refit_ratings):
            model = refit(*arguments)
            return replace(model, features=model.features * np.float32(spoil))

        monkeypatch.setattr(pipeline, "refit_ratings", spoilt)
        assert reason in train_on(dataset, checkpoint).refusal
