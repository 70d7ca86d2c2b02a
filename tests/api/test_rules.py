"""Attributes, rules, placements, deleted items and retention, over HTTP and on the command line."""

import json
from pathlib import Path

import pytest

from crossrec import Client, clock
from tests.support.api import cli, ids, running_api
from tests.support.processes import ADMIN_KEY, wait_for
from tests.support.shops import ITEMS_PER_TASTE, TASTES, event

ALL = [f"{taste}-{n}" for taste in TASTES for n in range(ITEMS_PER_TASTE)]


def item(item_id, domain="books", **attributes):
    return {"domain": domain, "item_id": item_id, "attributes": attributes}


def priced(api):
    api.put_items(*(item(key, price=n, brand=key.partition("-")[0]) for n, key in enumerate(ALL)))
    return api


def place(api, name, **controls):
    return api.ok("PUT", "/v1/admin/placements", {"name": name, "controls": controls})


def stored(api, item_id):
    return api.ok("GET", "/v1/items", domain="books", search=item_id)["items"][0]["attributes"]


def every_list(api, **controls):
    """The ids that each route gives in the domain of books."""
    cart, books = [{"domain": "books", "item_id": "red-0"}], {"domain": "books"} | controls
    bodies = {
        "recommendations": {"user_id": "u0", "k": 90, "include_seen": True},
        "similar-items": {"item_id": "red-0", "k": 90},
        "bought-together": {"items": cart, "k": 90},
        "rerank": {"item_ids": ALL},
    }
    return [ids(api.ok("POST", f"/v1/{route}", books | body)) for route, body in bodies.items()]


def test_attributes_are_merged_by_name_and_keep_one_type(api):
    api.put_items(item("a", price=5, tags=["x"], sale=True), item("a", brand="Elm", sale=None), item("b", price=0.5))
    api.put_items(item("a", price=6), {"domain": "books", "item_id": "a", "title": "A"})
    assert json.dumps(stored(api, "a")) == '{"price": 6, "tags": ["x"], "brand": "Elm"}'
    assert api.ok("GET", "/v1/domains")["domains"][0]["attributes"] == {
        "price": "number",
        "tags": "list",
        "brand": "text",
    }
    refusal = api.refused(422, "POST", "/v1/items", {"items": [item("c", size=1), item("a", price="cheap")]})
    assert ("attributes.price" in refusal, stored(api, "a")["price"]) == (True, 6)
    api.put_items(item("a", price="cheap"), item("b", price=None))
    assert ids(api.recommend("books", filter="price = 'cheap'")) == ["a"]
    api.put_items({"domain": "books", "item_id": "a", "attributes": None})
    assert stored(api, "a") == {}
    for bad in ({"x": {"a": 1}}, {"x": [1.5]}, {"x": 1e300}, {"categories": "a"}, {"x": "\0"}, {"": 1}):
        api.refused(422, "POST", "/v1/items", {"items": [item("a") | {"attributes": bad}]})
    api.put_items(item("a", **{f"n{n}": n for n in range(100)}))
    assert "at most 100 attributes" in api.refused(422, "POST", "/v1/items", {"items": [item("b", more=1)]})


def test_every_list_obeys_the_same_rules_at_once(any_shop):
    api = priced(any_shop)
    rules = {"filter": "price >= 5", "max_per": {"brand": 2}, "pins": [{"item_id": "red-29", "position": 2}]}
    for listed in every_list(api, **rules, boosts=[{"filter": "price = 7", "factor": 1_000}]):
        assert (len(listed), listed[1]) == (6, "red-29")
        assert {key for key in listed if key.startswith("red")} == {"red-29", "red-7"}
    api.put_items(item("red-29", price=1))
    assert not any("red-29" in listed for listed in every_list(api, **rules))
    found = api.ok("GET", "/v1/recommendations", domain="books", filter="price = 8", attributes=["price", "brand"])
    assert [each["attributes"] for each in found["items"]] == [{"price": 8, "brand": "red"}]
    unknown = {"domain": "books", "item_ids": ["nothing"]}
    assert [ids(api.ok("POST", "/v1/rerank", unknown | {"filter": f})) for f in ("price > 1", "NOT price > 1")] == [
        [],
        ["nothing"],
    ]


def test_explain_names_the_rules_that_moved_an_item(shop):
    boost, pin = {"filter": "price = 12", "factor": 50}, {"item_id": "green-20", "position": 1}
    listed = priced(shop).recommend(
        "books", "u0", k=5, explain=True, boosts=[boost], pins=[pin], max_per={"brand": 2}, include_seen=True
    )
    rules = {each["item_id"]: each.get("rules") for each in listed["items"]}
    assert (rules["green-20"], rules["red-12"]) == ([{"rule": "pin"}], [{"rule": "boost"} | boost])
    assert listed["items"][-1]["rules"] == [{"rule": "max_per", "attribute": "brand"}]
    assert listed["items"][1]["because"]


def test_one_row_from_several_domains_leans_to_the_users_own(any_shop):
    api = priced(any_shop)
    api.send(*(event("reader", "books", f"blue-{n}") for n in range(3, 12)))
    api.send(*(event("viewer", "films", f"blue-{n}") for n in range(3, 12)))

    def row(user, **controls):
        return api.recommend(None, user, domains=["books", "films"], **controls)["items"]

    assert (row("reader")[0]["domain"], row("viewer")[0]["domain"]) == ("books", "films")
    assert [each["score"] for each in row("u0")] == sorted((each["score"] for each in row("u0")), reverse=True)
    assert sorted(each["domain"] for each in row("reader", max_per={"domain": 2})) == ["books"] * 2 + ["films"] * 2
    assert {each["domain"] for each in row("viewer", filter="price > 0")} == {"books"}
    mixed = row("reader", diversity=0.5, explain=True, pins=[{"domain": "films", "item_id": "red-1", "position": 3}])
    assert (len(mixed), mixed[2]["domain"], mixed[2]["title"]) == (10, "films", "films red 1")
    assert len(row("reader", only_repeats=True, k=20)) == 9
    assert "known domains" in api.refused(404, "GET", "/v1/recommendations", domains=["books", "toys"])


def test_bad_controls_are_refused_in_a_request_and_in_a_placement(shop):
    priced(shop)
    pin = {"item_id": "a", "position": 1}
    for controls, cause in (
        ({"filter": "prize < 5"}, "filter: at character 1"),
        ({"boosts": [{"filter": "price = 'a'", "factor": 2}]}, "boosts.0.filter: at character 1"),
        ({"boosts": [{"filter": " ", "factor": 2}]}, "needs a filter"),
        ({"boosts": [{"filter": "price = 1", "factor": 0}]}, "factor"),
        ({"max_per": {"maker": 1}}, "unknown attribute 'maker'"),
        ({"attributes": ["url"]}, "unknown attribute 'url'"),
        ({"pins": [pin, pin]}, "same position"),
        ({"domains": ["films"]}, "either domain or domains"),
    ):
        controls["domain"] = "books"
        assert cause in shop.refused(422, "POST", "/v1/recommendations", controls)
        assert cause in shop.refused(422, "PUT", "/v1/admin/placements", {"name": "x", "controls": controls})
    assert "unknown domain" in shop.refused(
        422, "PUT", "/v1/admin/placements", {"name": "x", "controls": {"domain": "a"}}
    )
    assert "give domain" in shop.refused(422, "GET", "/v1/recommendations")
    assert "unknown placement" in shop.refused(404, "GET", "/v1/recommendations", placement="x")


def test_a_placement_reaches_every_process_and_a_request_adds_to_it(shop):
    controls = {"domain": "books", "k": 3, "filter": "price < 30", "pins": [{"item_id": "red-20", "position": 1}]}
    with running_api(shop.settings) as other:
        place(priced(shop), "Home", **controls)
        wait_for(lambda: other.http.get("/v1/recommendations?placement=home").is_success, 2)
        listed = ids(other.ok("GET", "/v1/recommendations", placement="home"))
    assert (len(listed), listed[0]) == (3, "red-20")
    assert sorted(ids(shop.recommend(None, placement="home", k=9, filter="price > 27"))) == ["red-28", "red-29"]
    assert ids(shop.similar("books", "blue-1", placement="home"))[0] == "red-20"
    assert len(every_list(shop, placement="home")[-1]) == 30
    (saved,) = shop.ok("GET", "/v1/admin/placements")["placements"]
    assert (saved["name"], saved["controls"].keys()) == ("home", controls.keys())
    cli(shop.settings, "placements", "put", "cart", '{"k": 2}')
    shop.ok("DELETE", "/v1/admin/placements", name="home")
    assert json.loads(cli(shop.settings, "placements", "list", "--json")[0]) == [{"name": "cart", "controls": {"k": 2}}]
    shop.refused(404, "GET", "/v1/recommendations", placement="home")


def test_an_id_that_the_catalog_lacks_is_named_and_can_be_kept_out(any_shop):
    any_shop.send(*(event(f"v{n}", "books", "undefined", type="view") for n in range(400)))
    place(any_shop, "safe", in_catalog=True)
    assert ids(any_shop.recommend("books"))[0] == "undefined"
    assert "undefined" not in ids(any_shop.recommend("books", placement="safe", k=100))
    assert any_shop.ok("GET", "/v1/admin/stats")["domains"][0]["missing_from_catalog"] == {"undefined": 100}


def test_a_deleted_item_stays_out_through_a_retrain_until_it_is_put_again(shop):
    shop.ok("DELETE", "/v1/admin/items", domain="books", item_id="red-1")
    shop.send(event("ann", "books", "red-1"))
    cli(
        shop.settings,
        "train",
        "--budget",
        0,
        "--ranker",
        "etl",
        "--etl",
        "epochs=2,width=8",
        "--from",
        *_log(shop),
        "--out",
        "m",
    )
    shop.ok("POST", f"/v1/admin/models/{shop.service.releases.add(Path('m').resolve())}/activate")
    assert not any("red-1" in listed for listed in every_list(shop, pins=[{"item_id": "red-1", "position": 1}]))
    assert "red-1" not in {each["item_id"] for each in shop.exported("items", "--domain", "books")}
    shop.refused(404, "GET", "/v1/similar-items", domain="books", item_id="red-1")
    shop.put_items({"domain": "books", "item_id": "red-1"})
    assert all("red-1" in listed for listed in every_list(shop))


def _log(api):
    cli(api.settings, "export", "events", "--out", "log.parquet")
    cli(api.settings, "export", "items", "--out", "items.parquet")
    return "log.parquet", "--items", "items.parquet"


def test_retention_removes_only_what_is_known_to_be_old(api):
    now = clock.now() // clock.SECOND
    times = {"old": now - 40 * 86_400, "recent": now - 20 * 86_400, "placeholder": 0, "untimed": None}
    api.send(*(event("ann", "books", name, timestamp=time) for name, time in times.items()))
    counted = cli(api.settings, "delete", "expired", "--days", 30, "--dry-run", "--json")[0]
    assert (json.loads(counted)["domains"], len(api.events("ann"))) == ({"books": 1}, 4)
    cli(api.settings, "delete", "expired", "--days", 30)
    assert {each["item_id"] for each in api.events("ann")} == times.keys() - {"old"}


@pytest.mark.parametrize("name", ["first.csv", "first.parquet", "first.jsonl"])
def test_an_export_takes_users_a_placement_and_an_earlier_export(shop, name):
    controls = {"domains": ["books", "films"], "k": 4, "max_per": {"brand": 2}, "attributes": ["price"]}
    place(priced(shop), "mail", **controls)
    shop.ok("POST", "/v1/users/merge", {"guest_id": "cookie", "user_id": "u2"})
    Path("users.csv").write_text("Customer ID;name\nu1;A\ncookie;B\n=stranger;C\nu1;A\n")
    options = ("--placement", "mail", "--users", "users.csv")
    cli(shop.settings, "export", "recommendations", *options, "--out", name)
    first, second = (shop.exported("recommendations", *options, *more) for more in ((), ("--without", name)))
    for user in ("u1", "cookie", "=stranger"):
        served = shop.recommend(None, user, placement="mail")["items"]
        fields = ("domain", "item_id", "attributes")
        assert [[row[f] for f in fields] for row in first if row["user_id"] == user] == [
            [each[f] for f in fields] for each in served
        ]
    assert len({(row["user_id"], row["domain"], row["item_id"]) for row in first + second}) == len(first + second) == 24


def test_an_export_does_not_repeat_an_item_that_has_no_event(shop):
    shop.put_items({"domain": "books", "item_id": "novelty"})
    place(shop, "mail", domain="books", k=2, pins=[{"item_id": "novelty", "position": 1}])
    cli(shop.settings, "export", "recommendations", "--placement", "mail", "--out", "first.csv")
    second = shop.exported("recommendations", "--placement", "mail", "--without", "first.csv")
    assert "novelty" in Path("first.csv").read_text()
    assert "novelty" not in {row["item_id"] for row in second} != set()


def test_the_client_keeps_placements_and_deletes_an_item(shop):
    with Client(str(shop.http.base_url), ADMIN_KEY) as client:
        client.put_placement("pair", {"domain": "books", "k": 2})
        assert [(each.name, each.controls.k) for each in client.placements()] == [("pair", 2)]
        first, second = client.recommend(placement="pair", user_id="u0").items
        client.delete_item("books", first.item_id)
        assert client.recommend(placement="pair", user_id="u0").items[0] == second
        client.delete_placement("pair")
        assert client.placements() == []
