"""Moves many rows to or from the database at the driver's speed, with no SQLAlchemy object for each."""

import json
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import JSON, ColumnElement, Connection, Table, Text, any_, cast, func, literal, select

from crossrec.storage.database import is_postgres

Rows = Sequence[tuple[Any, ...]]
_SQLITE_ROWS = 3_000  # a statement takes at most 32,766 values


def insert_rows(connection: Connection, table: Table, names: Sequence[str], rows: Rows, on_conflict: str) -> int:
    """Inserts the rows in their order, and returns how many were inserted or updated."""
    if not rows:
        return 0
    head = f"INSERT INTO {table.name} ({', '.join(names)})"
    cursor = connection.connection.cursor()
    if is_postgres(connection):
        types = (table.c[name].type.compile(connection.dialect).partition(" COLLATE")[0] for name in names)
        arrays = ", ".join(f"%b::{name}[]" for name in types)
        columns = [list(column) for column in zip(*rows, strict=True)]
        cursor.execute(f"{head} SELECT * FROM unnest({arrays}) ON CONFLICT {on_conflict}", columns)
        return cursor.rowcount
    # Many rows to a statement: starting one costs SQLite more than inserting a row does.
    count, row = 0, f"({', '.join('?' * len(names))})"
    for first in range(0, len(rows), _SQLITE_ROWS):
        some = rows[first : first + _SQLITE_ROWS]
        cursor.execute(
            f"{head} VALUES {', '.join([row] * len(some))} ON CONFLICT {on_conflict}", [*chain.from_iterable(some)]
        )
        count += cursor.rowcount
    return count


def insert_new_rows(connection: Connection, table: Table, names: Sequence[str], rows: Rows) -> int:
    """Inserts the rows that break no unique index, and returns how many those were."""
    if is_postgres(connection) and len(rows) >= 100:
        # COPY is twice as fast but cannot skip a duplicate, and most batches have none.
        connection.exec_driver_sql("SAVEPOINT copy")
        cursor: Any = connection.connection.cursor()
        try:
            with cursor.copy(f"COPY {table.name} ({', '.join(names)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return len(rows)
        except connection.dialect.loaded_dbapi.IntegrityError:
            connection.exec_driver_sql("ROLLBACK TO SAVEPOINT copy")
    return insert_rows(connection, table, names, rows, "DO NOTHING")


def among(connection: Connection, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
    """`column IN values` with one parameter, so that there is no limit on their number."""
    return in_json(is_postgres(connection), column, literal(json.dumps(list(values))))


def in_json(postgres: bool, column: ColumnElement[str], array: ColumnElement[str]) -> ColumnElement[bool]:
    if postgres:
        return column == any_(
            func.array(select(func.json_array_elements_text(cast(cast(array, Text), JSON))).scalar_subquery())
        )
    return column.in_(select(func.json_each(array).table_valued("value")))


def as_json_array(connection: Connection, column: ColumnElement[Any]) -> ColumnElement[str]:
    """Aggregates a column into one JSON text, which is far quicker to fetch than a row for each value."""
    return cast(func.json_agg(column), Text) if is_postgres(connection) else func.json_group_array(column)
