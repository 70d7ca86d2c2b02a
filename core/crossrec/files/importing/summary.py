"""What an import found in its files, and what came of it."""

import json
from dataclasses import dataclass, field
from typing import Any

from crossrec import clock
from crossrec.data.event_types import EventTypes
from crossrec.files.reading.sources import name_of
from crossrec.files.reading.staging import Staging
from crossrec.storage.domains import Scales

_GOOD = "FROM staged WHERE problem IS NULL"
_FIRST_FEW = "ORDER BY file, record LIMIT 5"


@dataclass
class ImportSummary:
    """A field that does not apply to an import stays None."""

    columns: dict[str, dict[str, str]]  # for each file, the column that each field was read from
    rows: int
    bad_rows: int = 0
    domains: dict[str, dict[str, Any]] = field(default_factory=dict)
    unknown_types: dict[str, int] | None = None
    sample: list[dict[str, Any]] | None = None
    import_id: int | None = None
    stored: int | None = None
    duplicates: int | None = None
    erased: int | None = None

    @classmethod
    def of(cls, staging: Staging) -> "ImportSummary":
        columns = {name_of(path): table.read_as for path, table in zip(staging.paths, staging.tables, strict=True)}
        return cls(columns, staging.workspace.value("SELECT count(*) FROM staged"))


def describe_event_domains(staging: Staging, scales: Scales) -> dict[str, dict[str, Any]]:
    counts = f"SELECT domain, count(DISTINCT user_id), count(DISTINCT item_id) {_GOOD} GROUP BY 1 ORDER BY 1"
    return {
        name: {"users": users, "items": items, "scale": scales[name] and str(scales[name])}
        for name, users, items in staging.workspace.rows(counts)
    }


def describe_item_domains(staging: Staging) -> dict[str, dict[str, Any]]:
    counts = f"SELECT domain, count(DISTINCT item_id) {_GOOD} GROUP BY 1 ORDER BY 1"
    return {domain: {"items": count} for domain, count in staging.workspace.rows(counts)}


def count_unknown_types(staging: Staging, types: EventTypes) -> dict[str, int]:
    unknown = f"SELECT type, count(*) {_GOOD} AND type NOT IN ? GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"
    return dict(staging.workspace.rows(unknown, list(types)))


def sample_events(staging: Staging) -> list[dict[str, Any]]:
    names = ("user_id", "domain", "item_id", "type", "rating", "event_id", "order_id", "quantity", "price")
    return [
        dict(zip(names, cells, strict=True))
        | {"timestamp": None if time is None else clock.to_datetime(time).isoformat()}
        for *cells, time in staging.workspace.rows(f"SELECT {', '.join(names)}, occurred_at {_GOOD} {_FIRST_FEW}")
    ]


def sample_items(staging: Staging) -> list[dict[str, Any]]:
    return [json.loads(change) for (change,) in staging.workspace.rows(f"SELECT change {_GOOD} {_FIRST_FEW}")]
