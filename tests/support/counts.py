"""The slow and obviously right way to count the log."""

from collections import Counter

import pytest
from sqlalchemy import select

from crossrec.storage import counting, statistics, tables


def assert_counted_rightly(database):
    assert counting.count_events(database)
    with database.read() as connection:
        log, kept = connection.execute(select(tables.events)).all(), statistics.read_tallies(connection)
        unpaid = dict(connection.execute(select(*tables.user_counts.c["user_id", "unpaid"])).all())
        averages = {domain: statistics.average_rating(connection, domain) for domain in kept}
    users = {domain: {each.user_id for each in log if each.domain == domain} for domain in {e.domain for e in log}}
    assert kept.keys() == users.keys()
    assert unpaid == {
        user: sum(each.user_id == user and each.type != "purchase" and not each.order_id for each in log)
        for user in {each.user_id for each in log}
    }
    for domain, tallies in kept.items():
        own = [each for each in log if each.domain == domain]
        ratings = [each.rating for each in own if each.rating is not None]
        assert tallies["times"].total() == tallies["days"].total() == len(own)
        assert tallies["items"].total() == len({each.item_id for each in own})
        assert tallies["types"] == Counter(each.type for each in own if each.type)
        assert tallies["ratings"] == Counter(map(str, ratings))
        assert tallies["users"] == Counter({other: len(users[domain] & users[other]) for other in users})
        assert averages[domain] == (pytest.approx(sum(ratings) / len(ratings)) if ratings else None)
