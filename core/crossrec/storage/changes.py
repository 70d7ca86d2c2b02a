"""Counters that tell a process, in one cheap query, whether what it holds in memory is out of date."""

from typing import NamedTuple

from sqlalchemy import Connection, false, func, select, update

from crossrec.storage.database import Lock, lock
from crossrec.storage.tables import events, installation

LAST_SEQ = select(func.coalesce(func.max(events.c.seq), 0)).scalar_subquery()


class Changes(NamedTuple):
    catalog_revision: int
    catalog_reset: int
    removals: int
    last_seq: int


_CHANGES = select(installation.c.catalog_revision, installation.c.catalog_reset, installation.c.removals, LAST_SEQ)


def read_changes(connection: Connection) -> Changes:
    return Changes(*connection.execute(_CHANGES).one())


def count_removal(connection: Connection) -> None:
    connection.execute(update(installation).values(removals=installation.c.removals + 1))


def next_catalog_revision(connection: Connection, *, reset: bool = False) -> int:
    """The row lock lasts until the commit, so revisions become visible in order and no reader skips one."""
    revision = installation.c.catalog_revision + 1
    statement = update(installation).values(catalog_revision=revision).returning(installation.c.catalog_revision)
    return int(connection.execute(statement.values(catalog_reset=revision) if reset else statement).scalar_one())


def write_nothing(connection: Connection) -> None:
    """Fails as a write of events would, on a database that is locked or read-only."""
    lock(connection, Lock.EVENTS, shared=True)
    connection.execute(update(installation).where(false()).values(removals=0))
