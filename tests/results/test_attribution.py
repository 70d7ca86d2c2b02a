import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec import clock
from crossrec.results.attribution import SaleEvent, find_credits, net_revenues

LISTS = {"1": [("d", "a"), ("d", "b")], "2": [("d", "a")]}


def events(*rows):
    """Each row is a day, a type, an item, and any other fields."""
    blank = dict.fromkeys(("order_id", "quantity", "price", "recommendation_id"))
    return [
        SaleEvent(seq, "d", item, kind, int((100 + day) * clock.DAY), 0, **blank | (more[0] if more else {}))
        for seq, (day, kind, item, *more) in enumerate(rows)
    ]


def click(day, item="a", list_id="1", kind="click"):
    return day, kind, item, {"recommendation_id": list_id}


def buy(day, item="a", **more):
    return day, "purchase", item, {"price": 5, "quantity": 2} | more


CASES = {
    "one click for each list and item": ([click(0), click(1), click(1, "b")], [("1", None)] * 2),
    "an item that the list lacks": ([click(0, "b", "2"), buy(1, "b")], []),
    "an unknown list": ([click(0, list_id="9"), buy(1)], []),
    "an impression": ([click(0, kind="view_item_list")], []),
    "within seven days": ([click(0), buy(7)], [("1", None), ("1", 10)]),
    "after seven days": ([click(0), buy(7.01)], [("1", None)]),
    "before the click": ([click(1), buy(0)], [("1", None)]),
    "another item": ([click(0), buy(1, "b")], [("1", None)]),
    "carrying the id": ([buy(30, recommendation_id="1")], [("1", None), ("1", 10)]),
    "the latest list": ([click(0), click(1, list_id="2"), buy(2)], [("1", None), ("2", None), ("2", 10)]),
    "a partial return": ([click(0), buy(1), (9, "return", "a", {"quantity": 1})], [("1", None), ("1", 5)]),
    "a whole return": ([click(0), buy(1), (9, "refund", "a")], [("1", None), ("1", 0)]),
    "a return before the purchase": ([(0, "return", "a"), click(1), buy(2)], [("1", None), ("1", 10)]),
    "a return of an older order": (
        [buy(-20, order_id="x"), click(0), buy(1, order_id="y"), (9, "return", "a", {"order_id": "x"})],
        [("1", None), ("1", 10)],
    ),
    "an order line with no type": ([click(0), (1, None, "a", {"price": 3})], [("1", None), ("1", 3)]),
    "a plain like": ([click(0), (1, None, "a")], [("1", None)]),
}


@pytest.mark.parametrize(("rows", "expected"), CASES.values(), ids=CASES)
def test_a_list_gets_credit_by_the_rules(rows, expected):
    assert [(each.list_id, each.revenue) for each in find_credits(events(*rows), LISTS)] == expected


details = st.fixed_dictionaries(
    {"price": st.just(2)},
    optional={
        "quantity": st.integers(0, 3),
        "order_id": st.sampled_from("xy"),
        "recommendation_id": st.sampled_from("129"),
    },
)
rows = st.tuples(st.integers(0, 20), st.sampled_from(["click", "purchase", "return"]), st.sampled_from("ab"), details)


@given(st.lists(rows, unique_by=lambda row: row[0]))
def test_the_order_of_arrival_changes_nothing_and_no_more_is_credited_than_was_sold(rows):
    def credited(rows):
        return sorted((each.list_id, each.position, each.revenue or 0) for each in find_credits(events(*rows), LISTS))

    assert credited(rows) == credited(random.Random(0).sample(rows, len(rows)))
    sold = net_revenues(events(*rows)).values()
    assert sum(revenue for *_, revenue in credited(rows)) <= sum(sold)
    assert min(sold, default=0) >= 0
