"""Moves many rows to or from the database at the driver's speed, with no SQLAlchemy object for each."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    ClauseElement,
    ColumnElement,
    Connection,
    Table,
    TableClause,
    Text,
    any_,
    cast,
    func,
    literal,
    select,
)
from sqlalchemy import column as column_clause
from sqlalchemy import table as table_clause

from crossrec.storage.database import is_postgres

Rows = Sequence[tuple[Any, ...]]
_SQLITE_VALUES = 27_000  # a statement takes at most 32,766


def insert_rows(connection: Connection, table: Table, names: Sequence[str], rows: Rows, on_conflict: str) -> int:
    """Inserts the rows in their order, and returns how many were inserted or updated."""
    cursor, count = connection.connection.cursor(), 0
    for source, parameters in _as_queries(connection, table, names, rows):
        cursor.execute(f"INSERT INTO {table.name} ({', '.join(names)}) {source} ON CONFLICT {on_conflict}", parameters)
        count += cursor.rowcount
    return count


def given_rows(table: Table, names: Sequence[str]) -> TableClause:
    """What a statement for `run_on_rows` calls its rows."""
    return table_clause("given", *(column_clause(name, table.c[name].type) for name in names))


def run_on_rows(
    connection: Connection, statement: ClauseElement, table: Table, names: Sequence[str], rows: Rows
) -> list[tuple[Any, ...]]:
    """Runs a statement that reads `given_rows(table, names)`, and returns its results. Its only values are numbers."""
    sql = statement.compile(dialect=connection.dialect, compile_kwargs={"literal_binds": True})
    cursor = connection.connection.cursor()
    found: list[tuple[Any, ...]] = []
    for source, parameters in _as_queries(connection, table, names, rows):
        cursor.execute(f"WITH given ({', '.join(names)}) AS ({source}) {sql}", parameters)
        found += cursor.fetchall()
    return found


def _as_queries(connection: Connection, table: Table, names: Sequence[str], rows: Rows) -> Iterator[tuple[str, Any]]:
    """Queries that give the rows, each with its parameters."""
    if rows and is_postgres(connection):
        types = (table.c[name].type.compile(connection.dialect).partition(" COLLATE")[0] for name in names)
        arrays = ", ".join(f"%b::{name}[]" for name in types)
        yield f"SELECT * FROM unnest({arrays})", [list(column) for column in zip(*rows, strict=True)]
        return
    # Many rows to a statement: starting one costs SQLite more than inserting a row does.
    row, size = f"({', '.join('?' * len(names))})", _SQLITE_VALUES // len(names)
    for first in range(0, len(rows), size):
        some = rows[first : first + size]
        yield f"VALUES {', '.join([row] * len(some))}", [*chain.from_iterable(some)]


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


def among(connection: Connection, column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """`column IN values` with one parameter, so that there is no limit on their number."""
    return in_json(is_postgres(connection), column, literal(as_json(values)))


def as_json(values: Collection[Any]) -> str:
    """Without escapes for letters outside ASCII, which a SQL_ASCII database cannot read."""
    return json.dumps(list(values), ensure_ascii=False)


def in_json(postgres: bool, column: ColumnElement[Any], array: ColumnElement[str]) -> ColumnElement[bool]:
    if postgres:
        values: ColumnElement[Any] = func.json_array_elements_text(cast(cast(array, Text), JSON))
        values = cast(values, BigInteger) if column.type.python_type is int else values
        return column == any_(func.array(select(values).scalar_subquery()))
    return column.in_(select(func.json_each(array).table_valued("value")))
