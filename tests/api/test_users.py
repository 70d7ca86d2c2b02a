from pathlib import Path

from crossrec.storage.tables import metadata
from crossrec_app.users import history
from tests.support.api import cli
from tests.support.shops import event, write_events


def merge(api, guest_id, user_id):
    return api.ok("POST", "/v1/users/merge", {"guest_id": guest_id, "user_id": user_id})["moved"]


def items_of(api, user_id):
    return sorted(each["item_id"] for each in api.events(user_id))


def test_a_guests_events_move_to_the_account_and_later_ones_follow(api):
    both = {"timestamp": 5, "type": "view"}
    api.send(event("guest", "books", "a"), event("guest", "books", "b", **both), event("ann", "books", "b", **both))
    assert (merge(api, "guest", "ann"), merge(api, "guest", "ann")) == (1, 0)
    api.send(event("guest", "books", "c"))
    assert items_of(api, "ann") == items_of(api, "guest") == ["a", "b", "c"]


def test_a_retry_after_a_merge_is_still_a_duplicate(api):
    api.send(sent := event("guest", "books", "a", event_id="e"))
    merge(api, "guest", "ann")
    assert api.send(sent)["duplicates"] == 1


def test_merges_chain_but_never_loop_or_take_a_guest_from_another_account(api):
    merge(api, "a", "b")
    merge(api, "b", "c")
    assert merge(api, "c", "a") == 0
    api.send(event("a", "books", "x"))
    assert api.events("c")[0]["user_id"] == "c"
    api.refused(409, "POST", "/v1/users/merge", {"guest_id": "a", "user_id": "other"})


def test_an_erased_user_leaves_no_trace_and_an_old_file_does_not_bring_them_back(shop, database):
    old = [
        event(user, "books", "red-1", **time)
        for user in ("secret-guest", "secret-ann")
        for time in ({}, {"timestamp": 5})
    ]
    shop.send(*old)
    merge(shop, "secret-guest", "secret-ann")
    shop.ok("DELETE", "/v1/admin/users", user_id="secret-ann")
    assert shop.recommend("films", "secret-ann")["strategy"] == "popular"
    out, _ = cli(shop.settings, "import", "events", write_events(Path("old.jsonl"), old))
    assert "0 stored, 0 duplicates, 4 of erased users left out" in out
    with database.read() as connection:
        assert "secret" not in str([connection.execute(table.select()).all() for table in metadata.sorted_tables])


def test_an_erased_user_can_start_afresh(api):
    api.send(event("ann", "books", "a", timestamp=5))
    api.ok("DELETE", "/v1/admin/users", user_id="ann")
    assert api.send(event("ann", "books", "a", timestamp=5), event("ann", "books", "b"))["erased"] == 1
    assert items_of(api, "ann") == ["b"]


def test_a_long_history_that_is_kept_in_memory_follows_every_change(shop, monkeypatch):
    monkeypatch.setattr(history, "_LONG", 1)
    changes = [
        lambda: shop.send(event("u0", "books", "blue-0"), event("u0", "films", "brand-new")),
        lambda: shop.send(event("u0", "books", "blue-0", type="refund")),
        lambda: merge(shop, "u1", "u0"),
        lambda: shop.ok("PUT", "/v1/admin/domains", {"domain": "books", "scale": {"min": 0, "max": 10}}),
        lambda: shop.ok("DELETE", "/v1/admin/users", user_id="u0"),
    ]
    for change in changes:
        before = shop.recommend("films", "u0", k=100)
        assert "u0" in shop.service.live.long_histories
        change()
        kept = shop.recommend("films", "u0", k=100)
        shop.service.live.long_histories.clear()
        assert before != kept == shop.recommend("films", "u0", k=100)


def test_a_history_has_the_latest_events_of_each_domain_with_their_titles(api):
    api.put_items({"domain": "books", "item_id": "b2", "title": "Salt"})
    api.send(*(event("guest", "books", f"b{n}", timestamp=1_700_000_000 - n % 2 * 9 + n) for n in range(4)))
    api.send(event("ann", "films", "f1", rating=4), event("bob", "films", "f2"))
    api.ok("POST", "/v1/users/merge", {"guest_id": "guest", "user_id": "ann"})
    books, films = api.ok("GET", "/v1/history", user_id="guest", k=2)["domains"]
    assert (books["events"], [(each["item_id"], each["title"]) for each in books["latest"]]) == (
        4,
        [("b2", "Salt"), ("b0", None)],
    )
    assert [(each["item_id"], each["rating"]) for each in films["latest"]] == [("f1", 4)]
    assert api.ok("GET", "/v1/history", user_id="nobody") == {"domains": []}


def test_the_sample_users_begin_with_one_who_has_a_single_domain(api):
    assert api.ok("GET", "/v1/admin/sample-users") == {"users": []}
    api.send(
        *(event(f"u{n}", domain, "x") for n in range(20) for domain in ("books", "films")),
        event("reader", "books", "x"),
    )
    first, *others = api.ok("GET", "/v1/admin/sample-users")["users"]
    assert first == {"user_id": "reader", "events": {"books": 1}}
    assert [user["events"] for user in others] == [{"books": 1, "films": 1}] * 4
