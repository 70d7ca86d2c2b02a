"""The rule that turns events into likes, against a plain version, on each path that uses it."""

from dataclasses import astuple, replace
from itertools import zip_longest

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crossrec import clock
from crossrec.data.event_types import DEFAULT_EVENT_TYPES, meaning
from crossrec.data.events import EventRules, PastEvent
from crossrec.data.histories import NO_TIME, Histories
from crossrec.data.item_index import ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.engine.engine import Engine
from crossrec.engine.user_events import UserEvents
from crossrec.files.snapshot import read_log
from crossrec.models.model import empty_model
from crossrec.storage.domains import set_scale
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from crossrec.storage.tables import events as events_table
from crossrec_app.state.likes import LogCursor, count_likes
from tests.support.shops import interactions_of

RULES = EventRules(DEFAULT_EVENT_TYPES, {"books": RatingScale(1, 5)})
NOW = 1_800_000_000 * clock.SECOND
EVENTS = st.tuples(
    st.sampled_from([None, "purchase", "purchase", "view", "view", "cart", "refund", "refund", "sniff"]),
    st.sampled_from([None] * 6 + [1.0, 3.0, 4.5]),
    st.sampled_from([None, None, 1.0, 2.0]),
    st.integers(1, 4),
)
PURCHASE, REFUND, VIEW = (("purchase", None, None, 1), ("refund", None, None, 2), ("view", None, None, 3))


def plainly(events):
    """(weight, owned, rejected, rating, time) of one user and item, as the docs have it; None if nothing counts."""
    found, held = None, 0
    for kind, rating, quantity, time in sorted(events, key=lambda event: event[-1]):
        sense = meaning(kind, DEFAULT_EVENT_TYPES)
        if kind == "sniff" and rating is None:
            continue
        weight, owned, rejected, latest, _ = found or (0, False, False, np.nan, 0)
        if kind == "refund" and rating is None and quantity is not None and quantity < held:
            held -= quantity
            continue
        if kind == "refund" or (rating is not None and rating < 3):
            weight, rejected, held = 0, True, 0
        elif sense.hides or rating is not None:
            weight, owned, rejected, held = 1, True, False, held + (quantity or 1)
        else:
            weight = max(weight, sense.weight)
        found = (weight, owned, rejected, latest if rating is None else rating, time)
    return found


def history_of(events):
    rows = [PastEvent("books", "a", *event) for event in events]
    engine = Engine.of(empty_model())
    catalog = engine.catalog.with_domain(engine.catalog["books"].including(["a"])[0])
    return UserEvents.of(rows, ItemIndex.of({}), RULES).history(catalog)


def as_table(rows):
    return np.column_stack([rows.weights, rows.owned, rows.rejected, rows.ratings, rows.times])


@given(st.lists(EVENTS, max_size=6))
@example([PURCHASE, REFUND, VIEW])
@settings(max_examples=600)
def test_a_requests_events_add_up_by_the_rule(events):
    history = history_of(
        [(kind, rating, time, NOW, n, quantity) for n, (kind, rating, quantity, time) in enumerate(events)]
    )
    np.testing.assert_allclose(as_table(history.interactions), np.reshape(plainly(events) or [], (-1, 5)))


@given(log=st.lists(st.tuples(st.sampled_from(["ann", 'b,"o\nb']), st.sampled_from(["007", "7"]), EVENTS), min_size=8))
@example(log=[("ann", "7", each) for each in (PURCHASE, REFUND, VIEW)])
@settings(max_examples=25)
def test_training_and_the_live_counts_add_up_stored_events_by_the_same_rule(database, log):
    def counted(engine, cursor):
        with database.snapshot() as connection:
            found = count_likes(connection, engine, cursor, DEFAULT_EVENT_TYPES, only_if_quick=False)
        return found.applied_to(engine), found.cursor

    with database.write() as connection:
        connection.execute(events_table.delete())
        set_scale(connection, "books", RatingScale(1, 5))
    following, cursor = counted(Engine.of(empty_model()), LogCursor())
    for n, (user, item, (kind, rating, quantity, time)) in enumerate(log):
        row = EventRow(user, "books", item, kind, rating, time, quantity=quantity, event_id=f"e{n}", received_at=NOW)
        database.commit(add_events, [row])
        if n % 3 == 0 or n == len(log) - 1:
            following, cursor = counted(following, cursor)

    pairs = {
        key: plainly([event for *pair, event in log if tuple(pair) == key]) for key in sorted({row[:2] for row in log})
    }
    pairs = {key: row for key, row in pairs.items() if row}
    rows = read_log(database, DEFAULT_EVENT_TYPES).interactions
    np.testing.assert_allclose(as_table(rows), np.reshape(list(pairs.values()), (-1, 5)))
    expected = {item: sum(row[0] for key, row in pairs.items() if key[1] == item) for _, item in pairs}
    for engine in (following, counted(Engine.of(empty_model()), LogCursor())[0]):
        totals = engine.counts["books"].totals if expected else []
        assert dict(zip_longest(engine.catalog["books"].new_ids, totals, fillvalue=0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("stated", "time"),
    [
        (NOW - 5, NOW - 5),
        (NOW + clock.DAY // 3, NOW),
        (clock.LATEST - 1, NO_TIME),
        (0, NO_TIME),
        (5 * clock.DAY // 24, NO_TIME),
        (clock.EARLIEST, NO_TIME),
    ],
    ids=["past", "a wrong time zone", "far ahead", "1970", "1970 in New York", "1900"],
)
def test_an_event_is_never_later_than_its_arrival_and_a_placeholder_time_is_unknown(stated, time):
    history = history_of(
        [("view", None, NOW + 9, NOW + 9, 2), ("like", None, stated, NOW, 1), ("cart", None, NOW - 9, NOW + 9, 3)]
    )
    assert history.weights.tolist() == pytest.approx([0.6, 1, 0.25])
    assert history.times[1] == time


def test_a_history_keeps_repeats_with_their_quantities_and_orders():
    history = history_of(
        [("buy", None, time, NOW, time, time, order) for time, order in ((3, "b"), (1, "a"), (2, "a"))]
    )
    assert history.quantities.tolist() == [1, 2, 3]
    assert history.orders[0] == history.orders[1] != history.orders[2]


def test_the_cap_keeps_the_latest_rows_of_each_user_in_each_domain():
    capped = interactions_of([[0, 1, 2, 5], [3], [5, 6, 7]]).latest(2, np.array([0, 5, 10]))
    assert (capped.items.tolist(), capped.starts.tolist()) == ([1, 2, 5, 3, 6, 7], [0, 3, 4, 6])


def test_likes_fade_from_each_users_own_latest_one():
    assert interactions_of([[0, 1], [0]]).faded(1.0).weights.tolist() == pytest.approx([2 * 0.55 / 1.55, 2 / 1.55, 1])


@pytest.mark.parametrize("seed", range(5))
def test_some_items_keep_the_interactions_that_their_events_add_up_to(seed):
    rng = np.random.default_rng(seed)
    histories = Histories.of_likes(np.array([0, 9, 9, 30, 40]), rng.integers(0, 12, 40))
    histories = replace(histories, weights=np.float32(rng.choice([0, 0.25, 1], 40)), times=np.arange(40))
    some = histories.of_items(rng.random(14) < 0.7)
    np.testing.assert_equal(astuple(some.interactions), astuple(replace(some).interactions))
    assert some.interactions.items.dtype == np.int32
