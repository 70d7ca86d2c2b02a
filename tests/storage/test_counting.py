"""The stats follow every change of the log without reading it again. `test_log_model` mixes the changes at random."""

import random

import pytest

from crossrec import clock
from crossrec.schemas import EventSelection
from crossrec.storage import counting, deletions, erasures, statistics, users
from crossrec.storage.database import BusyError, Database
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from tests.support.counts import assert_counted_rightly


def some_events(count, rng):
    return [
        EventRow(
            f"u{rng.randrange(25)}",
            rng.choice(["books", "films", "music"]),
            f"i{rng.randrange(40)}",
            rng.choice([None, "view", "purchase"]),
            rng.choice([None, None, 1.0, 3.5, 5.0]),
            rng.randrange(9 * clock.DAY),
            received_at=5 * clock.DAY,
        )
        for _ in range(count)
    ]


def test_the_counts_follow_arrivals_and_every_kind_of_change(database, monkeypatch):
    monkeypatch.setattr(deletions, "_SLICE", 20)  # so that deleting a domain has the rest counted anew
    rng = random.Random(0)
    database.commit(add_events, first := some_events(80, rng))
    returned = [row._replace(type="return", type_in_file=row.type or "", quantity=1.0) for row in first[:9]]
    for change in (
        lambda: database.commit(add_events, returned),
        lambda: database.commit(users.merge_users, "u1", "u2"),
        lambda: erasures.erase_user(database, "u3"),
        lambda: deletions.delete_events(database, EventSelection(domain="books", rating=5)),
        lambda: deletions.delete_domain(database, "music"),
    ):
        database.commit(add_events, some_events(30, rng))
        assert not counting.count_events(database, most=10)
        change()
        assert_counted_rightly(database)


def test_an_average_has_the_events_that_are_not_counted_yet(database):
    for rating in (5, 2):
        counting.count_events(database)
        database.commit(add_events, [EventRow("ann", "books", f"b{rating}", rating=rating)])
    with database.read() as connection:
        assert statistics.average_rating(connection, "books") == 3.5


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_event_that_commits_after_a_later_one_is_counted(database, database_url):
    database.commit(add_events, [EventRow("ann", "books", "a")])
    with Database(database_url) as other, other.write() as slow:
        add_events(slow, [EventRow("bob", "books", "b")])
        database.commit(add_events, [EventRow("cy", "books", "c")])
        with pytest.raises(BusyError):
            counting.count_events_in_passing(database, most=9)
    assert_counted_rightly(database)
