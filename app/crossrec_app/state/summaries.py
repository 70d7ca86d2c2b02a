"""Keeps a summary of the event log as fresh as its cost allows."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection

from crossrec import clock
from crossrec.storage.database import Database
from crossrec.storage.statistics import read_statistic, write_statistic
from crossrec_app.state.follower import Follower

_log = logging.getLogger(__name__)

_CHEAP_SECONDS = 0.05  # a summary that is quicker than this always follows the latest write
_PATIENCE_SECONDS = 0.25  # how long a request waits for a fresh value when there is an older one
_REST = 20  # a costly summary is kept this many times as long as it took
_OLDEST_SECONDS = 3_600  # after which it is made anew even if no event has arrived

Value = TypeVar("Value")


class Summary(Generic[Value]):
    """A costly one is refreshed behind the requests' backs, and shared with other processes through the database."""

    def __init__(self, database: Database, name: str, compute: Callable[[Connection], Value]) -> None:
        self._database, self._name, self._compute = database, name, compute
        self._lock = threading.Lock()
        self._value: Value | None = None
        self._stamp: object = None
        self._fresh_until = 0
        self._costly = False
        self._running: Future[None] | None = None

    def get(self, stamp: object, *, required: bool = True) -> Value | None:
        """`stamp` changes when the events do. Only with `required` is a slow first value waited for."""
        for _ in range(2):  # a refresh that was under way may have missed the latest write
            with self._lock:
                overdue = clock.now() - self._fresh_until
                if overdue < (_OLDEST_SECONDS * clock.SECOND if stamp == self._stamp else 0):
                    break
                if self._running is None or self._running.done():
                    self._running = Future()
                    # A daemon, so that a long query does not hold up a shutdown.
                    threading.Thread(target=self._refresh, args=(stamp, self._running), daemon=True).start()
                running = self._running
            if not self._costly and not wait([running], _PATIENCE_SECONDS).done:
                self._costly = True
            if self._value is None and required:
                running.result()
            if self._costly or (running.done() and running.exception()):
                break
        return self._value

    def _refresh(self, stamp: object, running: Future[None]) -> None:
        try:
            self._load(stamp)
        except Exception as error:
            _log.warning("the summary %r could not be refreshed: %s", self._name, error)
            running.set_exception(error)
        else:
            running.set_result(None)

    def _load(self, stamp: object) -> None:
        with self._database.read() as connection:
            shared: tuple[int, Any] | None = read_statistic(connection, self._name)
            if shared and shared[0] > clock.now() + clock.DAY:  # written under a wrong clock
                shared = None
            if shared and (self._value is None or shared[0] > clock.now()):
                self._fresh_until, self._value = shared
                self._costly = True
                if self._fresh_until > clock.now():
                    return
            start = time.monotonic()
            self._value = self._compute(connection)
        seconds = time.monotonic() - start
        self._costly = seconds > _PATIENCE_SECONDS
        self._stamp = stamp
        self._fresh_until = clock.now() + int(_REST * seconds * clock.SECOND) * (seconds > _CHEAP_SECONDS)
        if self._costly:
            with self._database.write() as connection:
                write_statistic(connection, self._name, self._fresh_until, self._value)


class Summaries:
    """A process's summaries by name. A deletion drops them all, so that none goes on showing what has gone."""

    def __init__(self, database: Database, follower: Follower) -> None:
        self._database, self._follower = database, follower
        self._by_name: dict[str, Summary[Any]] = {}
        self._catalog_reset = 0

    def get(self, name: str, compute: Callable[[Connection], Value], *, required: bool = True) -> Value | None:
        changes = self._follower.live.changes
        if changes.catalog_reset != self._catalog_reset:
            self._by_name, self._catalog_reset = {}, changes.catalog_reset
        summary = self._by_name.setdefault(name, Summary(self._database, name, compute))
        return summary.get((changes.removals, changes.last_seq, self._follower.own_writes), required=required)
