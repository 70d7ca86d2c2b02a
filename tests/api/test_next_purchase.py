"""The routes and fields for what people do next, on a generated gift shop."""

import time

import pytest

from crossrec import Client
from crossrec.checkpoint.format import write_checkpoint
from tests.support import storefront
from tests.support.api import ids, running_api
from tests.support.processes import API_KEY, wait_for
from tests.support.shops import event
from tests.support.storefront import accessory, kind_of
from tests.support.timed_shops import DAY, END


@pytest.fixture
def gifts(api, gift_checkpoint, tmp_path):
    write_checkpoint(gift_checkpoint, tmp_path / "model")
    api.put_items(*storefront.items())
    api.send(*storefront.events()[-2_000:])
    api.ok("POST", f"/v1/admin/models/{api.service.releases.add(tmp_path / 'model')}/activate")
    return api


def cart(*item_ids):
    return [{"domain": "gifts", "item_id": each} for each in item_ids]


def test_many_buyers_make_a_trend_in_every_process_and_one_bot_makes_none(gifts):
    with running_api(gifts.settings) as other:
        now = int(time.time())
        gifts.send(*(event("bot", "gifts", "spam", timestamp=now - n) for n in range(500)))
        gifts.send(*(event(f"fan{n}", "gifts", "launch") for n in range(25)))
        wait_for(lambda: "launch" in ids(other.recommend("gifts", history=cart("mug-1"), k=3)))
        assert "spam" not in ids(other.recommend("gifts", history=cart("mug-1"), k=3))
        assert ids(other.recommend("gifts"))[0] == "launch"
        assert "launch" not in ids(other.recommend("gifts", at=END, k=3))
        assert ids(other.recommend("gifts", popularity="all_time"))[0] != "launch"


def test_an_item_that_is_added_now_is_known_by_its_description(gifts):
    gifts.put_items(
        {"domain": "gifts", "item_id": "new", "title": "Skyfarer", "description": "A <b>kite</b> for storms"}
    )
    assert gifts.ok("GET", "/v1/items", domain="gifts", search="skyfarer")["items"][0]["description"].endswith("storms")
    assert [kind_of(each) for each in ids(gifts.similar("gifts", "new"))].count("kite") >= 7

    def kites():
        return [kind_of(each) for each in ids(gifts.recommend("gifts", "ann", at=END))].count("kite")

    before = kites()
    gifts.send(event("ann", "gifts", "new", type="view", timestamp=END))
    assert kites() >= before + 2


def test_bought_together_leaves_out_the_cart_and_what_the_user_rejected(gifts):
    with Client(str(gifts.http.base_url), API_KEY) as client:
        listed = client.bought_together("gifts", cart("mug-1", "no-such-item"), k=3, at=END)
        assert (listed.strategy, accessory("mug-1") in [each.item_id for each in listed.items]) == (
            "bought_together",
            True,
        )
        gifts.send(event("ann", "gifts", accessory("mug-1"), type="dislike"), event("ann", "gifts", "kite-1"))
        shown = {each.item_id for each in client.bought_together("gifts", cart("mug-1"), "ann", k=1_000).items}
        assert set(storefront.IDS) - shown == {"mug-1", accessory("mug-1")}
        assert client.bought_together("gifts", []).strategy == "popular"
    body = {"domain": "gifts", "items": [{"domain": "gift", "item_id": "mug-1"}]}
    assert "gifts" in gifts.refused(404, "POST", "/v1/bought-together", body)


def test_buy_again_and_bought_together_work_before_any_training(api):
    days = {"tea": (40, 20, 5), "cups": (2,), "kettle": (300,)}
    api.send(*(event("ann", "gifts", item, timestamp=END - n * DAY) for item, each in days.items() for n in each))
    api.send(event("bob", "gifts", "spoon"))
    assert ids(api.recommend("gifts", "ann", only_repeats=True, at=END)) == ["tea", "cups", "kettle"]
    assert ids(api.recommend("gifts", "ann", only_repeats=True, at=END, exclude=["tea"], k=1)) == ["cups"]
    listed = api.ok("POST", "/v1/bought-together", {"domain": "gifts", "items": cart("tea", "cups")})
    assert (listed["strategy"], set(ids(listed))) == ("popular", {"kettle", "spoon"})
    assert "at" in api.refused(422, "GET", "/v1/recommendations", domain="gifts", at="soon")
