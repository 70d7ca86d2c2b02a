"""Runs an import from start to end, and tells the user what it found."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crossrec import clock
from crossrec.errors import InvalidInputError
from crossrec.files.event_rows import settle_scales, stage_events
from crossrec.files.importing import Advance, recorded_import, store_events, store_items
from crossrec.files.item_rows import stage_items
from crossrec.files.sources import ReadOptions, name_of
from crossrec.files.staging import Staging
from crossrec.files.workspace import Workspace, open_workspace
from crossrec.scales import RatingScale
from crossrec.settings import load_settings
from crossrec.storage.changes import read_changes
from crossrec.storage.database import Database
from crossrec.storage.domains import Scales, read_domains
from crossrec.storage.schema import open_database
from crossrec.storage.statistics import count_shared_users
from crossrec_app.cli.terminal import print_json, print_table, progress_bar, say, warn

Summary = dict[str, Any]
_GOOD = "FROM staged WHERE problem IS NULL"
_SAMPLE = "ORDER BY file, record LIMIT 5"
_QUICK_TO_COUNT = 1_000_000  # events


@dataclass(frozen=True)
class Import:
    paths: Sequence[Path]
    options: ReadOptions
    bad_rows_file: Path | None
    dry_run: bool
    as_json: bool

    def events(self, declared: RatingScale | None) -> None:
        with self._session(stage_events) as (database, staging, summary, advance):
            with database.read() as connection:
                scales = settle_scales(staging, read_domains(connection), declared)
            self._check(staging, summary)
            summary |= _describe_events(staging.workspace, scales)
            if self.dry_run:
                summary["sample"] = _sample_events(staging.workspace)
                return
            inferred = not declared and not any("scale" in table.read_as for table in staging.tables)
            with recorded_import(database, "events", staging, scales, inferred=inferred) as import_id:
                stored = store_events(database, staging, import_id, advance, skip_bad=bool(self.bad_rows_file))
                if staging.bad_rows > summary["bad_rows"]:
                    self._check(staging, summary)
            summary |= {
                "import_id": import_id,
                "stored": stored.accepted,
                "duplicates": stored.duplicates,
                "erased": stored.erased,
            }
            with database.read() as connection:
                # The count reads the whole log, which a small import into a large one must not wait for.
                affordable = read_changes(connection).last_seq <= max(_QUICK_TO_COUNT, 3 * summary["rows"])
                shared = count_shared_users(connection) if affordable and len(read_domains(connection)) > 1 else {}
            for name, entry in summary["domains"].items():
                entry["shared_users"] = {other: shared.get(name, {}).get(other, 0) for other in shared if other != name}

    def items(self) -> None:
        with self._session(stage_items) as (database, staging, summary, advance):
            self._check(staging, summary)
            counts = staging.workspace.rows(f"SELECT domain, count(DISTINCT item_id) {_GOOD} GROUP BY 1 ORDER BY 1")
            summary["domains"] = {domain: {"items": count} for domain, count in counts}
            if self.dry_run:
                summary["sample"] = [
                    json.loads(change) for (change,) in staging.workspace.rows(f"SELECT change {_GOOD} {_SAMPLE}")
                ]
                return
            with recorded_import(database, "items", staging, dict.fromkeys(summary["domains"])) as import_id:
                summary |= {"import_id": import_id, "stored": store_items(database, staging, import_id, advance)}

    @contextmanager
    def _session(
        self, stage: Callable[[Workspace, Sequence[Path], ReadOptions], Staging]
    ) -> Iterator[tuple[Database, Staging, Summary, Advance]]:
        if self.bad_rows_file and self.bad_rows_file.resolve() in (path.resolve() for path in self.paths):
            raise InvalidInputError(
                "--skip-bad-rows names a file that is being imported; it needs a new one to write to"
            )
        with open_database(load_settings()) as database, open_workspace() as workspace, progress_bar() as report:
            report(0, "reading")
            staging, done = stage(workspace, self.paths, self.options), 0
            columns = {name_of(path): table.read_as for path, table in zip(self.paths, staging.tables, strict=True)}
            summary: Summary = {"columns": columns, "rows": workspace.value("SELECT count(*) FROM staged")}

            def advance(rows: int) -> None:
                nonlocal done
                done += rows
                report(done / summary["rows"], "storing")

            yield database, staging, summary, advance
        if self.as_json:
            print_json(summary)
        else:
            _print_summary(summary, self.bad_rows_file)
        _print_warnings(summary)

    def _check(self, staging: Staging, summary: Summary) -> None:
        summary["bad_rows"] = staging.bad_rows
        if self.bad_rows_file is None:
            staging.refuse_bad_rows()
        else:
            staging.write_bad_rows(self.bad_rows_file)


def _describe_events(workspace: Workspace, scales: Scales) -> Summary:
    counts = workspace.rows(
        f"SELECT domain, count(DISTINCT user_id), count(DISTINCT item_id) {_GOOD} GROUP BY 1 ORDER BY 1"
    )
    unknown = f"SELECT type, count(*) {_GOOD} AND type NOT IN ? GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"
    return {
        "domains": {
            name: {"users": users, "items": items, "scale": scales[name] and str(scales[name])}
            for name, users, items in counts
        },
        "unknown_types": dict(workspace.rows(unknown, list(load_settings().event_types))),
    }


def _sample_events(workspace: Workspace) -> list[dict[str, Any]]:
    names = ("user_id", "domain", "item_id", "type", "rating", "event_id")
    return [
        dict(zip(names, cells, strict=True))
        | {"timestamp": None if time is None else clock.to_datetime(time).isoformat()}
        for *cells, time in workspace.rows(f"SELECT {', '.join(names)}, occurred_at {_GOOD} {_SAMPLE}")
    ]


def _print_summary(summary: Summary, bad_rows_file: Path | None) -> None:
    for name, columns in summary["columns"].items():
        say(f"{name}: " + ", ".join(f"{field} from '{column}'" for field, column in columns.items()))
    if sample := summary.get("sample"):
        header = list(dict.fromkeys(field for row in sample for field, value in row.items() if value is not None))
        print_table(header, ([row.get(field) for field in header] for row in sample))
    for domain, entry in summary["domains"].items():
        facts = [f"{entry[name]:,} {name}" for name in ("users", "items") if name in entry]
        facts += [f"rating scale {entry['scale']}"] if entry.get("scale") else []
        facts += [f"{count:,} users shared with {other}" for other, count in entry.get("shared_users", {}).items()]
        say(f"{domain}: {', '.join(facts)}")
    if summary["bad_rows"]:
        say(f"{summary['bad_rows']:,} bad rows are listed in {bad_rows_file}.")
    if "import_id" not in summary:
        say(f"{summary['rows']:,} rows were read. This was a dry run, and nothing was stored.")
        return
    counts = [f"{summary['stored']:,} stored"]
    counts += [f"{summary['duplicates']:,} duplicates"] if "duplicates" in summary else []
    counts += [f"{summary['erased']:,} of erased users left out"] if summary.get("erased") else []
    say(
        f"Import {summary['import_id']}: {', '.join(counts)}. "
        f"`crossrec import undo {summary['import_id']}` takes it back."
    )


def _print_warnings(summary: Summary) -> None:
    if not summary["rows"]:
        warn("there are no rows below the header")
    if unknown := summary.get("unknown_types"):
        listed = ", ".join(f"{name} ({count:,})" for name, count in unknown.items())
        warn(f"these event types have no weight until `event_types` in crossrec.toml gives them one: {listed}")
    for domain, entry in summary["domains"].items():
        if entry.get("shared_users") and not any(entry["shared_users"].values()):
            warn(
                f"{domain} shares no user with another domain, so none can help it; "
                "are the user ids the same everywhere?"
            )
