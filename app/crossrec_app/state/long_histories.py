"""Keeps a few long histories in memory, since reading one costs far more than scoring it."""

import threading
from typing import NamedTuple

from cachetools import LRUCache

from crossrec.data.events import EventRules
from crossrec.engine.user_events import UserEvents
from crossrec.storage.database import Database
from crossrec.storage.events import LONG_HISTORY, read_history, sum_seqs
from crossrec_app.state.live import Live

_KEPT = 32


class _Kept(NamedTuple):
    valid_for: tuple[str | None, int, EventRules]  # a model version, a count of removals, and the rules
    events: UserEvents


class LongHistories:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._kept = LRUCache[str, _Kept](_KEPT)

    def __contains__(self, user_id: str) -> bool:
        return user_id in self._kept

    def read(self, user_id: str, live: Live, rules: EventRules) -> UserEvents:
        """What is kept is checked against the log on each use."""
        index, valid_for, events = live.engine.model.items, (live.version, live.changes.removals, rules), None
        with self._lock:
            kept = self._kept.pop(user_id, None)
        if kept and kept.valid_for == valid_for:
            events, total = kept.events, sum_seqs(self._database, user_id)
            if events.columns.seqs.sum() != total:
                later = read_history(self._database, user_id, int(events.columns.seqs.max()))
                events = UserEvents.of(later, index, rules, events)
            if events.columns.seqs.sum() != total:  # events were removed or merged in
                events = None
        events = events or UserEvents.of(read_history(self._database, user_id), index, rules)
        if len(events.columns.seqs) >= LONG_HISTORY:
            with self._lock:
                self._kept[user_id] = _Kept(valid_for, events)
        return events

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
