"""Parses files of items, and checks each row with the schema that requests use."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crossrec.data.attributes import AttributeType, AttributeTypes, add_types
from crossrec.errors import InvalidInputError
from crossrec.fields import describe
from crossrec.files.reading import availability
from crossrec.files.reading.attribute_columns import find_attribute_columns
from crossrec.files.reading.availability import Availability, read_availability
from crossrec.files.reading.item_variants import ItemRows
from crossrec.files.reading.layouts import ATTRIBUTE, ITEMS
from crossrec.files.reading.lists import SEPARATOR_NAMES, find_separator, split_list
from crossrec.files.reading.sources import ReadOptions, reading
from crossrec.files.reading.staging import Staging, load_raw, other_domain, plain_name
from crossrec.files.reading.table import Table
from crossrec.files.workspace import Workspace
from crossrec.schemas import Item

_TYPES = {"file": "INTEGER", "record": "BIGINT", "differences": "VARCHAR[]"} | dict.fromkeys(
    ("domain", "item_id", "change", "problem", "original"), "VARCHAR"
)


def stage_items(
    workspace: Workspace,
    paths: Sequence[Path],
    options: ReadOptions,
    stored: Mapping[str, AttributeTypes] | None = None,
) -> Staging:
    """An item's first good row in a file has `change`: as JSON, the fields that its cells set.

    That row's `differences` are the fields that they disagree on. `stored` has the types of each domain's attributes.
    """
    types = {name: dict(known) for name, known in (stored or {}).items()}
    checked, tables = workspace.folder / "items.jsonl", []
    with checked.open("w", encoding="utf-8") as file:
        for number, path in enumerate(paths):
            tables.append(load_raw(workspace, path, ITEMS, options))
            with reading(path):
                outcomes = _ItemFile(workspace, tables[-1], options, types).outcomes()
                file.writelines(json.dumps({"file": number, **outcome}) + "\n" for outcome in outcomes)
    workspace.rows("CREATE TABLE staged AS FROM read_ndjson(?, columns = ?)", str(checked), _TYPES)
    return Staging(workspace, paths, tables)


class _ItemFile:
    """The file that is in the view `raw`. Its attributes' types are added to `types`."""

    def __init__(
        self, workspace: Workspace, table: Table, options: ReadOptions, types: dict[str, dict[str, AttributeType]]
    ) -> None:
        self._workspace, self._types, read_as = workspace, types, table.read_as
        self._domain = plain_name(options.domain) if options.domain else None
        self._others = find_attribute_columns(workspace, table)
        self._fields = [field for field in ITEMS.usual_names if field in read_as]
        self._stock = next((e.name for e in self._others if read_as[ATTRIBUTE + e.name] == read_as.get("stock")), None)
        given = options.category_separator
        found = find_separator(workspace, read_as["categories"]) if given is None and "categories" in read_as else ""
        self._separator = found if given is None else SEPARATOR_NAMES.get(given, given)

    def outcomes(self) -> Iterator[dict[str, Any]]:
        """One for each row."""
        cells = [*self._fields, *(each.cell for each in self._others), *(each.number for each in self._others)]
        result = self._workspace.duck.execute(f"""
            SELECT item_id, lower(trim(domain)), record, malformed, {", ".join(cells)} FROM raw ORDER BY 1, 2, 3
        """)
        rows = chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
        for _, of_one_item in groupby(rows, lambda row: row[:2]):
            yield from self._merge(row[2:] for row in of_one_item)

    def _merge(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[dict[str, Any]]:
        item, first = ItemRows(self._stock), None
        for record, malformed, *cells in rows:
            try:
                if malformed:
                    raise InvalidInputError(malformed)
                item.add(*self._check(cells))
            except (ValueError, InvalidInputError) as error:
                original = ",".join(cell or "" for cell in cells[: len(self._fields) + len(self._others)])
                problem = describe(error) if isinstance(error, ValidationError) else str(error)
                yield {"record": record, "problem": problem, "original": original}
            else:
                yield from [{"record": record}] if first else ()
                first = first or record
        if first:
            change = item.merged()
            key = {"record": first, "domain": change["domain"], "item_id": change["item_id"]}
            yield key | {"change": json.dumps(change), "differences": item.differences()}

    def _check(self, cells: Sequence[Any]) -> tuple[dict[str, Any], Availability]:
        row, rest = dict(zip(self._fields, cells, strict=False)), cells[len(self._fields) :]
        stated = read_availability({field: row.pop(field) for field in availability.FIELDS if field in row})
        fields = {name: cell for name, cell in row.items() if cell}
        if "categories" in fields:
            fields["categories"] = split_list(fields["categories"], self._separator)
        types = self._types.setdefault(self._domain or fields.get("domain", "").strip().lower(), {})
        others = zip(self._others, rest, rest[len(self._others) :], strict=False)
        read = ((each.name, each.read(cell, number, types.get(each.name))) for each, cell, number in others if cell)
        if attributes := _as_object(fields.pop("attributes", "{}")) | {n: v for n, v in read if v is not None}:
            fields["attributes"] = attributes
        item = Item.model_validate({"domain": self._domain} | fields)
        if self._domain and item.domain != self._domain:
            raise InvalidInputError(other_domain(self._domain))
        add_types(types, item.attributes or {})
        return item.model_dump(exclude_unset=True), stated


def _as_object(cell: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(cell), dict):
            return found
    raise ValueError(
        "attributes is not a JSON object; read that column as one with --columns attributes.NAME=attributes"
    )
