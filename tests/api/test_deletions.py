import pytest

from crossrec import limits
from crossrec_app.state.follower import Follower
from tests.support.api import cli, ids
from tests.support.shops import event


def scales(api):
    return {each["domain"]: each["scale"] and each["scale"]["max"] for each in api.ok("GET", "/v1/domains")["domains"]}


@pytest.mark.parametrize(
    ("selection", "gone"),
    [
        ({"event_id": "2"}, "2"),
        ({"user_id": "cookie"}, "12"),
        ({"user_id": "ann", "domain": "Books", "item_id": "a"}, "1"),
        ({"domain": "books", "type": "view"}, "3"),
        ({"domain": "books", "rating": 4}, "1"),
        ({"domain": "books", "from": "1970-01-01T00:00:20Z", "to": 30}, "2"),
        ({"user_id": "nobody"}, ""),
    ],
)
def test_a_deletion_takes_the_events_that_match_every_parameter(api, selection, gone):
    api.ok("POST", "/v1/users/merge", {"guest_id": "cookie", "user_id": "ann"})
    api.send(
        event("ann", "books", "a", event_id="1", timestamp=10, rating=4),
        event("ann", "books", "b", event_id="2", timestamp=20),
        event("bob", "books", "a", event_id="3", timestamp=30, type="view"),
        event("bob", "films", "a", event_id="4", timestamp=20, type="view"),
    )
    assert api.ok("DELETE", "/v1/admin/events", **selection) is None
    assert set("1234") - {each["event_id"] for each in api.events("ann") + api.events("bob")} == set(gone)


def test_a_deletion_that_names_too_little_or_misspells_a_parameter_deletes_nothing(api):
    api.send(event("ann", "books", "a"))
    for selection in ({}, {"item_id": "a"}, {"domain": "books", "item": "b"}, {"domain": "books", "user_id": ""}):
        api.refused(422, "DELETE", "/v1/admin/events", **selection)
    api.refused(404, "DELETE", "/v1/admin/events", domain="boks")
    assert len(api.events("ann")) == 1


def test_a_stray_first_rating_does_not_fix_the_scale_for_good(api):
    api.ok("PUT", "/v1/admin/domains", {"domain": "declared", "scale": {"min": 0, "max": 100}})
    api.send(*(event("typo", domain, "a", rating=45) for domain in ("books", "films", "declared")))
    api.send(event("ann", "books", "a", rating=4))
    assert cli(api.settings, "delete", "events", "--user-id", "typo")[0].startswith("Deleted 3 events")
    assert scales(api) == {"books": 5, "declared": 100, "films": None}


def test_deleting_a_domain_frees_its_place_and_leaves_nothing_of_it(api):
    api.send(*(event("ann", f"typo{n}", "a", rating=85) for n in range(limits.DOMAINS)))
    api.put_items({"domain": "typo0", "item_id": "listed"})
    assert ids(api.recommend("typo0")) == ["a", "listed"]
    assert "DELETE /v1/admin/domains" in api.refused(422, "POST", "/v1/events", {"events": [event("u", "books", "a")]})
    api.ok("DELETE", "/v1/admin/domains", domain="typo0")
    cli(api.settings, "delete", "domain", "Typo1")
    api.refused(404, "GET", "/v1/recommendations", domain="typo0")
    api.refused(404, "DELETE", "/v1/admin/domains", domain="typo0")
    api.send(event("u", "books", "a"), event("u", "typo0", "b", rating=3))
    assert (ids(api.recommend("typo0")), scales(api)["typo0"], len(api.events("ann"))) == (["b"], 5, 98)


def test_a_deletion_has_the_catalog_read_again_only_if_an_id_is_gone(api, monkeypatch):
    api.put_items({"domain": "books", "item_id": "listed"})
    api.send(*(event("ann", "books", each) for each in ("listed", "shared")), event("bob", "books", "shared"))
    api.send(event("bug", "books", "undefined"))
    api.ok("GET", "/v1/admin/stats")
    loads, load = [], Follower.load
    monkeypatch.setattr(Follower, "load", lambda *arguments: loads.append(1) or load(*arguments))
    api.ok("DELETE", "/v1/admin/events", user_id="ann")
    assert (loads, set(ids(api.recommend("books")))) == ([], {"listed", "shared", "undefined"})
    api.ok("DELETE", "/v1/admin/events", user_id="bug")
    assert ids(api.recommend("books")) == ["shared", "listed"]
