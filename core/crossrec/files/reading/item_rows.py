"""Parses files of items, and checks each row with the schema that requests use."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crossrec.data.attributes import AttributeTypes, add_types
from crossrec.errors import InvalidInputError
from crossrec.fields import describe
from crossrec.files.reading.attribute_columns import AttributeColumn, find_attribute_columns, split_list
from crossrec.files.reading.layouts import ITEMS
from crossrec.files.reading.sources import ReadOptions, reading
from crossrec.files.reading.staging import Staging, load_raw, other_domain, plain_name
from crossrec.files.workspace import Workspace
from crossrec.schemas import Item

_STOCK = {"in stock": True, "available": True, "out of stock": False, "unavailable": False, "sold out": False}
_TYPES = {"file": "INTEGER", "record": "BIGINT"} | dict.fromkeys(
    ("domain", "item_id", "change", "problem", "original"), "VARCHAR"
)


def stage_items(
    workspace: Workspace,
    paths: Sequence[Path],
    options: ReadOptions,
    stored: Mapping[str, AttributeTypes] | None = None,
) -> Staging:
    """`change` holds, as JSON, the fields that a row sets. An empty cell sets nothing.

    `stored` has the types of each domain's attributes.
    """
    checker = _Checker(plain_name(options.domain) if options.domain else None, stored or {})
    checked, tables, width = workspace.folder / "items.jsonl", [], len(ITEMS.usual_names)
    with checked.open("w", encoding="utf-8") as file:
        for number, path in enumerate(paths):
            tables.append(load_raw(workspace, path, ITEMS, options))
            with reading(path):
                others = find_attribute_columns(workspace, tables[-1])
            cells = [*ITEMS.usual_names, *(each.cell for each in others), *(each.number for each in others)]
            result = workspace.duck.execute(f"SELECT record, malformed, {', '.join(cells)} FROM raw")
            while rows := result.fetchmany(10_000):
                for record, malformed, *row in rows:
                    fields = {name: cell for name, cell in zip(ITEMS.usual_names, row, strict=False) if cell}
                    attributes = zip(others, row[width:], row[width + len(others) :], strict=False)
                    outcome = {"problem": malformed} if malformed else checker.check(fields, attributes)
                    if "problem" in outcome:
                        outcome["original"] = ",".join(cell or "" for cell in row[: width + len(others)])
                    file.write(json.dumps({"file": number, "record": record, **outcome}) + "\n")
    workspace.rows("CREATE TABLE staged AS FROM read_ndjson(?, columns = ?)", str(checked), _TYPES)
    return Staging(workspace, paths, tables)


class _Checker:
    def __init__(self, domain: str | None, stored: Mapping[str, AttributeTypes]) -> None:
        self._domain, self._types = domain, {name: dict(types) for name, types in stored.items()}

    def check(self, fields: dict[str, Any], cells: Iterable[tuple[AttributeColumn, Any, Any]]) -> dict[str, str]:
        """`cells` has each column of an attribute with its text and its number."""
        if "categories" in fields:
            fields["categories"] = split_list(fields["categories"])
        if "available" in fields:
            fields["available"] = _STOCK.get(fields["available"].lower().replace("_", " "), fields["available"])
        types = self._types.setdefault(self._domain or fields.get("domain", "").strip().lower(), {})
        try:
            read = ((each.name, each.read(cell, number, types.get(each.name))) for each, cell, number in cells if cell)
            if attributes := _as_object(fields.pop("attributes", "{}")) | {n: v for n, v in read if v is not None}:
                fields["attributes"] = attributes
            item = Item.model_validate({"domain": self._domain} | fields)
            add_types(types, item.attributes or {})
        except ValidationError as error:
            return {"problem": describe(error)}
        except (ValueError, InvalidInputError) as error:
            return {"problem": str(error)}
        if self._domain and item.domain != self._domain:
            return {"problem": other_domain(self._domain)}
        return {"domain": item.domain, "item_id": item.item_id, "change": item.model_dump_json(exclude_unset=True)}


def _as_object(cell: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(cell), dict):
            return found
    raise ValueError(
        "attributes is not a JSON object; read that column as one with --columns attributes.NAME=attributes"
    )
