"""Recorded lists, what they earn, and experiments."""

import json
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from sqlalchemy import func, select

from crossrec import Client, clock
from crossrec.checkpoint.format import write_checkpoint
from crossrec.storage import tables
from crossrec.storage.results.lists import delete_old_lists
from crossrec_app.results import recorder
from tests.support.api import cli, ids, running_api
from tests.support.processes import ADMIN_KEY, wait_for
from tests.support.shops import as_version, event

EXPERIMENTS = "/v1/admin/experiments"


@pytest.fixture
def shop(shop):
    shop.ok("PUT", "/v1/admin/placements", {"name": "home", "controls": {"domain": "books", "k": 4}})
    return shop


def home(api, user_id):
    return api.recommend(None, user_id, placement="home")


def click(user_id, listed, place=0, **more):
    return event(
        user_id, "books", ids(listed)[place], type="click", recommendation_id=listed["recommendation_id"], **more
    )


def purchase(user_id, listed, place=0, **more):
    return event(user_id, "books", ids(listed)[place], **{"type": "purchase", "price": 2.5, "quantity": 2} | more)


def totals(api, **query):
    (found,) = api.ok("GET", "/v1/admin/performance", **query)["placements"]
    return found["lists"], found["clicks"], found["purchases"], found["revenue"]


def start(api, *arms, **more):
    arms = [{"name": "abcd"[n]} | arm for n, arm in enumerate(arms)]
    return api.ok("POST", EXPERIMENTS, {"name": "trial", "placement": "home", "arms": arms} | more)


def rows_in(api, table):
    with api.service.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_resent_late_and_deleted_events_leave_the_totals_right(shop):
    assert "recommendation_id" not in shop.recommend("books", "u0")
    listed, now = home(shop, "u0"), time.time()
    bought = purchase("u0", listed, timestamp=now + 60, order_id="o")
    shop.send(bought)
    assert totals(shop) == (1, 0, 0, 0)
    for _ in range(2):
        shop.send(click("u0", listed, timestamp=now), bought, click("u1", listed))
        assert totals(shop) == (1, 1, 1, 5)
    shop.send(purchase("u0", listed, type="return", quantity=1, order_id="o"))
    assert totals(shop) == (1, 1, 1, 2.5)
    shop.ok("DELETE", "/v1/admin/events", user_id="u0", type="purchase")
    assert totals(shop) == (1, 1, 0, 0)


def test_an_event_that_comes_again_with_a_list_takes_it_on(shop):
    bought = purchase("u0", listed := home(shop, "u0"), timestamp=time.time())
    shop.send(bought)
    assert shop.send(bought | {"recommendation_id": listed["recommendation_id"]})["duplicates"] == 1
    assert (totals(shop), shop.events("u0")[-1]["recommendation_id"]) == ((1, 1, 1, 5), listed["recommendation_id"])


def test_every_kind_of_list_is_recorded_and_the_figures_come_by_period_in_every_interface(shop):
    listed, asked = home(shop, "u0"), {"domain": "books", "placement": "home", "user_id": "u0"}
    shop.ok("GET", "/v1/similar-items", item_id=ids(listed)[0], **asked)
    shop.ok("POST", "/v1/rerank", asked | {"item_ids": ids(listed)})
    shop.ok("POST", "/v1/bought-together", asked | {"items": []})
    shop.send(click("u0", listed))
    now = datetime.now(UTC)
    today, soon = now.date(), timedelta(seconds=30)
    for since, until, count in ((today, today, 4), (now - soon, now + soon, 4), (now, None, 0), (None, now - soon, 0)):
        period = {name: each.isoformat() for name, each in (("from", since), ("to", until)) if each}
        assert totals(shop, **period)[:2] == (count, count // 4)
    with Client(str(shop.http.base_url), ADMIN_KEY) as client:
        (found,) = client.performance("home", until=today)
    assert (found.click_rate, found.days[0].name, found.versions[0].name) == (0.25, str(today), listed["model_version"])
    assert {each.name: each.clicks for each in found.strategies} == {"personalized": 1, "similar": 0, "popular": 0}
    assert "25.00%" in cli(shop.settings, "performance", "--by", "day")[0]
    assert ("personalized", 2) in [(row["strategy"], row["lists"]) for row in shop.exported("performance")]


def test_records_follow_a_merge_and_go_with_an_erasure(shop):
    start(shop, {}, {})
    listed = home(shop, "a-guest-cookie")
    shop.send(click("a-guest-cookie", listed))
    shop.ok("POST", "/v1/users/merge", {"guest_id": "a-guest-cookie", "user_id": "ann"})
    shop.send(purchase("ann", listed))
    assert totals(shop) == (1, 1, 1, 5)
    home(shop, "a-guest-cookie")  # still waiting to be stored
    shop.ok("DELETE", "/v1/admin/users", user_id="ann")
    assert totals(shop) == (0, 0, 0, 0)
    assert [rows_in(shop, each) for each in (tables.lists, tables.credits, tables.assignments)] == [0, 0, 0]


def test_retention_keeps_totals_and_results_and_no_user(shop):
    start(shop, {}, {})
    shop.send(click("u0", listed := home(shop, "u0")), purchase("u0", listed))
    result = shop.ok("POST", f"{EXPERIMENTS}/trial/stop")["result"]
    assert [delete_old_lists(shop.service.database, days) for days in (1, -1)] == [0, 1]
    shop.send(purchase("u0", listed, 1))
    assert (totals(shop), shop.ok("GET", f"{EXPERIMENTS}/trial")["result"]) == ((1, 1, 1, 5), result)
    assert [rows_in(shop, each) for each in (tables.lists, tables.credits, tables.assignments)] == [0, 0, 0]


def test_a_list_that_finds_no_room_is_served_and_counted_as_dropped(shop, monkeypatch):
    monkeypatch.setattr(recorder, "_MOST_BYTES", 1)
    assert len(ids(home(shop, "u0"))) == 4
    assert "crossrec_dropped_lists_total 1.0" in shop.http.get("/metrics").text


def test_an_experiment_on_two_replicas_equals_a_count_by_hand(shop, checkpoint, tmp_path):
    write_checkpoint(as_version(checkpoint, "other"), tmp_path / "other")
    shop.service.releases.add(tmp_path / "other")
    rng, by_hand, credited = Random(0), defaultdict(Counter), Counter()
    with running_api(shop.settings) as other:
        shop.send(event("u0", "books", "earlier", type="purchase", price=99))
        start(shop, {"bestsellers": True}, {"model_version": "other"}, {"controls": {"k": 2}}, {"external": True})
        wait_for(lambda: other.service.running_experiment("home"), seconds=5)
        for user in (f"u{n}" for n in range(30)):
            listed, again = home(shop, user), home(other, user)
            assert listed["experiment"] == again["experiment"]
            arm = listed["experiment"]["arm"]
            expected = {"a": ("popular", 4), "c": ("personalized", 2), "d": ("external", 0)}.get(
                arm, ("personalized", 4)
            )
            assert (listed["strategy"], len(ids(listed)), listed["model_version"] == "other") == (*expected, arm == "b")
            by_hand[arm]["users"] += 1
            if ids(listed) and rng.random() < 0.6:
                other.send(click(user, listed), purchase(user, listed))
                by_hand[arm].update(purchases=1, revenue=5)
                credited.update(clicks=1)
            if rng.random() < 0.5:
                shop.send(event(user, "films", "unrelated", type="purchase", price=7))
                by_hand[arm].update(purchases=1, revenue=7)
        assert shop.service.releases.prune(0) == []
        assert "running on this placement" in shop.refused(409, "DELETE", "/v1/admin/placements", name="home")
        other.ok("GET", "/v1/admin/performance")
        report = shop.ok("POST", f"{EXPERIMENTS}/trial/stop")
        shop.send(event("u0", "films", "later", type="purchase", price=99))
        assert other.ok("GET", f"{EXPERIMENTS}/trial") == report
        assert wait_for(lambda: not other.service.running_experiment("home"), seconds=2)
    counted = {
        arm["name"]: Counter({key: arm[key] for key in ("users", "purchases", "revenue")})
        for arm in report["result"]["arms"]
    }
    assert (counted, len(counted)) == (by_hand, 4)
    assert totals(shop) == (60, credited["clicks"], credited["clicks"], 5 * credited["clicks"])
    assert shop.service.releases.prune(0) == ["other"]


def test_a_guest_keeps_their_arm_on_signing_in_or_is_left_out(shop):
    start(shop, {}, {})
    conflicts = 0
    for n in range(16):
        arm = home(shop, f"guest{n}")["experiment"]["arm"]
        is_known = n % 2 == 1
        conflicts += is_known and home(shop, f"account{n}")["experiment"]["arm"] != arm
        shop.ok("POST", "/v1/users/merge", {"guest_id": f"guest{n}", "user_id": f"account{n}"})
        assert {home(shop, each)["experiment"]["arm"] for each in (f"guest{n}", f"account{n}")} == {arm}
    result = shop.ok("GET", f"{EXPERIMENTS}/trial")["result"]
    assert (result["left_out"], sum(arm["users"] for arm in result["arms"])) == (conflicts, 16 - conflicts)
    assert conflicts > 0
    assert "experiment" not in home(shop, None)


def test_interleaving_credits_a_click_to_the_arm_that_put_the_item_in(shop):
    everything = ids(shop.recommend("books", "u0", k=9))
    shop.ok(
        "PUT",
        "/v1/admin/placements",
        {"name": "home", "controls": {"domain": "books", "k": 5, "pins": [{"item_id": everything[8], "position": 2}]}},
    )
    start(shop, {"controls": {"exclude": everything[4:8]}}, {"controls": {"exclude": everything[:4]}}, interleave=True)
    listed = home(shop, "u0")
    assert (listed["experiment"]["arm"], ids(listed)[1]) == (None, everything[8])
    assert set(ids(listed)) == {everything[n] for n in (0, 1, 4, 5, 8)}
    shop.send(*(click("u0", listed, ids(listed).index(everything[n])) for n in (0, 4, 5, 8)))
    assert [arm["clicks"] for arm in shop.ok("GET", f"{EXPERIMENTS}/trial")["result"]["arms"]] == [1, 2]


@pytest.mark.parametrize("in_the_arms", [False, True])
def test_an_interleaved_list_keeps_the_caps(shop, in_the_arms):
    best = ids(shop.recommend("books", "u0", k=8))
    shop.put_items(
        *({"domain": "books", "item_id": each, "attributes": {"brand": n % 4}} for n, each in enumerate(best))
    )
    saved, own = ({}, {"max_per": {"brand": 1}})[:: 1 if in_the_arms else -1]
    shop.ok("PUT", "/v1/admin/placements", {"name": "home", "controls": {"domain": "books", "k": 4, **saved}})
    start(shop, *({"controls": {"exclude": each, **own}} for each in (best[4:], best[:4])), interleave=True)
    assert sorted(best.index(each) % 4 for each in ids(home(shop, "u0"))) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"placement": "hom"}, 404, "unknown placement"),
        ({"arms": [{"name": "a"}, {"name": "b", "model_version": "gone"}]}, 404, "no model version"),
        ({"arms": [{"name": "a"}, {"name": "b", "controls": {"filter": "no = 1"}}]}, 422, "arms.1.controls.filter"),
        ({"arms": [{"name": "a"}, {"name": "A"}]}, 422, "same name"),
        ({"arms": [{"name": "a"}, {"name": "b", "external": True}], "interleave": True}, 422, "external"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(shop, change, status, cause):
    plan = {"name": "trial", "placement": "home", "arms": [{"name": "a"}, {"name": "b"}]}
    assert cause in shop.refused(status, "POST", EXPERIMENTS, plan | change)


def test_the_commands_and_the_client_run_an_experiment(shop):
    arms = [{"name": "old"}, {"name": "new", "controls": {"diversity": 0.3}}]
    cli(
        shop.settings,
        "experiments",
        "start",
        "A test",
        "--placement",
        "home",
        *(f"--arm={json.dumps(e)}" for e in arms),
    )
    with Client(str(shop.http.base_url), ADMIN_KEY) as client:
        plan = {"name": "a test", "placement": "home", "arms": arms}
        assert [client.start_experiment(plan)] == client.experiments()
        assert "running on this" in shop.refused(409, "POST", EXPERIMENTS, plan | {"name": "second"})
        assert client.recommend(placement="home", user_id="u0").experiment.name == "a test"
        assert sum(arm.users for arm in client.experiment("a test").result.arms) == 1
        assert "too few buyers" in cli(shop.settings, "experiments", "stop", "a test")[0]
        assert client.stop_experiment("a test").stopped_at < clock.to_datetime(clock.now())
    assert "stopped" in cli(shop.settings, "experiments", "list")[0]
