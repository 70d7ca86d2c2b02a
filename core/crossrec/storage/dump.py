"""Copies the event log to a CSV file, for DuckDB to read. The database writes the lines, a slice at a time."""

from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue
from typing import Any, cast

from sqlalchemy import Connection, func, select

from crossrec.data.dataset import Shard
from crossrec.storage.database import Database
from crossrec.storage.tables import STATED_TIME, events
from crossrec.threads import in_parallel

# In the file, an empty field is NULL. No stored text is empty.
TYPES = {
    "seq": "BIGINT",
    **dict.fromkeys(("user_id", "domain", "item_id", "type", "event_id", "order_id", "recommendation_id"), "VARCHAR"),
    **dict.fromkeys(("rating", "quantity", "price"), "DOUBLE"),
    **dict.fromkeys(("occurred_at", "received_at", "stated_time"), "BIGINT"),
}
_SLICE = 100_000
_USER_HASH = {True: "('x' || left(md5(user_id), 7))::bit(28)::int", False: "md5_start(user_id)"}


def dump_events(database: Database, snapshot: Connection, path: Path, shard: Shard) -> None:
    """Writing the lines takes a core of the database, so on Postgres a second connection shares a long log's slices."""
    slices = range(0, snapshot.scalar(select(func.max(events.c.seq))) or 0, _SLICE)
    query, idle = _lines_query(database.is_postgres, shard), SimpleQueue[Connection]()

    def read_slice(after: int) -> bytes | None:
        connection = idle.get()
        try:
            cursor: Any = connection.connection.cursor()
            sliced = f"{query} seq > {after} AND seq <= {after + _SLICE}"
            (lines,) = cursor.execute(sliced, **{"binary": True} if database.is_postgres else {}).fetchone()
            return cast(bytes | None, lines)
        finally:
            idle.put(connection)

    with ExitStack() as stack, path.open("wb") as file:
        idle.put(snapshot)
        if database.is_postgres and len(slices) > 1:
            idle.put(stack.enter_context(database.same_snapshot(snapshot)))
        for lines in filter(None, stack.enter_context(closing(in_parallel(read_slice, slices, idle.qsize())))):
            file.writelines((lines, b"\n"))


def _lines_query(postgres: bool, shard: Shard) -> str:
    """It ends where a condition can follow."""

    def field(name: str, kind: str) -> str:
        name = str(STATED_TIME) if name == "stated_time" else name
        if kind == "VARCHAR":
            return f"""coalesce('"' || replace({name}, '"', '""') || '"', '')"""
        # SQLite's cast keeps only 15 digits of a float, and its quote() keeps them all.
        exact = f"CAST({name} AS TEXT)" if postgres or kind != "DOUBLE" else f"nullif(quote({name}), 'NULL')"
        return f"coalesce({exact}, '')"

    line = " || ',' || ".join(field(*column) for column in TYPES.items())
    lines = (
        f"convert_to(string_agg({line}, E'\\n'), 'UTF8')"
        if postgres
        else f"CAST(group_concat({line}, char(10)) AS BLOB)"
    )
    of_shard = f" {_USER_HASH[postgres]} % {shard.of:d} = {shard.number:d} AND" * (shard.of > 1)
    return f"SELECT {lines} FROM events WHERE{of_shard}"
