"""A private DuckDB database that spills to a temporary folder, so that no file is too large for memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from crossrec.scratch import scratch_folder

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "400MB",
}


@dataclass(frozen=True)
class Workspace:
    duck: duckdb.DuckDBPyConnection
    folder: Path

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.duck.execute(query, parameters).fetchall()

    def value(self, query: str, *parameters: object) -> Any:
        return self.rows(query, *parameters)[0][0]


@contextmanager
def open_workspace() -> Iterator[Workspace]:
    with (
        scratch_folder() as folder,
        duckdb.connect(config=_CONFIG | {"temp_directory": f"{folder}/spill"}) as duck,
    ):
        # Each thread needs its own share of the memory limit.
        duck.execute("SET threads = least(current_setting('threads'), 4); SET enable_progress_bar = false")
        duck.execute("SET TimeZone = 'UTC'")
        yield Workspace(duck, folder)


def text(value: object) -> str:
    """A value as an SQL string, for the places where DuckDB takes no parameter."""
    return "'" + str(value).replace("'", "''") + "'"


def column(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def trimmed(cell: str) -> str:
    """`trim` is slow, and only a space or a character outside ASCII gives it anything to do."""
    return f"CASE WHEN contains({cell}, ' ') OR strlen({cell}) <> length({cell}) THEN trim({cell}) ELSE {cell} END"


def json_pointer(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")
