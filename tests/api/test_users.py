import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from crossrec.storage.events import LONG_HISTORY
from crossrec.storage.tables import metadata
from tests.support.api import cli
from tests.support.processes import wait_for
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


def test_a_merge_never_loops_takes_a_guest_from_another_account_or_swallows_an_account(api):
    merge(api, "cookie", "ann")
    merge(api, "phone", "cookie")
    assert merge(api, "ann", "cookie") == 0
    api.send(event("phone", "books", "x"))
    assert api.events("ann")[0]["user_id"] == "ann"
    assert "another account" in api.refused(409, "POST", "/v1/users/merge", {"guest_id": "cookie", "user_id": "bob"})
    assert "guests of its own" in api.refused(409, "POST", "/v1/users/merge", {"guest_id": "ann", "user_id": "bob"})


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


def test_an_erased_guests_old_events_do_not_go_to_its_next_account(api):
    old = write_events(Path("old.jsonl"), [event("cookie", "books", "a", timestamp=5), event("cookie", "books", "b")])
    cli(api.settings, "import", "events", old)
    merge(api, "cookie", "ann")
    api.ok("DELETE", "/v1/admin/users", user_id="ann")
    merge(api, "cookie", "bob")
    cli(api.settings, "import", "events", old)
    assert items_of(api, "bob") == []


def test_an_erased_users_events_stay_out_though_their_times_are_ahead_or_missing(api):
    soon = time.time() + 0.5
    old = [
        event("ann", "books", "a", **more)
        for more in ({"timestamp": "2099-01-01"}, {"timestamp": soon}, {"event_id": "e"})
    ]
    api.send(*old)
    api.ok("DELETE", "/v1/admin/users", user_id="ann")
    wait_for(lambda: time.time() > soon)
    assert api.send(*old)["erased"] == 3
    cli(api.settings, "import", "events", write_events(Path("old.jsonl"), old))
    assert api.send(event("ann", "books", "fresh", timestamp=time.time()))["accepted"] == 1
    assert items_of(api, "ann") == ["fresh"]


def test_a_time_with_a_long_fraction_is_the_same_in_a_request_and_in_a_file(api):
    events = [event("ann", "books", "a", timestamp=1_700_000_000 + n / 7) for n in range(200)]
    api.send(*events)
    cli(api.settings, "import", "events", write_events(Path("events.jsonl"), events))
    assert len(api.ok("GET", "/v1/events", user_id="ann", limit=1_000)["events"]) == len(events)


def test_users_with_long_histories_keep_nobody_else_waiting(shop):
    shop.send(*(event("bot", "books", "red-0", timestamp=n) for n in range(LONG_HISTORY)))
    asks = [partial(shop.recommend, "films", "bot"), partial(shop.ok, "GET", "/v1/history", user_id="bot")] * 6
    with ThreadPoolExecutor(len(asks)) as pool:
        shop.backend._long_histories.submit((gate := threading.Event()).wait, 20)
        waiting = [pool.submit(ask) for ask in asks]
        wait_for(lambda: shop.backend._long_histories._work_queue.qsize() == len(asks), seconds=4)
        assert shop.recommend("films", "u0")["items"]
        assert shop.ok("GET", "/v1/history", user_id="u0")["domains"]
        assert shop.ok("GET", "/readyz") == {"status": "ok"}
        gate.set()
        assert all(each.result() for each in waiting)


def test_a_long_history_that_is_kept_in_memory_follows_every_change(shop):
    shop.send(*(event("u0", "books", "red-0", type="view", timestamp=n) for n in range(LONG_HISTORY)))
    changes = [
        lambda: shop.send(event("u0", "books", "blue-0"), event("u0", "films", "brand-new")),
        lambda: shop.send(event("u0", "books", "blue-0", type="refund")),
        lambda: merge(shop, "u1", "u0"),
        lambda: shop.ok("PUT", "/v1/admin/domains", {"domain": "books", "scale": {"min": 0, "max": 10}}),
        lambda: shop.ok("DELETE", "/v1/admin/users", user_id="u0"),
    ]
    for change in changes:
        before = shop.recommend("films", "u0", k=100)
        assert "u0" in shop.service.long_histories
        change()
        kept = shop.recommend("films", "u0", k=100)
        shop.service.long_histories.clear()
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
