from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from crossrec.checkpoint.format import read_checkpoint
from crossrec.reports import Interval, Report
from crossrec_training.options import Options
from crossrec_training.release.gate import judge
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.tuning.plans import BlendPlan, RankingPlan, RatingPlan
from crossrec_training.tuning.variants import read_variants
from tests.support.shops import checkerboard, dataset_of, event, train_on
from tests.support.timed_shops import END, arrived

CRIPPLED = {"ranker": "etl", "pinned": read_variants("width=2,epochs=1,learning_rate=0", None)}


def briefly(isgd=None):
    """Options for the tests whose verdict does not rest on the lists."""
    return {"ranker": "etl", "pinned": read_variants("width=8,epochs=2", isgd)}


@pytest.fixture(scope="session")
def brief(dataset, once):
    return once("brief", lambda: train_on(dataset, **briefly()).checkpoint)


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.drill), 1])
def test_a_retrain_on_unchanged_data_passes(drifting_log, drifting_checkpoint, seed):
    assert train_on(drifting_log, drifting_checkpoint, seed=seed).refusal is None


def test_a_retrain_on_unchanged_data_without_times_passes(retrained):
    assert retrained.refusal is None


@pytest.mark.parametrize("imported_again", [False, pytest.param(True, marks=pytest.mark.drill)])
def test_a_retrain_after_further_events_or_after_the_same_import_again_passes(
    drifting_shop, drifting_checkpoint, tmp_path, imported_again
):
    later = [
        event(user, "gifts", item, timestamp=END + 9)
        for user, items in drifting_shop.next_purchases.items()
        for item in items
    ]
    events = drifting_shop.events if imported_again else arrived(drifting_shop.events) + later
    assert train_on(dataset_of(events, tmp_path), drifting_checkpoint).refusal is None


def test_a_retrain_replaces_a_version_of_the_first_release(dataset):
    assert train_on(dataset, read_checkpoint(Path(__file__).parents[1] / "checkpoint" / "format_1")).refusal is None


def test_crippled_settings_are_refused_with_no_new_events(drifting_log, drifting_checkpoint):
    refusal = train_on(drifting_log, drifting_checkpoint, **CRIPPLED).refusal
    assert "its settings do worse than the live version's" in refusal
    assert train_on(drifting_log, **CRIPPLED).refusal is None, "a first finite model always goes live"


def test_crippled_rating_settings_are_refused(dataset, brief):
    options = briefly("svd,rate=0,audience_width=0,epochs=1")
    assert "do worse than the live version's: RMSE" in train_on(dataset, brief, **options).refusal


def test_a_log_that_is_mostly_gone_is_refused(drifting_shop, drifting_checkpoint, tmp_path):
    refusal = train_on(dataset_of(drifting_shop.events[:30], tmp_path), drifting_checkpoint).refusal
    assert "most of the log is gone: it has 30 likes" in refusal


def test_a_domain_that_is_mostly_gone_is_refused(brief, tmp_path):
    events = [each for n, each in enumerate(checkerboard()) if each["domain"] == "books" or n < 1_000]
    assert "most of films is gone" in train_on(dataset_of(events, tmp_path), brief, **briefly()).refusal


def test_with_too_few_users_to_compare_on_only_a_routine_retrain_passes(tmp_path):
    tiny = dataset_of(checkerboard(6), tmp_path)
    live = train_on(tiny).checkpoint
    assert train_on(tiny, live).refusal is None
    assert "too few users to compare" in train_on(tiny, live, **CRIPPLED).refusal


def test_a_refit_whose_lists_are_broken_is_refused(drifting_log, drifting_checkpoint, monkeypatch):
    def upside_down(plan, run, training, progress, fitted=None, warm_starts=None, fit=RankingPlan.fit):
        if fitted is None:
            blends = {d: BlendPlan({n: -w for n, w in each.weights.items()}) for d, each in plan.blends.items()}
            plan = replace(plan, blends=blends)
        return fit(plan, run, training, progress, fitted, warm_starts)

    monkeypatch.setattr(RankingPlan, "fit", upside_down)
    refusal = train_on(drifting_log, drifting_checkpoint, ranker="etl").refusal
    assert "the refit does worse than its validation model: NDCG@10" in refusal


@pytest.mark.parametrize(
    ("factor", "reason"), [(np.nan, "not finite"), (0, "the refit does worse than its validation model: RMSE")]
)
def test_a_refit_whose_ratings_are_broken_is_refused(dataset, brief, monkeypatch, factor, reason):
    def spoilt(plan, run, training, progress, *more, fit=RatingPlan.fit, **named):
        model = fit(plan, run, training, progress, *more, **named)
        ratings = replace(model.ratings, features=model.ratings.features * np.float32(factor))
        return replace(model, ratings=ratings) if progress.phase == "refitting" else model

    monkeypatch.setattr(RatingPlan, "fit", spoilt)
    assert reason in train_on(dataset, brief, **briefly()).refusal


@pytest.mark.parametrize(("users", "domains", "is_refused"), [(50, 1, True), (5, 1, False), (50, 100, False)])
def test_a_loss_to_the_baseline_that_few_users_or_many_domains_explain_is_no_objection(
    dataset, checkpoint, users, domains, is_refused
):
    entry = checkpoint.provenance.report.ratings[0]
    model, average = (replace(entry.model, rmse=Interval(each, each - 0.2, each + 0.2)) for each in (1.1, 1))
    loss = replace(entry, users=users, model=model, item_average=average, versus_baseline="worse")
    report = Report(ratings=[loss] + [replace(loss, versus_baseline="level")] * (domains - 1))
    new = replace(checkpoint, provenance=replace(checkpoint.provenance, report=report))
    assert bool(judge(Run(dataset, Options(), ONE_PROCESS, checkpoint), new, [])) == is_refused
