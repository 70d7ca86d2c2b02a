"""Keeps a process's engine in step with the catalog and the log."""

import threading
import time
from contextlib import suppress

from crossrec.checkpoint.contents import Provenance
from crossrec.engine.engine import Engine
from crossrec.errors import UnavailableError
from crossrec.models.model import Model, empty_model
from crossrec.rules import Rulebook
from crossrec.settings import Settings
from crossrec.storage.changes import Changes, read_changes
from crossrec.storage.database import Database
from crossrec_app.state.details import DetailCache
from crossrec_app.state.likes import CountedLikes, LogCursor, count_likes
from crossrec_app.state.live import Live

# Counting likes may take a tenth of the time, and a second more in a burst. No rest is longer than half a minute.
_REST_FACTOR, _SAVED_SECONDS, _LONGEST_REST = 10, 10, 30
_PATIENCE_SECONDS = 0.25  # for which requests wait for a count that another thread has begun


class Follower:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self.live = self._blank(None, empty_model())
        self.own_writes = 0
        self._replacing, self._counting = threading.Lock(), threading.Lock()
        self._counted_writes = 0
        self._count_began = self._rested_at = -float("inf")

    def current(self) -> Live:
        """`live`, with the likes of this process's own writes counted if that is quick."""
        if self._counted_writes != self.own_writes:
            with suppress(UnavailableError):
                self.follow_log(only_if_quick=True)
        return self.live

    def note_write(self) -> None:
        self.own_writes += 1

    def load(self, provenance: Provenance | None, model: Model) -> Live:
        """Reads the whole catalog and counts the likes for a model. `serve` makes the result live."""
        with self._database.read() as connection:
            live = self._blank(provenance, model).with_catalog(connection, read_changes(connection))
        return live.with_likes(self._count(live))

    def serve(self, live: Live) -> None:
        with self._replacing:
            self.live = self._caught_up(live)

    def follow_catalog(self) -> None:
        with self._replacing:
            self.live = self._caught_up(self.live)

    def follow_log(self, *, only_if_quick: bool = False) -> None:
        """Counts the likes that have arrived, unless counting has had its share of the time."""
        now = time.monotonic()
        patience = max(self._count_began + _PATIENCE_SECONDS - now, 0)
        if now < self._rested_at or not self._counting.acquire(timeout=patience):
            return
        self._count_began, live, writes = time.monotonic(), self.live, self.own_writes
        try:
            counted = self._count(live, only_if_quick)
            with self._replacing:
                if self.live.cursor is live.cursor:  # or else a model was loaded meanwhile, with counts of its own
                    self.live = self.live.with_likes(counted)
            now = time.monotonic()
            rest = _REST_FACTOR * (now - self._count_began)
            self._rested_at = min(max(self._rested_at, now - _SAVED_SECONDS) + rest, now + _LONGEST_REST)
        finally:
            self._counted_writes = writes
            self._counting.release()

    def _caught_up(self, live: Live) -> Live:
        with self._database.read() as connection:
            changes = read_changes(connection)
            if changes.catalog_reset <= live.changes.catalog_revision:
                return live.with_catalog(connection, changes)
        return self.load(live.provenance, live.engine.model)  # items were removed

    def _count(self, live: Live, only_if_quick: bool = False) -> CountedLikes | None:
        with self._database.snapshot() as connection:
            return count_likes(connection, live.engine, live.cursor, self._settings.event_types, only_if_quick)

    def _blank(self, provenance: Provenance | None, model: Model) -> Live:
        engine = Engine.of(model, self._settings.recent_days)
        return Live(provenance, engine, DetailCache(self._database), Rulebook(), {}, Changes(), LogCursor())
