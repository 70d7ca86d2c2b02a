"""Rows of cells with a header somewhere near the top, as in delimited text and spreadsheets."""

from collections.abc import Sequence
from typing import NamedTuple

from crossrec.errors import InvalidInputError
from crossrec.files.reading.columns import SAMPLE_ROWS, Columns
from crossrec.files.reading.layouts import ATTRIBUTE, Places
from crossrec.files.reading.table import Locate, Table
from crossrec.files.workspace import Workspace, column, text, trimmed

HEADER_WITHIN = 50  # rows
_TOTAL = r"(?i)\s*((grand )?totals?|summe|gesamt):?\s*"


class Header(NamedTuple):
    rows: int  # up to and including itself; 0 if there is none
    names: Sequence[str]
    candidates: Places


def find_header(rows: Sequence[Sequence[str]], columns: Columns) -> Header | None:
    for number, cells in enumerate(rows, 1):
        if not columns.positional:
            if candidates := columns.by_name(cells):
                return Header(number, cells, candidates)
        elif len(cells) >= len(columns.positional) and not any(cells[len(columns.positional) :]):
            own = columns.by_name(cells)
            if own and any(n not in own[field] for field, (n,) in columns.by_position().items() if field in own):
                raise InvalidInputError(f"its header {list(cells)} contradicts --format or --columns; leave those out")
            names = [f"column {n + 1}" for n in range(len(columns.positional))]
            return Header(number if own else 0, names, columns.by_position())
    return None


def open_grid(
    workspace: Workspace, table: str, header: Header, columns: Columns, locate: Locate, *, is_text: bool
) -> Table:
    """`table` has the file's rows. A sheet's empty cells are NULL, but in text only those that a row lacks are."""
    cells, places = list(map(column, workspace.duck.table(table).columns)), header.candidates
    if not columns.positional:
        clipped = ", ".join(f"left({cell}, 100)" for cell in cells)
        sample = workspace.rows(f"SELECT {clipped} FROM {table} LIMIT {SAMPLE_ROWS} OFFSET {header.rows}")
        places = columns.choose(header.names, places, [row for row in sample if row[0] != header.names[0]])

    def value(cell: str) -> str:
        if tuple(header.names[: len(columns.layout.exported)]) == columns.layout.exported:
            # Our own export, which keeps spaces and guards against formulas with an apostrophe.
            return f"nullif(regexp_replace({cell}, '^''', ''), '')"
        return f"nullif({trimmed(cell)}, '')"

    fields = {
        field: value(cells[found[0]])
        if len(found) == 1
        else f"nullif(concat_ws(' ', {', '.join(value(cells[n]) for n in found)}), '')"
        for field, found in places.items()
    }
    width = max(n for n, name in enumerate(header.names) if name.strip()) + 1
    unsplit = f"{cells[min(width, 2) - 1]} IS NULL AND {trimmed(cells[0])} <> ''" if is_text else "false"
    surplus = " OR ".join([f"trim({cell}) <> ''" for cell in cells[width:]] or ["false"])
    telling = ", ".join(column(field) for field in fields if not field.startswith(ATTRIBUTE))
    repeats_header = " AND ".join(
        f"{field} = {text(header.names[places[field][0]].strip())}"
        for field in columns.layout.required
        if field in places
    )
    # A last row of sums has no value in some column, which tells it from an item of that name.
    last = workspace.value(f"SELECT count(*) - 1 FROM {table}")
    is_total = f"regexp_full_match({cells[0]}, {text(_TOTAL)}) AND ('' IN ({', '.join(cells[:width])})) IS NOT FALSE"
    query = f"""
        SELECT * FROM (
            SELECT rowid + 1 AS record, {", ".join(f"{sql} AS {column(field)}" for field, sql in fields.items())},
                   CASE WHEN {surplus} THEN 'the row has more than {width} fields'
                        WHEN {unsplit} THEN 'the row has no delimiter'
                   END AS malformed
            FROM {table} WHERE rowid < {last} OR ({is_total}) IS NOT TRUE
        )
        WHERE record > {header.rows} AND coalesce({telling}, malformed) NOT NULL
            AND ({repeats_header or "false"}) IS NOT TRUE
    """
    return Table.of(query, header.names, places, locate, columns.layout)
