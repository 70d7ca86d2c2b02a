import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec.event_types import DEFAULT_EVENT_TYPES, meaning
from crossrec.files.snapshot import build_dataset, take_snapshot
from crossrec.files.workspace import open_workspace
from crossrec.scales import RatingScale
from crossrec.storage.domains import read_domains, set_scale
from crossrec.storage.events import add_events
from crossrec.storage.statistics import count_likes
from crossrec.storage.tables import events as events_table
from tests.support.shops import histories_of

events = st.lists(
    st.tuples(
        st.sampled_from(["ann", 'b,"o\nb']),
        st.sampled_from(["007", "7"]),
        st.sampled_from([None, "purchase", "view", "refund", "sniff"]),
        st.sampled_from([None, None, 1.0, 3.0, 4.5]),
        st.integers(1, 3),
    ),
    min_size=1,
)


def plainly(log):
    """(weight, hidden, rating) of each user and item, by the rules as the docs give them."""
    pairs = {}
    for user, item, kind, rating, _ in sorted(log, key=lambda event: event[-1]):
        weight, hidden, latest = pairs.get((user, item), (0, False, np.nan))
        sense = meaning(kind, DEFAULT_EVENT_TYPES)
        if kind == "refund" or (rating is not None and rating < 3):
            weight = 0
        else:
            weight = max(weight, sense.weight if rating is None else 1)
        pairs[user, item] = (weight, hidden or sense.hides or rating is not None, latest if rating is None else rating)
    return dict(sorted(pairs.items()))


@given(log=events)
def test_stored_events_add_up_by_the_rules_for_training_and_for_popularity(database, log):
    with database.write() as connection:
        connection.execute(events_table.delete())
        set_scale(connection, "books", RatingScale(1, 5))
        add_events(connection, [(user, "books", *rest, f"e{n}", 9, None) for n, (user, *rest) in enumerate(log)])
        counted = count_likes(connection, "books", read_domains(connection)["books"], DEFAULT_EVENT_TYPES, 0)
    with open_workspace() as workspace:
        rows = build_dataset(workspace, take_snapshot(workspace, database), DEFAULT_EVENT_TYPES).histories
    expected = plainly(log)
    np.testing.assert_allclose(np.column_stack([rows.weights, rows.hidden, rows.ratings]), list(expected.values()))
    np.testing.assert_allclose(counted["all_time"], np.bincount(rows.items, rows.weights))


def test_the_cap_keeps_the_latest_rows_of_each_user_in_each_domain():
    capped = histories_of([[0, 1, 2, 5], [3], [5, 6, 7]]).latest(2, np.array([0, 5, 10]))
    assert (capped.items.tolist(), capped.starts.tolist()) == ([1, 2, 5, 3, 6, 7], [0, 3, 4, 6])


def test_likes_fade_from_each_users_own_latest_one():
    assert histories_of([[0, 1], [0]]).faded(1.0).weights.tolist() == pytest.approx([2 * 0.55 / 1.55, 2 / 1.55, 1])
