"""Runs an import from start to end, and tells the user what it found."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from crossrec.data.scales import RatingScale
from crossrec.errors import InvalidInputError
from crossrec.files.importing import summary as summaries
from crossrec.files.importing.storing import Advance, recorded_import, store_events, store_items
from crossrec.files.importing.summary import ImportSummary
from crossrec.files.reading.event_rows import settle_scales, stage_events
from crossrec.files.reading.item_rows import stage_items
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.reading.staging import Staging
from crossrec.files.workspace import Workspace, open_workspace
from crossrec.settings import load_settings
from crossrec.storage.attributes import read_attribute_types
from crossrec.storage.changes import read_changes
from crossrec.storage.database import Database
from crossrec.storage.domains import provisional_thumbs, read_domains
from crossrec.storage.statistics import count_shared_users
from crossrec_app.cli.resources import open_configured_database
from crossrec_app.cli.terminal import print_json, print_table, progress_bar, say, warn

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
                scales = settle_scales(staging, read_domains(connection), declared, provisional_thumbs(connection))
            self._check(staging, summary)
            summary.domains = summaries.describe_event_domains(staging, scales)
            summary.unknown_types = summaries.count_unknown_types(staging, load_settings().event_types)
            if self.dry_run:
                summary.sample = summaries.sample_events(staging)
                return
            inferred = not declared and not any("scale" in table.read_as for table in staging.tables)
            with recorded_import(database, "events", staging, scales, inferred=inferred) as import_id:
                stored = store_events(database, staging, import_id, advance, skip_bad=bool(self.bad_rows_file))
                if staging.bad_rows > summary.bad_rows:
                    self._check(staging, summary)
            summary.import_id = import_id
            summary.stored, summary.duplicates, summary.erased = stored
            with database.read() as connection:
                # The count reads the whole log, which a small import into a large one must not wait for.
                affordable = read_changes(connection).last_seq <= max(_QUICK_TO_COUNT, 3 * summary.rows)
                shared = count_shared_users(connection) if affordable and len(read_domains(connection)) > 1 else {}
            for name, entry in summary.domains.items():
                entry["shared_users"] = {other: shared.get(name, {}).get(other, 0) for other in shared if other != name}

    def items(self) -> None:
        with open_configured_database() as database, database.read() as connection:
            types = read_attribute_types(connection)
        with self._session(partial(stage_items, stored=types)) as (database, staging, summary, advance):
            self._check(staging, summary)
            summary.domains = summaries.describe_item_domains(staging)
            if self.dry_run:
                summary.sample = summaries.sample_items(staging)
                return
            with recorded_import(database, "items", staging, dict.fromkeys(summary.domains)) as import_id:
                summary.import_id, summary.stored = import_id, store_items(database, staging, import_id, advance)

    @contextmanager
    def _session(
        self, stage: Callable[[Workspace, Sequence[Path], ReadOptions], Staging]
    ) -> Iterator[tuple[Database, Staging, ImportSummary, Advance]]:
        if self.bad_rows_file and self.bad_rows_file.resolve() in (path.resolve() for path in self.paths):
            raise InvalidInputError(
                "--skip-bad-rows names a file that is being imported; it needs a new one to write to"
            )
        with open_configured_database() as database, open_workspace() as workspace, progress_bar() as report:
            report(0, "reading")
            staging, done = stage(workspace, self.paths, self.options), 0
            summary = ImportSummary.of(staging)

            def advance(rows: int) -> None:
                nonlocal done
                done += rows
                report(done / summary.rows, "storing")

            yield database, staging, summary, advance
        if self.as_json:
            print_json({name: value for name, value in asdict(summary).items() if value is not None})
        else:
            _print_summary(summary, self.bad_rows_file)
        _print_warnings(summary)

    def _check(self, staging: Staging, summary: ImportSummary) -> None:
        summary.bad_rows = staging.bad_rows
        if self.bad_rows_file is None:
            staging.refuse_bad_rows()
        else:
            staging.write_bad_rows(self.bad_rows_file)


def _print_summary(summary: ImportSummary, bad_rows_file: Path | None) -> None:
    for name, columns in summary.columns.items():
        say(f"{name}: " + ", ".join(f"{field} from '{column}'" for field, column in columns.items()))
    if sample := summary.sample:
        header = list(dict.fromkeys(field for row in sample for field, value in row.items() if value is not None))
        print_table(header, ([row.get(field) for field in header] for row in sample))
    for domain, entry in summary.domains.items():
        facts = [f"{entry[name]:,} {name}" for name in ("users", "items") if name in entry]
        facts += [f"rating scale {entry['scale']}"] if entry.get("scale") else []
        facts += [f"{count:,} users shared with {other}" for other, count in entry.get("shared_users", {}).items()]
        say(f"{domain}: {', '.join(facts)}")
    if summary.bad_rows:
        say(f"{summary.bad_rows:,} bad rows are listed in {bad_rows_file}.")
    if summary.import_id is None:
        say(f"{summary.rows:,} rows were read. This was a dry run, and nothing was stored.")
        return
    counts = [f"{summary.stored:,} stored"]
    counts += [f"{summary.duplicates:,} duplicates"] if summary.duplicates is not None else []
    counts += [f"{summary.erased:,} of erased users left out"] if summary.erased else []
    say(f"Import {summary.import_id}: {', '.join(counts)}. `crossrec import undo {summary.import_id}` takes it back.")


def _print_warnings(summary: ImportSummary) -> None:
    if not summary.rows:
        warn("there are no rows below the header")
    if unknown := summary.unknown_types:
        listed = ", ".join(f"{name} ({count:,})" for name, count in unknown.items())
        warn(f"these event types have no weight until `event_types` in crossrec.toml gives them one: {listed}")
    for domain, entry in summary.domains.items():
        if entry.get("shared_users") and not any(entry["shared_users"].values()):
            warn(
                f"{domain} shares no user with another domain, so none can help it; "
                "are the user ids the same everywhere?"
            )
