"""Stores staged rows. A batch is a transaction of its own, so that the service's writes get their turn."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection

from crossrec import clock
from crossrec.errors import ConflictError, UnavailableError
from crossrec.files.reading.sources import name_of
from crossrec.files.reading.staging import Staging
from crossrec.storage import domains, imports
from crossrec.storage.counting import count_events
from crossrec.storage.database import Database
from crossrec.storage.events import EventIdConflictError, Stored, add_events
from crossrec.storage.items import put_items
from crossrec.storage.rows import EventRow
from crossrec.threads import in_parallel

_BATCH, _BATCHES_PER_COUNT = 25_000, 16
Advance = Callable[[int], object]  # is told how many more rows are done


@contextmanager
def recorded_import(
    database: Database, kind: str, staging: Staging, scales: domains.Scales, *, inferred: bool = False
) -> Iterator[int]:
    """Gives the import's id. If the block fails, what it stored is taken back."""
    source = ", ".join(map(name_of, staging.paths))
    import_id = database.commit(imports.begin_import, kind, source, scales, inferred=inferred)
    try:
        yield import_id
    except BaseException:
        # With the database away, it stays listed as unfinished. A conflict means that it has been undone already.
        with suppress(UnavailableError, ConflictError):
            imports.undo_import(database, import_id)
        raise
    database.commit(imports.finish_import, import_id)


def store_events(database: Database, staging: Staging, import_id: int, advance: Advance, *, skip_bad: bool) -> Stored:
    def add(connection: Connection, rows: list[EventRow]) -> Stored:
        imports.require_running(connection, import_id)
        return add_events(connection, rows)

    def store(rows: list[EventRow]) -> Stored:
        try:
            return database.commit(add, rows)
        except EventIdConflictError as conflict:
            ids = {rows[place].event_id for place in conflict.places}
        problem = "a stored event has this event_id with other content"
        staging.workspace.rows("UPDATE staged SET problem = ? WHERE event_id IN ?", problem, list(ids))
        if not skip_bad:
            staging.refuse_bad_rows()
        return store([row for row in rows if row.event_id not in ids])

    totals = Counter[str]()
    # The next batch is fetched while a writer waits for the database. Two writers keep each user's events in order
    # only if no user is split between batches.
    longest = staging.workspace.value(
        "SELECT coalesce(max(n), 0) FROM (SELECT count(*) AS n FROM staged GROUP BY user_id)"
    )
    writers = 2 if database.is_postgres and longest <= _BATCH else 1
    with ThreadPoolExecutor(1) as counter:
        counting = None
        for number, stored in enumerate(in_parallel(store, _event_batches(staging, import_id), writers), 1):
            totals.update(stored._asdict())
            advance(sum(stored))
            # Postgres can count for the stats meanwhile. What fails to be counted here is counted after the import.
            if database.is_postgres and number % _BATCHES_PER_COUNT == 0 and (not counting or counting.done()):
                counting = counter.submit(count_events, database, most=2 * _BATCHES_PER_COUNT * _BATCH)
    return Stored(*(totals[name] for name in Stored._fields))


def store_items(database: Database, staging: Staging, import_id: int, advance: Advance) -> int:
    def put(connection: Connection, changes: list[dict[str, Any]]) -> int:
        imports.require_running(connection, import_id)
        return put_items(connection, changes, import_id)

    stored = 0
    changes = "SELECT item_id, change FROM staged WHERE change NOT NULL ORDER BY item_id, file, record"
    for rows in _unsplit(staging.batches(changes, _BATCH)):
        stored += database.commit(put, [json.loads(change) for _, change in rows])
        advance(len(rows))
    return stored


def _event_batches(staging: Staging, import_id: int) -> Iterator[list[EventRow]]:
    """Sorted by user, which is the order of the index. No user is split, so the last of their repeats is seen."""
    query = f"""
        SELECT {", ".join(EventRow._fields)}
        FROM (SELECT * REPLACE (coalesce(received_at, {clock.now()}) AS received_at) FROM staged),
             (SELECT {import_id} AS import_id)
        WHERE problem IS NULL ORDER BY user_id, file, record
    """
    return (list(map(EventRow._make, rows)) for rows in _unsplit(staging.batches(query, _BATCH)))


def _unsplit(batches: Iterator[list[tuple[Any, ...]]]) -> Iterator[list[tuple[Any, ...]]]:
    """Cuts the batches anew, between rows that differ in their first column."""
    held: list[tuple[Any, ...]] = []
    for rows in batches:
        cut = len(rows)
        while cut and rows[cut - 1][0] == rows[-1][0]:
            cut -= 1
        if cut or len(held) > 5 * _BATCH:  # one "user" may stand for every anonymous visitor
            yield held + rows[:cut]
            held = []
        held += rows[cut:]
    yield held
