"""CSV and its relatives."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from crossrec import limits
from crossrec.files.reading.columns import Columns
from crossrec.files.reading.grid import HEADER_WITHIN, Header, find_header, open_grid
from crossrec.files.reading.quoting import standardize_quotes
from crossrec.files.reading.table import Table, no_header
from crossrec.files.workspace import Workspace, text

_DELIMITERS = ("::", "\t", ";", ",", "|")
_SPARE_CELLS = 4  # so that a row with stray delimiters is one bad row, and not the end of the reading
_NEVER_A_CELL = "\x1a\x1a"


def open_delimited(workspace: Workspace, path: Path, columns: Columns, quotes: str | None) -> Table:
    csv.field_size_limit(limits.ROW_BYTES)
    delimiter, header = _find_delimiter(path, columns, _DELIMITERS)
    with path.open("rb") as raw:
        quote = '"' if delimiter != "::" and any(b'"' in block for block in iter(lambda: raw.read(2**20), b"")) else ""
    spans_lines = bool(quote) and standardize_quotes(path, delimiter, len(header.names), quotes)
    _, header = _find_delimiter(path, columns, [delimiter])
    width = max(len(header.names), *map(len, _first_rows(path, delimiter))) + _SPARE_CELLS
    # With padding, DuckDB can divide a file among threads only if no cell holds a line break.
    workspace.duck.execute(f"""CREATE OR REPLACE TABLE cells AS FROM read_csv(
        {text(path)}, columns = { {f"c{n}": "VARCHAR" for n in range(width)} }, delim = {text(delimiter)},
        quote = '{quote}', escape = '{quote}', header = false, auto_detect = false, null_padding = true,
        parallel = {not spans_lines}, nullstr = '{_NEVER_A_CELL}', max_line_size = {limits.ROW_BYTES}
    )""")

    def locate(records: Iterable[int]) -> Iterator[tuple[str, str]]:
        numbered = enumerate(_records(path, delimiter), 1)
        for wanted in records:
            line, _, original = next((record for n, record in numbered if n == wanted), (wanted, [], ""))
            yield f"line {line}", original

    return open_grid(workspace, "cells", header, columns, locate, is_text=True)


def _find_delimiter(path: Path, columns: Columns, delimiters: Iterable[str]) -> tuple[str, Header]:
    with path.open(encoding="utf-8") as file:
        lines = [line.rstrip("\n") for _ in range(HEADER_WITHIN) if (line := file.readline(limits.ROW_BYTES)).strip()]
    headers = {}
    for delimiter in delimiters:
        # A quote that is only text can hide the first rows from a reader of CSV.
        as_split = [line.split(delimiter) for line in lines]
        if found := find_header(_first_rows(path, delimiter), columns) or find_header(as_split, columns):
            headers[delimiter] = found
    if not headers:
        raise no_header(columns, lines[:3])
    # A header with one column fits every delimiter, and then the comma is meant.
    return max(headers.items(), key=lambda each: (len(each[1].candidates), len(each[1].names), each[0] == ","))


def _first_rows(path: Path, delimiter: str) -> list[list[str]]:
    with suppress(csv.Error):
        return [cells for _, cells, _ in islice(_records(path, delimiter), HEADER_WITHIN)]
    return [[]]


def _records(path: Path, delimiter: str) -> Iterator[tuple[int, list[str], str]]:
    """The first line, the cells and the text of each record that DuckDB counts: all but the empty lines."""
    with path.open(encoding="utf-8", newline="") as file:
        consumed: list[str] = []

        def lines() -> Iterator[str]:
            while line := file.readline(limits.ROW_BYTES):
                consumed.append(line)
                yield line

        rows: Any = (
            (line.rstrip("\n").split("::") for line in lines())
            if delimiter == "::"
            else csv.reader(lines(), delimiter=delimiter)
        )
        number = 1
        for cells in rows:
            if consumed != ["\n"]:
                yield number, cells, "".join(consumed).rstrip("\n")
            number += len(consumed)
            consumed.clear()
