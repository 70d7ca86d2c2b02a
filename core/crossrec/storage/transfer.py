"""Copies everything that one database holds into an empty Postgres database."""

from collections.abc import Callable

from sqlalchemy import Connection, delete, exists, func, insert, select

from crossrec.errors import ConflictError, InvalidInputError
from crossrec.storage.bulk import insert_new_rows
from crossrec.storage.changes import read_changes
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.tables import claims, events, imports, installation, jobs, metadata, pending_users

_ROWS_AT_ONCE = 25_000


def copy_database(source: Database, target: Database, report: Callable[[float], None]) -> int:
    """All or nothing, as the source stood at one moment. Returns the number of events."""
    if not target.is_postgres:
        raise InvalidInputError("the copy goes into Postgres; name the new database in CROSSREC_DATABASE_URL")
    count = 0
    with source.snapshot() as old, target.write() as new:
        lock(new, Lock.EVENTS)
        for table in metadata.sorted_tables:
            if table is not installation and new.scalar(select(exists(table.select()))):
                raise ConflictError(f"the new database is not empty: it has {table.name}")
        new.execute(delete(installation))
        for table in metadata.sorted_tables:
            if table is not events:
                for rows in old.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
                    new.execute(insert(table), [dict(row) for row in rows])
        last_seq = read_changes(old).last_seq
        for after in range(0, last_seq, _ROWS_AT_ONCE):
            found = old.execute(select(events).where(events.c.seq.between(after + 1, after + _ROWS_AT_ONCE)))
            count += insert_new_rows(new, events, events.c.keys(), [tuple(row) for row in found])
            report(after / last_seq)
        _continue_numbering(new)
    return count


def _continue_numbering(connection: Connection) -> None:
    """Claims, jobs and counts may name events that have been deleted, and those numbers must not come again."""
    for numbers, *mentions in (
        (events.c.seq, claims.c.last_seq, jobs.c.last_seq, installation.c.counted_seq),
        (imports.c.id,),
        (pending_users.c.id,),
    ):
        highest = func.greatest(1, *(select(func.max(each)).scalar_subquery() for each in (numbers, *mentions)))
        connection.execute(select(func.setval(func.pg_get_serial_sequence(numbers.table.name, numbers.name), highest)))
