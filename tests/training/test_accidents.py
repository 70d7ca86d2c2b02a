"""Ordinary accidents in a log cost a first model little, where there is no live version to fall back on."""

from dataclasses import replace

import pytest

from crossrec.models.blend import UserGroup
from tests.support.shops import dataset_of, event, train_on
from tests.support.timed_shops import DAY, END, ITEMS_PER_TASTE, START, TASTES, timed_shop


def launch(shop):
    users = list(shop.next_purchases)[::5]
    return shop.plus([event(user, "gifts", "novelty", timestamp=END + n * 300) for n, user in enumerate(users)])


def free_gift_at_the_end(shop):
    return shop.plus(
        [event(user, "gifts", "gift", timestamp=END + n * 60) for n, user in enumerate(shop.next_purchases)]
    )


def free_gift_with_each_last_order(shop):
    last = {each["user_id"]: each["timestamp"] for each in shop.events}
    return shop.plus([event(user, "gifts", "gift", timestamp=time + 1) for user, time in last.items()])


def redated(shop, every, time):
    return replace(
        shop, events=[each if n % every else each | {"timestamp": time} for n, each in enumerate(shop.events)]
    )


def bot(shop):
    items = [f"{taste}-{n}" for taste in range(TASTES) for n in range(ITEMS_PER_TASTE // 2, ITEMS_PER_TASTE)]
    times = [START + n * 60 for n in range(1_000)] + [END - DAY + n * 20 for n in range(4_000)]
    kinds = ("view", "view", "purchase")
    return shop.plus(
        [event("bot", "gifts", items[n % len(items)], type=kinds[n % 3], timestamp=t) for n, t in enumerate(times)]
    )


ACCIDENTS = {
    "a fifth of the users buy one new product": launch,
    "a free gift for everyone on one day": free_gift_at_the_end,
    "a free gift with each last order": free_gift_with_each_last_order,
    "many events in 1970": lambda shop: redated(shop, 16, 0),
    "a few events in 2099": lambda shop: redated(shop, 400, "2099-01-01"),
    "a bot": bot,
}


@pytest.fixture(scope="session")
def steady_shop():
    return timed_shop()


@pytest.fixture(scope="session")
def steady_checkpoint(steady_shop, tmp_path_factory, once):
    return once("steady", lambda: train_on(dataset_of(steady_shop.events, tmp_path_factory.mktemp("log"))).checkpoint)


@pytest.mark.parametrize(
    "accident", [pytest.param(name, marks=[pytest.mark.drill] * (n % 2)) for n, name in enumerate(ACCIDENTS)]
)
@pytest.mark.parametrize("tastes", [pytest.param("steady", marks=pytest.mark.drill), "drifting"])
def test_nine_tenths_of_the_quality_remain(request, once, accident, tastes, tmp_path):
    """Each takes a whole training, so most run with the drills."""
    shop = request.getfixturevalue(f"{tastes}_shop")
    clean = request.getfixturevalue(f"{tastes}_checkpoint")
    quality = once(f"{tastes}-quality", lambda: shop.quality(clean.model, tmp_path))
    damaged = ACCIDENTS[accident](shop)
    checkpoint = train_on(dataset_of(damaged.events, tmp_path)).checkpoint
    assert damaged.quality(checkpoint.model, tmp_path) >= 0.9 * quality
    assert checkpoint.provenance.report.held_out["gifts"].tuned_from, "the log is still cut by time"
    blend = checkpoint.model.rankers["gifts"].blend
    if tastes == "drifting":
        assert blend.half_life or blend.weights["sequence"][UserGroup.WARM].any(), "recent events still count for more"
    else:
        assert not blend.half_life
