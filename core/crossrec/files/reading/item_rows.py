"""Parses files of items, and checks each row with the schema that requests use."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crossrec.fields import describe
from crossrec.files.reading.layouts import ITEMS
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.reading.staging import Staging, load_raw, other_domain, plain_name
from crossrec.files.workspace import Workspace
from crossrec.schemas import Item

_STOCK = {"in stock": True, "available": True, "out of stock": False, "unavailable": False, "sold out": False}
_TYPES = {"file": "INTEGER", "record": "BIGINT"} | dict.fromkeys(
    ("domain", "item_id", "change", "problem", "original"), "VARCHAR"
)


def stage_items(workspace: Workspace, paths: Sequence[Path], options: ReadOptions) -> Staging:
    """`change` holds, as JSON, the fields that a row sets. An empty cell sets nothing."""
    given = plain_name(options.domain) if options.domain else None
    checked, tables = workspace.folder / "items.jsonl", []
    with checked.open("w", encoding="utf-8") as file:
        for number, path in enumerate(paths):
            tables.append(load_raw(workspace, path, ITEMS, options))
            result = workspace.duck.execute(f"SELECT record, malformed, {', '.join(ITEMS.usual_names)} FROM raw")
            while rows := result.fetchmany(10_000):
                for record, malformed, *cells in rows:
                    fields = {name: cell for name, cell in zip(ITEMS.usual_names, cells, strict=True) if cell}
                    outcome = {"problem": malformed} if malformed else _check(fields, given)
                    if "problem" in outcome:
                        outcome["original"] = ",".join(cell or "" for cell in cells)
                    file.write(json.dumps({"file": number, "record": record, **outcome}) + "\n")
    workspace.rows("CREATE TABLE staged AS FROM read_ndjson(?, columns = ?)", str(checked), _TYPES)
    return Staging(workspace, paths, tables)


def _check(fields: dict[str, Any], given: str | None) -> dict[str, str]:
    if "categories" in fields:
        fields["categories"] = _categories(fields["categories"])
    if "available" in fields:
        fields["available"] = _STOCK.get(fields["available"].lower().replace("_", " "), fields["available"])
    try:
        item = Item.model_validate({"domain": given} | fields)
    except ValidationError as error:
        return {"problem": describe(error)}
    if given and item.domain != given:
        return {"problem": other_domain(given)}
    return {"domain": item.domain, "item_id": item.item_id, "change": item.model_dump_json(exclude_unset=True)}


def _categories(cell: str) -> Any:
    """A JSON array, or names with `|` between them."""
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            # Amazon's files give paths through a tree of categories.
            return [name for entry in json.loads(cell) for name in (entry if isinstance(entry, list) else [entry])]
    return [name.strip() for name in cell.split("|") if name.strip()]
