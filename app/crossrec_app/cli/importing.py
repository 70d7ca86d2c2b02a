"""Runs an import from start to end."""

import gc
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
from crossrec.files.reading.event_rows import stage_events
from crossrec.files.reading.item_rows import stage_items
from crossrec.files.reading.ratings import refuse_doubtful_ratings, settle_scales
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.reading.staging import Staging
from crossrec.files.workspace import Workspace, open_workspace
from crossrec.settings import load_settings
from crossrec.storage.attributes import read_attribute_types
from crossrec.storage.counting import count_events
from crossrec.storage.database import Database
from crossrec.storage.domains import provisional_thumbs, read_domains
from crossrec.storage.statistics import read_tallies
from crossrec_app.cli.import_summary import print_summary, print_warnings
from crossrec_app.cli.resources import open_configured_database
from crossrec_app.cli.terminal import print_json, progress_bar

_COUNTED_BESIDE = 500_000  # other events that wait to be counted; a small import must not be held up by more
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # at Python's 700, looking for cycles among the rows takes a seventh of the time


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
                known, provisional = read_domains(connection), provisional_thumbs(connection)
            scales = settle_scales(staging, known, declared, provisional)
            summary.domains = summaries.describe_event_domains(staging, scales)
            summary.unknown_types = summaries.count_unknown_types(staging, load_settings().event_types)
            summary.sample = summaries.sample_events(staging) if self.dry_run else None
            self._check(staging, summary)
            if not self.options.unrated and not all(table.is_export for table in staging.tables):
                settled = [name for name, scale in known.items() if scale and scale == scales.get(name)]
                refuse_doubtful_ratings(staging, scales, settled)
            if self.dry_run or not summary.domains:
                return
            inferred = not declared and not any("scale" in table.read_as for table in staging.tables)
            with recorded_import(database, "events", staging, scales, inferred=inferred) as import_id:
                stored = store_events(database, staging, import_id, advance, skip_bad=bool(self.bad_rows_file))
                if staging.bad_rows > summary.bad_rows:
                    self._check(staging, summary)
            summary.import_id = import_id
            summary.stored, summary.duplicates, summary.erased = stored
            is_counted = count_events(database, most=_COUNTED_BESIDE + 2 * summary.rows)
            with database.read() as connection:
                users = read_tallies(connection, "users") if is_counted else {}
            for name, entry in summary.domains.items():
                entry["shared_users"] = {other: each["users"][name] for other, each in users.items() if other != name}

    def items(self) -> None:
        with open_configured_database() as database, database.read() as connection:
            types = read_attribute_types(connection)
        with self._session(partial(stage_items, stored=types)) as (database, staging, summary, advance):
            summary.domains = summaries.describe_item_domains(staging)
            summary.differing_rows = summaries.count_differing_rows(staging)
            summary.sample = summaries.sample_items(staging) if self.dry_run else None
            self._check(staging, summary)
            if self.dry_run or not summary.domains:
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
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        with open_configured_database() as database, open_workspace() as workspace, progress_bar() as report:
            report(0, "reading")
            staging, done = stage(workspace, self.paths, self.options), 0
            summary = ImportSummary.of(staging)

            def advance(rows: int) -> None:
                nonlocal done
                done += rows
                report(done / summary.rows, "storing")

            try:
                yield database, staging, summary, advance
            except InvalidInputError:
                if self.dry_run:  # how the columns were read is often why a row is bad
                    self._show(summary)
                raise
        self._show(summary)

    def _show(self, summary: ImportSummary) -> None:
        if self.as_json:
            nothing = {} if self.dry_run else {"stored": 0}
            print_json(nothing | {name: value for name, value in asdict(summary).items() if value is not None})
        else:
            print_summary(summary, self.bad_rows_file)
        print_warnings(summary)

    def _check(self, staging: Staging, summary: ImportSummary) -> None:
        summary.bad_rows = staging.bad_rows
        if self.bad_rows_file is None:
            staging.refuse_bad_rows()
        else:
            staging.write_bad_rows(self.bad_rows_file)
