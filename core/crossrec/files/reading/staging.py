"""Rows wait in a workspace, each with its problem if it has one, until all of them have been checked."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from crossrec.errors import InvalidInputError
from crossrec.fields import Name
from crossrec.files.reading.columns import Columns
from crossrec.files.reading.ids import mend_ids
from crossrec.files.reading.layouts import Layout
from crossrec.files.reading.sources import ReadOptions, name_of, open_table, reading
from crossrec.files.reading.table import Table
from crossrec.files.workspace import Workspace, column
from crossrec.files.writing import FORMULA_STARTS

_NAME = TypeAdapter[str](Name)


@dataclass(frozen=True)
class Staging:
    """The table `staged` has `file` (a place in `paths`), `record`, `problem` and the parsed fields."""

    workspace: Workspace
    paths: Sequence[Path]
    tables: Sequence[Table]
    without_item: int = 0  # events that were left out because they are not about an item, such as page views

    @property
    def bad_rows(self) -> int:
        return int(self.workspace.value("SELECT count(DISTINCT (file, record)) FROM staged WHERE problem NOT NULL"))

    def refuse_bad_rows(self, advice: str = ". Nothing was stored; --skip-bad-rows FILE stores the other rows") -> None:
        if count := self.bad_rows:
            name, place, problem, _ = next(self._problems())
            more = f" ({count - 1:,} more rows are bad)" if count > 1 else ""
            raise InvalidInputError(f"{name}, {place}: {problem}{more}{advice}")

    def write_bad_rows(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("file", "place", "problem", "row"))
            writer.writerows(["'" * cell.startswith(FORMULA_STARTS) + cell for cell in row] for row in self._problems())

    def batches(self, query: str, size: int) -> Iterator[list[tuple[Any, ...]]]:
        result = self.workspace.duck.cursor().execute(query)
        while rows := result.fetchmany(size):
            yield rows

    def _problems(self) -> Iterator[tuple[str, str, str, str]]:
        for number, (path, table) in enumerate(zip(self.paths, self.tables, strict=True)):
            query = f"""
                SELECT record, min(problem), arg_min(original, problem) FROM staged
                WHERE file = {number} AND problem NOT NULL GROUP BY 1 ORDER BY 1
            """
            rows, ahead = tee(row for batch in self.batches(query, 10_000) for row in batch)
            places = table.locate(record for record, *_ in ahead)
            for (_, problem, fields), (place, original) in zip(rows, places, strict=True):
                yield name_of(path), place, problem, original or fields or ""


def load_raw(workspace: Workspace, path: Path, layout: Layout, options: ReadOptions) -> Table:
    """Makes the view `raw`, with `record`, `malformed`, and every field of the layout as text."""
    with reading(path):
        table = open_table(workspace, path, Columns.parse(layout, options.columns, options.format), options)
        if "domain" in layout.usual_names and "domain" not in table.read_as and not options.domain:
            raise InvalidInputError("it has no domain column, so say which domain it belongs to with --domain")
        absent = "".join(
            f", NULL::VARCHAR AS {column(field)}" for field in layout.usual_names if field not in table.read_as
        )
        query = mend_ids(workspace, table.query, table.read_as, "keep" if table.is_export else options.float_ids)
        workspace.duck.execute(f"CREATE OR REPLACE VIEW raw AS SELECT * {absent} FROM ({query})")
    return table


def plain_name(name: str) -> str:
    """A domain or an event type as a request would have it."""
    try:
        return _NAME.validate_python(name)
    except ValidationError as error:
        raise InvalidInputError(f"{name[:80]!r} cannot be a name: {error.errors()[0]['msg']}") from None


def other_domain(given: str) -> str:
    return (
        f"the domain column differs from --domain {given}; leave --domain out, "
        "or ignore the column with --columns domain="
    )
