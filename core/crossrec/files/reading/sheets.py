"""Spreadsheets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from crossrec.errors import InvalidInputError
from crossrec.files.reading.columns import Columns
from crossrec.files.reading.grid import HEADER_WITHIN, Header, find_header, open_grid
from crossrec.files.reading.ids import ID_FIELDS, rounded
from crossrec.files.reading.table import Table, by_number, no_header
from crossrec.files.workspace import Workspace

_TOO_LONG = r"\d{16,}"  # a spreadsheet keeps 15 digits of a number


def open_sheet(workspace: Workspace, path: Path, columns: Columns, name: str | None) -> Table:
    import fastexcel

    found, first_rows = {}, []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for number, title in enumerate([name] if name else book.sheet_names):
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (name or sheet.visible == "visible"):
                cells = f"sheet_{path.name}_{number}"
                workspace.duck.from_arrow(sheet).create(cells)
                rows = [[cell or "" for cell in row] for row in workspace.rows(f"FROM {cells} LIMIT {HEADER_WITHIN}")]
                first_rows += [", ".join(row) for row in rows[:3]]
                if header := find_header(rows, columns):
                    found[title] = cells, header
    except fastexcel.FastExcelError as error:
        raise InvalidInputError(f"not a readable spreadsheet: {str(error).splitlines()[0]}") from None
    if len(found) > 1:
        raise InvalidInputError(f"the sheets {list(found)} all hold such rows; choose one with --sheet")
    if not found:
        raise no_header(columns, first_rows[:3])
    ((title, (cells, header)),) = found.items()
    table = open_grid(workspace, cells, header, columns, by_number("row"), is_text=False)
    for field in (field for field in ID_FIELDS if field in table.read_as):
        is_long = f"regexp_full_match({field}, '{_TOO_LONG}')"
        has_long = workspace.rows(f"SELECT 1 FROM ({table.query}) WHERE {is_long} LIMIT 1")
        if has_long and _holds_numbers(book, title, header, header.candidates[field][0]):
            problem = f"coalesce(malformed, CASE WHEN {is_long} THEN {rounded(field, field)} END)"
            table = replace(table, query=f"SELECT * REPLACE ({problem} AS malformed) FROM ({table.query})")
    return table


def _holds_numbers(book: Any, title: str, header: Header, place: int) -> bool:
    sheet = book.load_sheet(title, header_row=None, skip_rows=header.rows, schema_sample_rows=None)
    return sheet.available_columns()[place].dtype in ("float", "int")
