"""A pair's own events and the catalog inform ratings where validation agrees."""

import numpy as np
import pytest

from crossrec.models.rating_context import SIGNALS
from tests.support import storefront
from tests.support.shops import event, train_on
from tests.support.storefront import IDS, KINDS, Front, kind_of
from tests.support.timed_shops import DAY, END, START

LITTLE_RANKING = {"ranker": "etl", "pinned": {"etl": {"epochs": 1, "width": 4}}}


def rated_shop(folder, telling):
    """Items come out all year. If `telling`, half the kinds are better, and a return foretells a low rating."""
    rng, events = np.random.default_rng(0), []
    by_launch = rng.permutation(IDS).tolist()
    for user in range(500):
        for place in rng.choice(len(IDS), 20, replace=False):
            item_id, returned = by_launch[place], rng.random() < 0.15
            time = int(rng.integers(START + (END - START) * place // len(IDS), END))
            mean = 3.2 + telling * (KINDS.index(kind_of(item_id)) % 2 - 1.5 * returned)
            events += [event(f"u{user}", "gifts", item_id, type="return", timestamp=time - DAY)] * returned
            events += [
                event(
                    f"u{user}",
                    "gifts",
                    item_id,
                    rating=np.clip(round(rng.normal(mean, 0.5)), 1, 5).item(),
                    timestamp=time,
                )
            ]
    new = [{"domain": "gifts", "item_id": f"{kind}-new", "title": f"red {kind}"} for kind in KINDS[:2]]
    return storefront.read(folder, events, storefront.items() + new + [{"domain": "gifts", "item_id": "blank"}])


def test_words_rate_a_new_item_and_a_return_lowers_a_rating(tmp_path):
    log = rated_shop(tmp_path, telling=True)
    front = Front.of(train_on(log, **LITTLE_RANKING).checkpoint.model, log)

    def predict(item_id, *events):
        return front.engine.predict(
            front.history(*events), np.array([0, 1]), front.engine.catalog.find(["gifts"], [item_id])
        )[0]

    assert predict("mug-new") - predict("clock-new") == pytest.approx(1, abs=0.3)
    assert np.isnan(predict("blank"))
    assert predict("mug-3") - predict("mug-3", ("mug-3", 1, "return")) == pytest.approx(1.5, abs=0.4)


def test_words_and_returns_have_no_say_where_they_tell_nothing(tmp_path):
    context = train_on(rated_shop(tmp_path, telling=False), **LITTLE_RANKING).checkpoint.model.rating_context
    weights = dict(zip(SIGNALS, context.weights, strict=True)) if context else {}
    assert not any(weights.get(signal) for signal in ("words", "rejected"))
