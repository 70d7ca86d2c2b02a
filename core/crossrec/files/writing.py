"""Writes the result of a query as JSON Lines, Parquet or CSV."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crossrec.errors import InvalidInputError
from crossrec.files.workspace import Workspace, column, text

FileFormat = Literal["jsonl", "parquet", "csv"]

# A spreadsheet runs a cell that begins with one of these, unless an apostrophe comes first. The apostrophe itself
# is listed so that an import can always take one off.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
_OPTIONS = {"jsonl": "FORMAT json", "parquet": "FORMAT parquet, COMPRESSION zstd", "csv": "FORMAT csv, HEADER"}


@dataclass(frozen=True)
class Destination:
    path: Path | None  # None for stdout
    format: FileFormat

    @classmethod
    def of(cls, path: Path | None, file_format: FileFormat | None) -> "Destination":
        if path and (path.is_dir() or not path.parent.is_dir()):
            raise InvalidInputError(f"--out {path} is not a file in an existing folder")
        suffixes = [suffix.lower() for suffix in path.suffixes] if path else []
        by_name: FileFormat = "parquet" if ".parquet" in suffixes else "csv" if ".csv" in suffixes else "jsonl"
        return cls(path, file_format or by_name)


def write_query(workspace: Workspace, query: str, destination: Destination) -> None:
    described = workspace.rows(f"DESCRIBE {query}")
    cells = ", ".join(
        f"{_cell(column(name), kind, destination.format)} AS {column(name)}" for name, kind, *_ in described
    )
    target = destination.path.resolve() if destination.path else workspace.folder / "output"
    workspace.duck.execute(f"COPY (SELECT {cells} FROM ({query})) TO {text(target)} ({_OPTIONS[destination.format]})")
    if destination.path is None:
        with target.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _cell(name: str, kind: str, file_format: FileFormat) -> str:
    if kind.startswith("TIMESTAMP") and file_format != "parquet":
        return f"replace(strftime({name}::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%fZ'), '.000000Z', 'Z')"
    if file_format == "csv" and kind == "VARCHAR":
        # A scale such as 1-5 is no formula, but a spreadsheet would make a date of it.
        guarded = (
            "true" if name == column("rating_scale") else f"left({name}, 1) IN ({', '.join(map(text, FORMULA_STARTS))})"
        )
        return f"CASE WHEN {guarded} THEN '''' || {name} ELSE {name} END"
    return f"to_json({name})::VARCHAR" if file_format == "csv" and kind.endswith("]") else name
