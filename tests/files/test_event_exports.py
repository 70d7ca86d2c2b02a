"""What order exports and analytics tools mean by their rows."""

import json
from pathlib import Path

import pytest

from crossrec.data.event_types import DEFAULT_EVENT_TYPES, EventType
from crossrec.errors import InvalidInputError
from crossrec.settings import Settings
from tests.support.api import cli, exported
from tests.support.files import parquet, read_events

T = 1_709_287_200  # 2024-03-01 10:00, UTC


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_a_line_with_no_customer_has_its_orders_or_else_is_a_guests():
    content = """Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem price,Lineitem sku
        #1,ann@example.com,refunded,2024-03-01 10:00:00 +0000,1,5,a
        #1,,,,2,6,b
        #2,,paid,2024-03-01 10:00:00 +0000,1,5,a
        #3,NULL,voided,2024-03-01 10:00:00 +0000,1,5,a
    """
    assert read_events(content, "user_id, type, quantity, price, occurred_at / 1e6", columns="order_id=Name") == [
        ("ann@example.com", "return", 1, 5, T),
        ("ann@example.com", "return", 2, 6, T),
        ("guest:#2", None, 1, 5, T),
        ("guest:#3", "cancel", 1, 5, T),
    ]


@pytest.mark.parametrize(("orders", "users"), [("123", ["guest:1", "guest:2", "7"]), ("113", ["0", "0", "7"])])
def test_customer_0_is_nobody_if_it_has_the_most_orders(orders, users):
    content = "order_id,customer_id,sku\n{},0,a\n{},0,b\n{},7,a\n".format(*orders)
    assert [user for (user,) in read_events(content, "user_id")] == users


@pytest.mark.parametrize(
    ("column", "cells", "types"),
    [
        ("status", ("wc-completed", "wc-cancelled", "Refunded"), [None, "cancel", "return"]),
        ("item status", ("returned", "", "partially_refunded"), ["return", None, None]),
        ("is_returned", ("0", "TRUE", "N"), [None, "return", None]),
        ("qty", ("2", "0", "-1"), [None, "cancel", "return"]),
        ("price", ("2", "0", "-1"), [None, None, "return"]),
    ],
)
def test_a_line_that_was_cancelled_or_returned_is_no_like(column, cells, types):
    content = f"user,order id,item,{column}\n" + "".join(f"u,1,i{n},{cell}\n" for n, cell in enumerate(cells))
    assert [kind for (kind,) in read_events(content, "type")] == types


@pytest.mark.parametrize(
    ("names", "cells", "time"),
    [
        ("Bestellt am,note", "2024-03-01 10:00,x", T),
        ("x,phone", f"{T},{T + 5}", T),
        ("event_date,event_timestamp", f"20240301,{T}000000", T),
        ("date,logged_time", f"2024-03-01,{T}000000000", T),
        ("date,time", f"2024-03-01,{T}", T),
        ("Datum,Uhrzeit", "2024-03-01,10:00", T),
        ("placed,shipped at", "2024-03-01,2024-03-04 09:12:01", T - 36_000),
        ("order date,updated_time", "2024-03-01,2024-03-04 09:12:01", T - 36_000),
        ("birth date,session_id", f"1990-03-01,{T}", None),
        ("timestamp,note", "0001-01-01T00:00:00Z,x", None),
        ("timestamp,note", "0000-00-00 00:00:00,x", None),
    ],
)
def test_the_finest_column_of_the_events_own_times_is_found(names, cells, time):
    assert read_events(f"user,item,{names}\nu,i,{cells}\n", "occurred_at / 1e6") == [(time,)]


def test_two_unnamed_columns_of_times_are_asked_about():
    content = "user,item,Kauf,Lieferung\nu,i,2024-03-01,2024-03-05\n"
    with pytest.raises(InvalidInputError, match="--columns timestamp=COLUMN"):
        read_events(content)
    assert read_events(content, "occurred_at / 1e6", columns="timestamp=Kauf") == [(T - 36_000,)]


def test_nanoseconds_lose_no_microsecond():
    assert read_events(f"user,item,ts\nu,i,{T}123457999\n", "occurred_at") == [(T * 10**6 + 123_457,)]


def test_nested_records_are_read_by_their_paths_and_a_list_gives_a_line_each():
    def record(event, user, **properties):
        return {"type": "track", "event": event, "userId": user, "anonymousId": "cookie", "properties": properties}

    bought = [{"product_id": "a", "price": 2.5, "quantity": 2}, {"product_id": "b"}]
    orders = lines(record("Order Completed", "u", order_id=7, products=bought), record("Signed In", "u"))
    assert read_events(orders, "user_id, type, order_id, item_id, quantity, price") == [
        ("u", "order completed", "7", "a", 2, 2.5),
        ("u", "order completed", "7", "b", None, None),
    ]
    views = lines(record("Product Viewed", None, thing={"key": "a"}))
    assert read_events(views, "user_id, item_id", columns="item_id=properties.thing.key") == [("cookie", "a")]


def test_a_record_may_name_its_item_directly_where_others_have_a_list():
    view = {"userId": "u", "event": "Product Viewed", "properties": {"product_id": "a", "price": 1}}
    order = {"userId": "u", "event": "Order Completed", "properties": {"products": [{"product_id": "b", "price": 2}]}}
    assert read_events(lines(view, order), "item_id, price") == [("a", 1), ("b", 2)]


def test_nested_parquet_is_read_alike():
    content = parquet(f"""
        SELECT {T}000000 AS event_timestamp, 'purchase' AS event_name, NULL::TEXT AS user_id, '1.2' AS user_pseudo_id,
               [{{'key': 'k'}}] AS event_params, {{'transaction_id': 'T1'}} AS ecommerce,
               [{{'item_id': 'a', 'price': 3.0}}, {{'item_id': 'b', 'price': NULL}}] AS items
    """)
    assert read_events(content, "user_id, order_id, item_id, price, occurred_at / 1e6") == [
        ("1.2", "T1", "a", 3, T),
        ("1.2", "T1", "b", None, T),
    ]


def test_other_tools_names_mean_what_ours_do_even_when_those_are_changed():
    for other, own in {"view_item": "view", "addtocart": "cart", "order completed": "purchase"}.items():
        assert DEFAULT_EVENT_TYPES[other] == DEFAULT_EVENT_TYPES[own]
    types = Settings(event_types={"view": EventType(0.1, False), "product_viewed": EventType(2, True)}).event_types
    assert (types["view_item"].weight, types["product_viewed"].weight) == (0.1, 2)


def users_in(*ids):
    return "user;item\n" + "".join(f"{each};i\n" for each in ids)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (("17850.0", "3.0"), ("17850", "3")),
        (("17850,0", "3,0"), ("17850", "3")),
        (("17850.000000000",), ("17850",)),
        (("17,850", "3"), ("17850", "3")),
        (("2.0", "2.5"), ("2.0", "2.5")),
        (("007", "1e5", "12E45", "a.0"), ("007", "1e5", "12E45", "a.0")),
    ],
)
def test_ids_that_became_numbers_are_whole_again_and_others_stay(given, read):
    assert read_events(users_in(*given), "user_id") == [(each,) for each in read]


def test_a_column_that_is_partly_floats_is_asked_about():
    with pytest.raises(InvalidInputError, match=r"'7.0' looks like a whole number.*--float-ids"):
        read_events(users_in("7.0", "7"))
    assert read_events(users_in("7.0", "x"), "user_id", float_ids="whole") == [("7",), ("x",)]
    assert read_events(users_in("7.0"), "user_id", float_ids="keep") == [("7.0",)]


@pytest.mark.parametrize("value", ["17850::DECIMAL(38,9)", "17850::DOUBLE", "17850::FLOAT", "'17850'::BLOB"])
def test_parquets_types_give_the_id_that_a_request_has(value):
    assert read_events(parquet(f"SELECT {value} AS user_id, 'i' AS item_id"), "user_id") == [("17850",)]


@pytest.mark.parametrize(
    "content",
    [
        lambda: users_in("1.23457E+15"),
        lambda: users_in("9007199254740994.0"),
        lambda: '{"user": 1.2345678901234567e19, "item": "i"}',
        lambda: parquet("SELECT 2::DOUBLE ** 53 + 2 AS user_id, 'i' AS item_id"),
        lambda: parquet("SELECT 20000001::FLOAT AS user_id, 'i' AS item_id"),
    ],
)
def test_ids_that_have_lost_digits_are_refused(content):
    with pytest.raises(InvalidInputError, match="floating-point number, which loses digits"):
        read_events(content())


def test_binary_ids_and_a_corrupt_page_are_named():
    with pytest.raises(InvalidInputError, match="row 1: user_id holds bytes that are not text"):
        read_events(parquet(r"SELECT '\xFF\x00'::BLOB AS user_id, 'i' AS item_id"))
    whole = parquet("SELECT 'user' || n AS user_id, 'item' || n AS item_id FROM range(2000) AS t(n)")
    for place in (4, 12, 40):
        with pytest.raises(InvalidInputError, match="cannot be read"):
            read_events(whole[:place] + b"\xff" * 24 + whole[place + 24 :])


def run_import(settings, content, *options):
    Path("input").write_text(content)
    return cli(settings, "import", "events", "input", "--domain", "books", *options)


def ratings(*values):
    return "user,item,rating\n" + "".join(f"u,i{n:02},{value}\n" for n, value in enumerate(values))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ratings(0, 8, 0, 10), "Is 0 a rating"),
        (ratings(*[0] * 25, *[4, 5] * 30, 1, 2), "Is 0 a rating"),
        (ratings(*[1, 2, 3] * 10, 40), "below the middle of the scale 0-100"),
    ],
)
def test_ratings_that_would_mostly_be_rejections_are_asked_about(settings, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        run_import(settings, content)
    assert exported(settings, "events") == []
    run_import(settings, content, "--unrated", "none")
    assert None not in [row["rating"] for row in exported(settings, "events")]


def test_a_value_that_means_not_rated_gives_unrated_likes(settings):
    run_import(settings, ratings(-1, 8, -1, 10), "--unrated", "-1")
    assert [(row["type"], row["rating"]) for row in exported(settings, "events")] == [
        (None, r) for r in (None, 8, None, 10)
    ]


def test_the_summary_names_what_was_not_read_and_no_rated_type_as_ignored(settings):
    content = "user,item,event,rating,Country\nu,a,judged,4,de\nu,b,poked,,de\nu,,page_view,,de\n"
    out, warnings = run_import(settings, content)
    assert "Not read: 'Country'" in out
    assert "1 events are not about an item" in out
    assert ("poked" in warnings, "judged" in warnings) == (True, False)


def test_a_file_with_only_a_header_stores_nothing(settings):
    out, warnings = run_import(settings, "user_id,item_id,type,rating,timestamp\n")
    assert ("Nothing was stored" in out, "no rows below the header" in warnings) == (True, True)
    assert json.loads(cli(settings, "import", "list", "--json")[0]) == []


def test_a_file_read_again_with_its_status_doubles_nothing(settings):
    content = "user,item,status\nu,a,cancelled\nu,b,paid\n"
    run_import(settings, content, "--columns", "status=")
    run_import(settings, content)
    assert [row["type"] for row in exported(settings, "events")] == ["cancel", None]
