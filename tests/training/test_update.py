"""A retrain on a log that has changed little goes on from the live version."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from crossrec.models.inputs import ModelInput
from crossrec_training.models.als import AlsSettings
from crossrec_training.models.base import WarmStart
from crossrec_training.models.isgd import spec as isgd
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.registry import MODELS
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.options import Options
from crossrec_training.release import update
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from tests.support import storefront
from tests.support.shops import checkerboard, dataset_of, event, train_on
from tests.support.timed_shops import END


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(update, "_FEWEST_EVENTS", 0)


def later_log(folder, live, kept, added=(), items=None):
    """The kept events had arrived when the live version was trained, and the added ones have since."""
    log, then = storefront.read(folder, [*kept, *added], items or storefront.items()), live.provenance.snapshot_at
    return replace(log, arrivals=np.where(log.histories.times > END * 10**6, then + 1, then))


def test_an_update_keeps_the_plan_and_learns_a_new_item(gift_checkpoint, tmp_path):
    added = [
        event(f"new{n}", "gifts", item_id, timestamp=END + 1 + 600 * n + 86_400 * step)
        for n in range(60)
        for step, item_id in enumerate(("novelty", "kite-7"))
    ]
    log = later_log(tmp_path, gift_checkpoint, storefront.events(), added)
    updated, refusal = train_on(log, gift_checkpoint)
    assert (refusal, updated.provenance.settings["updates"], updated.provenance.report.events) == (None, 1, log.events)
    assert gift_checkpoint.provenance.version in updated.provenance.report.notes[-1]
    old, new = (each.model.rankers["gifts"] for each in (gift_checkpoint, updated))
    assert new.reranker is old.reranker
    # A fit from scratch would end up with other axes.
    assert np.corrcoef(*(each.blend.models["sequence"].hidden_layer.ravel() for each in (old, new)))[0, 1] > 0.95
    assert "kite-7" in storefront.Front.of(updated.model, log).recommend(("novelty", 1), k=3)


def test_the_gate_refuses_an_update_that_does_worse(gift_checkpoint, tmp_path, monkeypatch):
    plan_of = update.RankingPlan.of

    def upside_down(checkpoint, run):
        plan = plan_of(checkpoint, run)
        weights = {name: -rows for name, rows in plan.blends["gifts"].weights.items()}
        return replace(plan, blends={"gifts": replace(plan.blends["gifts"], weights=weights, reranker=None)})

    monkeypatch.setattr(update.RankingPlan, "of", upside_down)
    refusal = train_on(later_log(tmp_path, gift_checkpoint, storefront.events()), gift_checkpoint).refusal
    assert "the update does worse than the live version" in refusal


def test_anything_more_than_a_little_growth_is_tuned_anew(gift_checkpoint, tmp_path):
    def is_enough(log, updates=0, **options):
        provenance = replace(
            gift_checkpoint.provenance, settings=gift_checkpoint.provenance.settings | {"updates": updates}
        )
        run = Run(log, Options(**{"budget": 0} | options), ONE_PROCESS, replace(gift_checkpoint, provenance=provenance))
        return update.is_enough(run, TrainingSet.of(log, ONE_PROCESS))

    events = storefront.events()
    same = later_log(tmp_path, gift_checkpoint, events)
    assert is_enough(same, updates=5)
    for changes in ({"updates": 6}, {"retune": True}, {"seed": 1}, {"ranker": "etl"}, {"budget": None}):
        assert not is_enough(same, **changes)
    more = [each | {"user_id": f"new-{each['user_id']}", "timestamp": END + 9} for each in events[::2]]
    described = [each | {"description": f"word{n // 2}"} for n, each in enumerate(storefront.items())]
    for arguments in ((events[300:],), (events, more), (events, [event("ann", "cards", "c")]), (events, (), described)):
        assert not is_enough(later_log(tmp_path, gift_checkpoint, *arguments))


def test_a_large_log_is_fitted_once_and_updated_from_those_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("crossrec_training.run.LARGE_LOG", 0)
    from_scratch, fit = Counter(), Run.fit

    def counting(run, fit_model, training, starts, settings, on_epoch, warm_start=None):
        from_scratch[settings] += warm_start is None
        return fit(run, fit_model, training, starts, settings, on_epoch, warm_start)

    monkeypatch.setattr(Run, "fit", counting)
    log = dataset_of(checkerboard(), tmp_path)
    first = train_on(log).checkpoint
    updated, refusal = train_on(log, first)
    costly = (AlsSettings, IsgdSettings)
    assert [count for settings, count in from_scratch.items() if isinstance(settings, costly)] == [1, 1, 1]
    assert (refusal, updated.provenance.settings["updates"]) == (None, 1)
    assert "no domain is fitted alone" in " ".join(first.provenance.report.notes)


@pytest.mark.parametrize("name", ["als", "etl", "isgd"])
def test_warm_starts_keep_what_was_learned_and_learn_a_new_item(name, dataset):
    """The earlier model has not seen the first item, so all the others have new numbers."""
    run, everything = Run(dataset, Options("cpu"), ONE_PROCESS), TrainingSet.of(dataset, ONE_PROCESS)
    earlier = TrainingSet.of(dataset, ONE_PROCESS, dataset.histories.where(dataset.histories.items != 0))
    fit, space = (
        (isgd.fit_isgd, isgd.SEARCH_SPACE)
        if name == "isgd"
        else (MODELS[name].fit, MODELS[name].search_space(run.options, 1))
    )

    def fitted(training, warm_start=None):
        return run.fit(fit, training, training.bounds(), space.start, lambda _: None, warm_start)

    def scores(model):
        rows, size = dataset.interactions, everything.items.span(0).stop
        if name == "isgd":
            asked = (size * np.arange(len(rows) + 1), np.tile(np.arange(size), len(rows)))
            return model.predict(rows, *asked).reshape(-1, size)
        users = ModelInput(dataset.histories, rows.likes, slice(0, size))
        return model.queries(users, np.ones((len(rows), 2), np.float32)) @ model.table[:size].T

    model, numbers = fitted(earlier), earlier.numbers
    for _ in range(4):
        model, numbers = fitted(everything, WarmStart(model, numbers, numbers[:0], 0.01)), everything.numbers
    warm, cold = scores(model), scores(fitted(everything))
    assert np.corrcoef(warm.ravel(), cold.ravel())[0, 1] > 0.9
    assert np.corrcoef(warm[:, 0], cold[:, 0])[0, 1] > 0.7
