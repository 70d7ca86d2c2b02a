"""Finds out whether the database takes writes."""

import time

from crossrec.storage.changes import write_nothing
from crossrec.storage.database import Database

_TROUBLE_SECONDS = 4  # for which a failed write shows; longer than from one failed try to the next


def try_writing(database: Database) -> None:
    """Shows trouble with writes before a request meets it, and its end without waiting for one."""
    with database.write() as connection:
        write_nothing(connection)


def is_writable(database: Database) -> bool:
    return time.monotonic() - database.write_failed_at > _TROUBLE_SECONDS
