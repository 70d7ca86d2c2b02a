import pytest

from tests.support.api import ids
from tests.support.shops import event


def counts(answer):
    return answer["accepted"], answer["duplicates"]


def test_a_repeat_within_a_batch_is_stored_once(api):
    assert counts(api.send(event("u", "books", "a"), event("u", "books", "a"))) == (1, 1)
    assert len(api.events("u")) == 1


@pytest.mark.parametrize("size", [1, 150], ids=["insert", "copy"])
@pytest.mark.parametrize("identity", ["event_id", "timestamp"])
def test_a_batch_with_ids_or_times_can_be_sent_again(api, identity, size):
    batch = [event("u", "books", "a", **{identity: 1_700_000_000 + n}) for n in range(size)]
    assert counts(api.send(*batch)) == (size, 0)
    assert counts(api.send(*batch, event("u", "books", "b"))) == (1, size)
    assert len(api.events("u")) == size + 1


def test_an_event_with_neither_id_nor_time_is_new_in_each_batch(api):
    assert counts(api.send(event("u", "books", "a"))) == counts(api.send(event("u", "books", "a"))) == (1, 0)


@pytest.mark.parametrize("earlier_batch", [True, False])
def test_an_id_with_other_content_is_a_conflict_that_stores_nothing(api, earlier_batch):
    first = event("u", "books", "a", event_id="e1")
    if earlier_batch:
        api.send(first)
    batch = [event("v", "books", "c"), *([] if earlier_batch else [first]), event("u", "books", "b", event_id="e1")]
    assert "event_id" in api.refused(409, "POST", "/v1/events", {"events": batch})
    assert api.events("v") == []


def test_all_spellings_of_an_instant_are_the_same(api):
    spellings = ["2024-03-01T12:00:00+02:00", "2024-03-01T10:00Z", "2024-03-01 10:00:00", 1709287200, 1709287200000]
    assert counts(api.send(*(event("u", "books", "a", timestamp=time) for time in spellings))) == (1, 4)
    assert api.events("u")[0]["timestamp"] == "2024-03-01T10:00:00Z"


def test_domains_and_types_ignore_letter_case(api):
    api.send(event("u", "Books", "a", type="Purchase", timestamp=1))
    assert counts(api.send(event("u", "books", "a", type="purchase", timestamp=1))) == (0, 1)
    assert ids(api.recommend("BOOKS")) == ["a"]


def test_ids_are_opaque(api):
    odd = ["007", "7", "NA", "a/b", "é", "'; --", " x", "𝄞" * 256]
    api.send(*(event(name, "books", name) for name in odd), event(8, "books", 8))
    assert [api.events(name)[0]["item_id"] for name in [*odd, "8"]] == [*odd, "8"]
    assert sorted(ids(api.recommend("books"))) == sorted([*odd, "8"])


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rating", "NaN"),
        ("rating", "1e999"),
        ("rating", "6"),
        ("rating", "true"),
        ("item_id", '"a\\u0000b"'),
        ("item_id", '""'),
        ("item_id", "1.5"),
        ("user_id", f'"{"x" * 257}"'),
        ("timestamp", '"yesterday"'),
        ("timestamp", '"0001-01-01T00:00:00+10:00"'),
        ("ratting", "4"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_stored(api, field, value):
    api.ok("PUT", "/v1/admin/domains", {"domain": "books", "scale": {"min": 1, "max": 5}})
    good = {"user_id": '"u"', "domain": '"books"', "item_id": '"a"'}
    batch = ",".join(
        "{" + ",".join(f'"{k}":{v}' for k, v in each.items()) + "}" for each in (good, good | {field: value})
    )
    response = api.http.post(
        "/v1/events", content=f'{{"events":[{batch}]}}', headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, f"events.1.{field}")
    assert api.events("u") == []


@pytest.mark.parametrize(
    ("ratings", "scale"), [([1, 5], (1, 5)), ([0.5, 4], (0, 5)), ([7], (0, 10)), ([3, 80], (0, 100))]
)
def test_the_first_ratings_choose_the_smallest_scale_that_fits(api, ratings, scale):
    api.send(*(event("u", "books", str(rating), rating=rating) for rating in ratings))
    assert api.ok("GET", "/v1/domains")["domains"][0]["scale"] == {"min": scale[0], "max": scale[1]}


def test_a_scale_can_be_widened_but_not_cut_through_stored_ratings(api):
    api.send(event("u", "books", "a", rating=4))
    high = {"events": [event("u", "books", "b", rating=8)]}
    assert "PUT /v1/admin/domains" in api.refused(422, "POST", "/v1/events", high)
    api.ok("PUT", "/v1/admin/domains", {"domain": "books", "scale": {"min": 0, "max": 10}})
    api.ok("POST", "/v1/events", high)
    api.refused(409, "PUT", "/v1/admin/domains", {"domain": "books", "scale": {"min": 1, "max": 5}})


def test_an_unknown_type_is_stored_and_named_but_has_no_weight(api):
    assert api.send(event("u", "books", "a", type="sniff"), event("v", "books", "b"))["unknown_types"] == ["sniff"]
    assert api.ok("GET", "/v1/admin/stats")["unknown_types"] == {"sniff": 1}
    assert [(item["item_id"], item["score"]) for item in api.recommend("books", "u")["items"]] == [("b", 1)]


def test_events_are_paged_in_order_of_arrival(api):
    api.send(*(event("u", "books", f"i{9 - n}") for n in range(5)))
    seen, cursor = [], 0
    while cursor is not None:
        page = api.ok("GET", "/v1/events", user_id="u", limit=2, cursor=cursor)
        seen, cursor = [*seen, *(each["item_id"] for each in page["events"])], page["next_cursor"]
    assert seen == ["i9", "i8", "i7", "i6", "i5"]


def test_stats_count_each_domain_and_the_users_that_they_share(api):
    api.send(
        event("u", "books", "a", rating=4, timestamp="2024-03-01"), event("u", "films", "a"), event("v", "films", "b")
    )
    books, films = api.ok("GET", "/v1/admin/stats")["domains"]
    assert (books["ratings"], books["days"]) == ({"4.0": 1}, {"2024-03-01": 1})
    assert (films["events"], films["users"], films["items"], films["shared_users"]) == (2, 2, 2, {"books": 1})


def test_order_details_are_kept_tell_events_apart_and_complete_an_event_that_lacked_them(api):
    line = event("ann", "books", "b1", type="purchase", timestamp=1_700_000_000)
    api.send(line, line | {"event_id": "e1"})
    details = [{"order_id": "7", "quantity": 2, "price": 9.5}, {"order_id": 8}, {"order_id": "7", "event_id": "e1"}]
    assert [api.send(*(line | each for each in details))["accepted"] for _ in range(2)] == [1, 0]
    stored = [(each["order_id"], each["quantity"], each["price"]) for each in api.events("ann")]
    assert sorted(stored, key=str) == [("7", 2, 9.5), ("7", None, None), ("8", None, None)]
    assert "event_id" in api.refused(
        409, "POST", "/v1/events", {"events": [line | {"event_id": "e1", "order_id": "9"}]}
    )
    assert "quantity" in api.refused(422, "POST", "/v1/events", {"events": [line | {"quantity": -1}]})
