"""Removes events that are past an age."""

from sqlalchemy import BigInteger, ColumnElement, Connection, case, exists, func, literal, select

from crossrec import clock
from crossrec.storage.database import Database
from crossrec.storage.deletions import delete_where
from crossrec.storage.jobs import read_clock
from crossrec.storage.tables import events


def count_expired(connection: Connection, days: float) -> dict[str, int]:
    """By domain."""
    counts = select(events.c.domain, func.count()).where(_expired(connection, days)).group_by(events.c.domain)
    return dict(connection.execute(counts.order_by(events.c.domain)).all())


def delete_expired(database: Database, days: float) -> int:
    with database.read() as connection:
        expired = _expired(connection, days)
        if not connection.scalar(select(exists().where(expired))):
            return 0  # and no process need read its catalog and its counts again
    return delete_where(database, expired)


def _expired(connection: Connection, days: float) -> ColumnElement[bool]:
    """An event whose time is missing, a placeholder around 1970, or after its arrival is as old as its arrival."""
    is_stated = events.c.occurred_at.between(literal(clock.DAY, BigInteger), events.c.received_at)
    time = case((is_stated, events.c.occurred_at), else_=events.c.received_at)
    return time < literal(read_clock(connection) - int(days * clock.DAY), BigInteger)
