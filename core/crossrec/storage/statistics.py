"""Summaries of the event log. Each reads all of it, so callers keep the results."""

from typing import Any

from sqlalchemy import Connection, case, func, literal, select

from crossrec import clock
from crossrec.data.event_types import PURCHASES
from crossrec.storage.database import upsert
from crossrec.storage.events import STATED_TIME
from crossrec.storage.tables import events, statistics


def count_events(connection: Connection) -> list[tuple[str, str | None, float | None, str | None, int, int]]:
    """The number of events for each domain, type, rating (to a tenth), fault of the time if any, and day.

    An event with such a fault counts on the day of its arrival.
    """
    one_day, time, arrival = literal(clock.DAY, literal_execute=True), STATED_TIME, events.c.received_at
    fault = case((time < one_day, "placeholder_times"), (time > arrival + one_day, "future_times"))
    day = case((time.between(one_day, arrival + one_day), time), else_=arrival) // one_day
    rating = func.round(events.c.rating * literal(10, literal_execute=True))
    keys = select(
        events.c.domain, events.c.type, rating.label("tenths"), fault.label("fault"), day.label("day")
    ).subquery()
    counts = connection.execute(select(keys, func.count()).group_by(*keys.c))
    return [(domain, kind, tenths and tenths / 10, *rest) for domain, kind, tenths, *rest in counts]


def find_heaviest_users(connection: Connection, fewest_events: int, most: int) -> dict[str, int]:
    """By their events other than purchases, since a wholesaler is no bot."""
    is_unpaid = events.c.order_id.is_(None) & func.coalesce(events.c.type, "").not_in(PURCHASES)
    counts = select(events.c.user_id, func.count()).where(is_unpaid).group_by(events.c.user_id)
    return dict(
        connection.execute(counts.having(func.count() >= fewest_events).order_by(func.count().desc()).limit(most)).all()
    )


def count_event_items(connection: Connection) -> dict[str, int]:
    distinct = select(events.c.domain, events.c.item_id).distinct().subquery()
    counts = select(distinct.c.domain, func.count()).group_by(distinct.c.domain)
    return dict(connection.execute(counts).all())


def count_shared_users(connection: Connection) -> dict[str, dict[str, int]]:
    """For each pair of domains that has any, the users with events in both. A domain with itself gives its users."""
    present = select(events.c.user_id, events.c.domain).distinct().cte()
    other = present.alias()
    pairs = select(present.c.domain, other.c.domain, func.count()).join(other, other.c.user_id == present.c.user_id)
    shared: dict[str, dict[str, int]] = {}
    for first, second, count in connection.execute(pairs.group_by(present.c.domain, other.c.domain)):
        shared.setdefault(first, {})[second] = count
    return shared


def average_rating(connection: Connection, domain: str) -> float | None:
    return connection.scalar(select(func.avg(events.c.rating)).where(events.c.domain == domain))  # type: ignore[no-any-return]


def read_statistic(connection: Connection, name: str) -> tuple[int, Any] | None:
    """Until when it counts as fresh, and its value."""
    found = connection.execute(select(*statistics.c["fresh_until", "value"]).where(statistics.c.name == name)).first()
    return found and (found.fresh_until, found.value)


def write_statistic(connection: Connection, name: str, fresh_until: int, value: Any) -> None:
    row = {"fresh_until": fresh_until, "value": value}
    statement = upsert(connection, statistics).values(name=name, **row)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=row))
