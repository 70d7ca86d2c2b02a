"""What an import found in its files, and what came of it."""

import json
from dataclasses import dataclass, field
from typing import Any

from crossrec import clock
from crossrec.data.event_types import EventTypes
from crossrec.files.reading.order_lines import GUEST
from crossrec.files.reading.sources import name_of
from crossrec.files.reading.staging import Staging
from crossrec.files.workspace import text
from crossrec.storage.domains import Scales

LINE_KINDS = ("guest_lines", "returned_lines", "cancelled_lines")
_GOOD, _ITEMS = "FROM staged WHERE problem IS NULL", "FROM staged WHERE change NOT NULL"
_FIRST_FEW = "ORDER BY file, record LIMIT 5"


@dataclass
class ImportSummary:
    """A field that does not apply to an import stays None."""

    columns: dict[str, dict[str, str]]  # for each file, the column that each field was read from
    unread_columns: dict[str, list[str]]
    rows: int
    bad_rows: int = 0
    domains: dict[str, dict[str, Any]] = field(default_factory=dict)
    unknown_types: dict[str, int] | None = None
    without_item: int | None = None  # events that are not about an item, and were left out
    differing_rows: dict[str, int] | None = None  # for each field, the items whose rows disagree on it
    sample: list[dict[str, Any]] | None = None
    import_id: int | None = None
    stored: int | None = None
    duplicates: int | None = None
    erased: int | None = None

    @classmethod
    def of(cls, staging: Staging) -> "ImportSummary":
        tables = dict(zip(map(name_of, staging.paths), staging.tables, strict=True))
        return cls(
            {name: table.read_as for name, table in tables.items()},
            {name: table.unread for name, table in tables.items()},
            staging.workspace.value("SELECT count(*) FROM staged") + staging.without_item,
            without_item=staging.without_item or None,
        )


def describe_event_domains(staging: Staging, scales: Scales) -> dict[str, dict[str, Any]]:
    counts = f"""
        SELECT domain, count(DISTINCT user_id), count(DISTINCT item_id),
               count(*) FILTER (user_id = {text(GUEST)} || order_id),
               count(*) FILTER (type_in_file NOT NULL AND type = 'return'),
               count(*) FILTER (type_in_file NOT NULL AND type = 'cancel')
        {_GOOD} GROUP BY 1 ORDER BY 1
    """
    return {
        name: {"users": users, "items": items, "scale": scales[name] and str(scales[name])}
        | {kind: count for kind, count in zip(LINE_KINDS, lines, strict=True) if count}
        for name, users, items, *lines in staging.workspace.rows(counts)
    }


def describe_item_domains(staging: Staging) -> dict[str, dict[str, Any]]:
    counts = f"""
        SELECT domain, count(DISTINCT item_id), count(DISTINCT item_id) FILTER (change ->> 'available' = 'false')
        {_ITEMS} GROUP BY 1 ORDER BY 1
    """
    return {domain: {"items": items, "unavailable": gone} for domain, items, gone in staging.workspace.rows(counts)}


def count_differing_rows(staging: Staging) -> dict[str, int]:
    fields = f"SELECT unnest(differences) AS field {_ITEMS}"
    return dict(staging.workspace.rows(f"SELECT field, count(*) FROM ({fields}) GROUP BY 1 ORDER BY 2 DESC, 1"))


def count_unknown_types(staging: Staging, types: EventTypes) -> dict[str, int]:
    """A rated event counts whatever its type."""
    unknown = (
        f"SELECT type, count(*) {_GOOD} AND rating IS NULL AND type NOT IN ? GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"
    )
    return dict(staging.workspace.rows(unknown, list(types)))


def sample_events(staging: Staging) -> list[dict[str, Any]]:
    names = ("user_id", "domain", "item_id", "type", "rating", "event_id", "order_id", "quantity", "price")
    return [
        dict(zip(names, cells, strict=True))
        | {"timestamp": None if time is None else clock.to_datetime(time).isoformat()}
        for *cells, time in staging.workspace.rows(f"SELECT {', '.join(names)}, occurred_at {_GOOD} {_FIRST_FEW}")
    ]


def sample_items(staging: Staging) -> list[dict[str, Any]]:
    return [json.loads(change) for (change,) in staging.workspace.rows(f"SELECT change {_ITEMS} {_FIRST_FEW}")]
