"""What one API process holds in memory, and how it follows the database. All of it can be lost and rebuilt."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import Connection

from crossrec import clock
from crossrec.checkpoint.format import Provenance
from crossrec.checkpoint.store import FolderStore
from crossrec.errors import CrossrecError, UnavailableError, UnknownDomainError
from crossrec.releases import Releases
from crossrec.scales import RatingScale
from crossrec.schemas import Period
from crossrec.scoring.model import Model, empty_model
from crossrec.settings import Settings
from crossrec.storage import domains, statistics, versions
from crossrec.storage.changes import Changes, read_changes, write_nothing
from crossrec.storage.database import Database
from crossrec_app.catalog.shelf import Shelf
from crossrec_app.catalog.shelves import Shelves
from crossrec_app.summaries import Summary
from crossrec_app.users.coding import Coded

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_LOAD_SECONDS = 10
_WRITE_TROUBLE_SECONDS = 4  # for which a failed write shows; longer than from one failed try to the next
_LARGE_LOG = 100_000  # events; beyond this, all-time likes are slow to count and change little between trainings

Value = TypeVar("Value")


@dataclass(frozen=True)
class Live:
    """A model version with its shelves. A request takes this once, so no answer mixes two versions."""

    provenance: Provenance | None
    model: Model
    shelves: Shelves
    long_histories: dict[str, tuple[domains.Scales, Coded]] = field(default_factory=dict)  # a cache

    @property
    def version(self) -> str | None:
        return self.provenance.version if self.provenance else None


class Service:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        store: FolderStore,
        warm_up: Callable[["Service", Live], None] | None = None,
    ) -> None:
        self.settings, self.database = settings, database
        self.releases = Releases(database, store)
        self.live = Live(None, empty_model(), Shelves(database, empty_model()))
        self.scales: domains.Scales = {}
        self.load_error: str | None = None  # why the live version is not the one being served
        self._warm_up = warm_up
        self._changes = Changes(0, 0, 0, 0)
        self._own_writes = 0
        self._summaries: dict[str, Summary[Any]] = {}
        self._following, self._loading = threading.Lock(), threading.Lock()
        self._failed_load: tuple[list[str], float] = ([], 0)

    @property
    def has_large_log(self) -> bool:
        return self._changes.last_seq > _LARGE_LOG

    def scale(self, domain: str, field: str = "domain") -> RatingScale | None:
        """Raises if there is no such domain."""
        if (scale := self.scales.get(domain)) is None and domain not in self.scales:
            self.follow_data()  # another process may have added it a moment ago
            if domain not in self.scales:
                raise UnknownDomainError(domain, self.scales, field=field)
            return self.scales[domain]
        return scale

    def summary(self, name: str, compute: Callable[[Connection], Value], *, required: bool = True) -> Value | None:
        summary = self._summaries.get(name) or self._summaries.setdefault(name, Summary(self.database, name, compute))
        return summary.get((self._changes.removals, self._changes.last_seq, self._own_writes), required=required)

    def counted_shelf(self, live: Live, domain: str, period: Period = "all_time") -> Shelf:
        """The shelf with today's popularity. For all time, the model's own stands in until a first count is done."""
        trained = domain in live.model.rankers
        if trained and period == "all_time" and self.has_large_log:
            return live.shelves[domain]

        def count(connection: Connection) -> dict[str, list[Any]]:
            recent_from = clock.now() - int(self.settings.recent_days * clock.DAY)
            return statistics.count_likes(
                connection, domain, self.scales.get(domain), self.settings.event_types, recent_from
            )

        likes = self.summary(f"likes/{domain}", count, required=not trained or period == "recent")
        return live.shelves.with_likes(domain, likes)

    def note_write(self) -> None:
        self._own_writes += 1

    def follow_data(self, successor: Live | None = None) -> None:
        """Catches up with the domains and the catalog. A `successor` catches up too, and then becomes live."""
        with self.database.read() as connection, self._following:
            changes, self.scales = read_changes(connection), domains.read_domains(connection)
            if changes.catalog_reset != self._changes.catalog_reset:
                self._summaries.clear()
            live = successor or self.live
            live.shelves.catch_up(connection, changes)
            self.live, self._changes = live, changes

    def follow_model(self) -> None:
        """Switches to the live version. If that cannot be loaded, it serves the one before."""
        with self._loading:
            with self.database.read() as connection:
                stack = versions.live_and_previous(connection)
            failed_stack, retry_at = self._failed_load
            if stack == failed_stack and time.monotonic() < retry_at:
                return
            errors = []
            for version in stack:
                try:
                    if version != self.live.version:
                        self._switch_to(version)
                    break
                except CrossrecError as error:
                    errors.append(f"version {version} cannot be loaded: {error}")
            self.load_error = "; ".join(errors) or None
            self._failed_load = (stack, time.monotonic() + _RETRY_LOAD_SECONDS * bool(errors))
            if errors:
                _log.error("%s; serving %s", self.load_error, self.live.version or "popularity")

    def try_writing(self) -> None:
        """Shows trouble with writes before a request meets it, and its end without waiting for one."""
        with self.database.write() as connection:
            write_nothing(connection)

    @property
    def is_writable(self) -> bool:
        return time.monotonic() - self.database.write_failed_at > _WRITE_TROUBLE_SECONDS

    def keep_following(self, stop: threading.Event) -> None:
        """Each step has its own thread, so that loading a large model delays no catalog change."""

        def repeat(step: Callable[[], None]) -> None:
            failing = False
            while not stop.wait(_POLL_SECONDS):
                try:
                    step()
                    failing = False
                except Exception as error:
                    if not failing:
                        _log.error("%s", error, exc_info=not isinstance(error, UnavailableError))
                    failing = True

        for step in (self.follow_data, self.follow_model, self.try_writing):
            threading.Thread(target=repeat, args=(step,), name=step.__name__, daemon=True).start()

    def _switch_to(self, version: str) -> None:
        checkpoint = self.releases.store.load(version)
        live = Live(checkpoint.provenance, checkpoint.model, Shelves(self.database, checkpoint.model))
        if self._warm_up:
            self._warm_up(self, live)
        self.follow_data(live)
        _log.info("serving model version %s", version)
