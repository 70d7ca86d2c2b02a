"""Counters that tell a process, in one cheap query, whether what it holds in memory is out of date."""

from typing import NamedTuple

from sqlalchemy import Connection, false, func, select, update

from crossrec.storage.database import Lock, lock
from crossrec.storage.tables import events, installation

LAST_SEQ = select(func.coalesce(func.max(events.c.seq), 0)).scalar_subquery()


class Changes(NamedTuple):
    catalog_revision: int = 0
    catalog_reset: int = 0
    removals: int = 0
    rules_revision: int = 0
    last_seq: int = 0


_CHANGES = select(*installation.c[Changes._fields[:-1]], LAST_SEQ)
_NEXT_REVISION = (
    update(installation)
    .values(catalog_revision=installation.c.catalog_revision + 1)
    .returning(installation.c.catalog_revision)
)


def read_changes(connection: Connection) -> Changes:
    return Changes._make(connection.execute(_CHANGES).one())


def count_removal(connection: Connection) -> None:
    connection.execute(update(installation).values(removals=installation.c.removals + 1))


def next_catalog_revision(connection: Connection, *, reset: bool = False) -> int:
    """The row lock lasts until the commit, so revisions become visible in order and no reader skips one."""
    statement = _NEXT_REVISION.values(catalog_reset=installation.c.catalog_revision + 1) if reset else _NEXT_REVISION
    return int(connection.execute(statement).scalar_one())


def count_rule_change(connection: Connection) -> None:
    connection.execute(update(installation).values(rules_revision=installation.c.rules_revision + 1))


def write_nothing(connection: Connection) -> None:
    """Fails as a write of events would, on a database that is locked or read-only."""
    lock(connection, Lock.EVENTS, shared=True)
    connection.execute(update(installation).where(false()).values(removals=0))


def settled_seq(connection: Connection) -> int:
    """The number of the last event, at a moment when no earlier one is still waiting to be committed."""
    lock(connection, Lock.EVENTS)
    return read_changes(connection).last_seq
