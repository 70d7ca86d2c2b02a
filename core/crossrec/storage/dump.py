"""Copies the event log to a CSV file, for DuckDB to read. The database writes the lines, a slice at a time."""

from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from crossrec.data.dataset import Shard
from crossrec.storage.database import is_postgres
from crossrec.storage.tables import STATED_TIME, events

# In the file, an empty field is NULL. No stored text is empty.
TYPES = {
    "seq": "BIGINT",
    **dict.fromkeys(("user_id", "domain", "item_id", "type", "event_id", "order_id", "recommendation_id"), "VARCHAR"),
    **dict.fromkeys(("rating", "quantity", "price"), "DOUBLE"),
    **dict.fromkeys(("occurred_at", "received_at", "stated_time"), "BIGINT"),
}
_SLICE = 100_000
_USER_HASH = {True: "('x' || left(md5(user_id), 7))::bit(28)::int", False: "md5_start(user_id)"}


def dump_events(connection: Connection, path: Path, shard: Shard) -> None:
    """Use a snapshot, so that the slices belong together."""
    postgres = is_postgres(connection)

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
    of_shard = f" AND {_USER_HASH[postgres]} % {shard.of:d} = {shard.number:d}" * (shard.of > 1)
    last = connection.scalar(select(func.max(events.c.seq))) or 0
    cursor: Any = connection.connection.cursor()
    with path.open("wb") as file:
        for after in range(0, last, _SLICE):
            query = f"SELECT {lines} FROM events WHERE seq > {after} AND seq <= {after + _SLICE}{of_shard}"
            (text,) = (cursor.execute(query, binary=True) if postgres else cursor.execute(query)).fetchone()
            if text:
                file.writelines((text, b"\n"))
