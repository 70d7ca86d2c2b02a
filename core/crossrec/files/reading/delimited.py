"""CSV and its relatives, and spreadsheets: rows of cells with a header somewhere near the top."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from crossrec import limits
from crossrec.errors import InvalidInputError
from crossrec.files.reading.layouts import ATTRIBUTE, Columns, Places
from crossrec.files.reading.table import Table, by_number, no_header
from crossrec.files.workspace import Workspace, column, text, trimmed

_DELIMITERS = ("::", "\t", ";", ",", "|")
_HEADER_WITHIN = 50  # rows
_SPARE_CELLS = 4  # so that a row with stray delimiters is one bad row, and not the end of the reading
_END = "\x1a"


class _Header(NamedTuple):
    rows: int  # up to and including itself; 0 if there is none
    names: Sequence[str]
    places: Places


def open_delimited(workspace: Workspace, path: Path, columns: Columns) -> Table:
    csv.field_size_limit(limits.ROW_BYTES)
    samples = {}
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            samples[delimiter] = list(islice(_records(path, delimiter), _HEADER_WITHIN))
    headers = {
        d: found for d, rows in samples.items() if (found := _find_header([cells for _, cells, _ in rows], columns))
    }
    if not headers:
        with path.open(encoding="utf-8") as file:
            raise no_header(columns, filter(None, file.read(2_000).split("\n")[:3]))
    # A header with one column fits every delimiter, and then the comma is meant.
    delimiter = max(headers, key=lambda d: (len(headers[d].places), len(headers[d].names), d == ","))
    header = headers[delimiter]
    with path.open("rb") as raw:
        quote = '"' if delimiter != "::" and any(b'"' in block for block in iter(lambda: raw.read(2**20), b"")) else ""
    if quote:
        # DuckDB silently drops everything after a quote that is never closed. A last quoted row makes that an error.
        with path.open("a", encoding="utf-8") as file:
            file.write(f'\n"{_END}"\n')
    width = max(len(header.names), *(len(cells) for _, cells, _ in samples[delimiter])) + _SPARE_CELLS
    cells = [f"c{n}" for n in range(width)]
    # With padding, DuckDB can divide a file among threads only if no cell holds a line break.
    workspace.duck.execute(f"""CREATE OR REPLACE TABLE cells AS FROM read_csv(
        {text(path)}, columns = {dict.fromkeys(cells, "VARCHAR")}, delim = {text(delimiter)}, quote = '{quote}',
        escape = '{quote}', header = false, auto_detect = false, null_padding = true, parallel = {not quote},
        nullstr = '{_END}{_END}', max_line_size = {limits.ROW_BYTES}
    )""")

    def locate(records: Iterable[int]) -> Iterator[tuple[str, str]]:
        numbered = enumerate(_records(path, delimiter), 1)
        for wanted in records:
            line, _, original = next((record for n, record in numbered if n == wanted), (wanted, [], ""))
            yield f"line {line}", original

    return Table(_select("cells", cells, header, columns), _read_as(header), locate)


def open_sheet(workspace: Workspace, path: Path, columns: Columns, name: str | None) -> Table:
    import fastexcel

    found, first_rows = {}, []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for number, title in enumerate([name] if name else book.sheet_names):
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (name or sheet.visible == "visible"):
                table = f"sheet_{path.name}_{number}"
                workspace.duck.from_arrow(sheet).create(table)
                rows = [[cell or "" for cell in row] for row in workspace.rows(f"FROM {table} LIMIT {_HEADER_WITHIN}")]
                first_rows += [", ".join(row) for row in rows[:3]]
                if header := _find_header(rows, columns):
                    found[title] = table, header
    except fastexcel.FastExcelError as error:
        raise InvalidInputError(f"not a readable spreadsheet: {str(error).splitlines()[0]}") from None
    if len(found) > 1:
        raise InvalidInputError(f"the sheets {list(found)} all hold such rows; choose one with --sheet")
    if not found:
        raise no_header(columns, first_rows[:3])
    ((table, header),) = found.values()
    cells = [column(name) for name in workspace.duck.table(table).columns]
    return Table(_select(table, cells, header, columns), _read_as(header), by_number("row"))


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


def _find_header(rows: Sequence[Sequence[str]], columns: Columns) -> _Header | None:
    for number, cells in enumerate(rows, 1):
        if not columns.positional:
            if places := columns.in_header(cells):
                return _Header(number, cells, places)
        elif len(cells) >= len(columns.positional) and not any(cells[len(columns.positional) :]):
            own = columns.in_header(cells)
            if own and any(own.get(field) != place for field, place in columns.by_position().items() if field in own):
                raise InvalidInputError(f"its header {list(cells)} contradicts --format or --columns; leave those out")
            names = [f"column {n + 1}" for n in range(len(columns.positional))]
            return _Header(number if own else 0, names, columns.by_position())
    return None


def _select(table: str, cells: list[str], header: _Header, columns: Columns) -> str:
    def value(cell: str) -> str:
        if tuple(header.names[: len(columns.layout.exported)]) == columns.layout.exported:
            # Our own export, which keeps spaces and guards against formulas with an apostrophe.
            return f"nullif(regexp_replace({cell}, '^''', ''), '')"
        return f"nullif({trimmed(cell)}, '')"

    fields = {
        field: value(cells[places[0]])
        if len(places) == 1
        else f"nullif(concat_ws(' ', {', '.join(value(cells[n]) for n in places)}), '')"
        for field, places in header.places.items()
    }
    selected = ", ".join(f"{sql} AS {column(field)}" for field, sql in fields.items())
    width = max(n for n, name in enumerate(header.names) if name.strip()) + 1
    # A sheet's empty cells are NULL, but in text only those that a row lacks are.
    unsplit = f"{trimmed('c0')} NOT IN ('', '{_END}')" if cells[0] == "c0" else "false"
    surplus = " OR ".join([f"trim({cell}) <> ''" for cell in cells[width:]] or ["false"])
    telling = ", ".join(column(field) for field in fields if not field.startswith(ATTRIBUTE))
    repeats_header = " AND ".join(
        f"{field} = {text(header.names[header.places[field][0]].strip())}" for field in columns.layout.required
    )
    return f"""
        SELECT * FROM (
            SELECT rowid + 1 AS record, {selected},
                   CASE WHEN {surplus} THEN 'the row has more than {width} fields'
                        WHEN {cells[min(width, 2) - 1]} IS NULL AND {unsplit} THEN 'the row has no delimiter'
                   END AS malformed
            FROM {table}
        )
        WHERE record > {header.rows} AND concat({telling}, malformed) NOT IN ('', '{_END}')
            AND ({repeats_header}) IS NOT TRUE
    """


def _read_as(header: _Header) -> dict[str, str]:
    return {field: " + ".join(header.names[n].strip() for n in places) for field, places in header.places.items()}
