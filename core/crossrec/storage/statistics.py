"""Summaries of the event log. Each reads all of it, so callers keep the results."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, literal, select

from crossrec import clock
from crossrec.event_types import EventTypes, meaning
from crossrec.scales import RatingScale
from crossrec.storage.database import upsert
from crossrec.storage.events import EVENT_TIME
from crossrec.storage.tables import events, statistics


def count_likes(
    connection: Connection, domain: str, scale: RatingScale | None, types: EventTypes, recent_from: int
) -> dict[str, list[Any]]:
    """Columns: each item that has events, the summed weight of its likes, and that of its recent ones.

    A user counts once for an item, and not at all if their last word on it was a rejection.
    """
    untyped = meaning(None, types).weight
    by_type = case({name: kind.weight for name, kind in types.items()}, value=events.c.type, else_=0.0)
    weight = case((events.c.type.is_(None) | events.c.rating.is_not(None), untyped), else_=by_type)
    rejects: ColumnElement[bool] = events.c.type.in_([n for n, kind in types.items() if kind.hides and not kind.weight])
    if scale:
        rejects |= events.c.rating < scale.middle

    def latest(column: ColumnElement[int]) -> tuple[ColumnElement[int], ColumnElement[int]]:
        """That of the last like, and that of the last rejection."""
        return func.max(case((rejects, None), (weight > 0, column))), func.max(case((rejects, column)))

    (liked_at, rejected_at), (like_seq, rejection_seq) = latest(EVENT_TIME), latest(events.c.seq)
    stands = rejected_at.is_(None) | (liked_at > rejected_at) | ((liked_at == rejected_at) & (like_seq > rejection_seq))
    pairs = (
        select(events.c.item_id, case((stands, func.max(weight)), else_=0.0).label("weight"), liked_at.label("time"))
        .where(events.c.domain == domain)
        .group_by(events.c.user_id, events.c.item_id)
        .subquery()
    )
    recent = case((pairs.c.time >= recent_from, pairs.c.weight), else_=0.0)
    totals = select(pairs.c.item_id, func.sum(pairs.c.weight), func.sum(recent)).group_by(pairs.c.item_id)
    rows = connection.execute(totals.order_by(pairs.c.item_id)).all()
    return {name: [row[n] for row in rows] for n, name in enumerate(("item_ids", "all_time", "recent"))}


def count_events(connection: Connection) -> list[tuple[str, str | None, float | None, int, int]]:
    """The number of events for each domain, type, rating (to a tenth) and day."""
    rating = func.round(events.c.rating * literal(10, literal_execute=True))
    day = EVENT_TIME // literal(clock.DAY, literal_execute=True)
    keys = select(events.c.domain, events.c.type, rating.label("tenths"), day.label("day")).subquery()
    counts = connection.execute(select(keys, func.count()).group_by(*keys.c))
    return [(domain, kind, tenths and tenths / 10, day, count) for domain, kind, tenths, day, count in counts]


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
