"""What is particular to SQLite: one writer at a time, and a file that keeps traces of deleted rows."""

import hashlib
import os
import sqlite3
import subprocess
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, event

from crossrec.errors import InvalidInputError

_OLDEST_VERSION = (3, 35)  # the first with RETURNING
_BUSY_SECONDS = 5  # to wait for another program; crossrec's own writers take turns
_BUSY_TIMEOUT = f"busy_timeout = {1000 * _BUSY_SECONDS}"
_PRAGMAS = (
    _BUSY_TIMEOUT,
    "synchronous = FULL",
    "secure_delete = ON",  # overwrites deleted rows
    "cache_size = -32000",
    "journal_size_limit = 67108864",
)


def configure(engine: Engine) -> None:
    if sqlite3.sqlite_version_info < _OLDEST_VERSION:
        raise InvalidInputError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and crossrec needs 3.35 or later; "
            "use a newer Python, or Postgres through CROSSREC_DATABASE_URL"
        )

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: Any, _: object) -> None:
        _switch_to_wal(connection)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        connection.create_function("md5_start", 1, _md5_start, deterministic=True)


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """When two connections switch a new file at once, SQLite refuses one without waiting, to avoid a deadlock."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _md5_start(text: str) -> int:
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:7], 16)


class SqliteFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._thread_turn, self._process_turn = threading.Lock(), FileLock(f"{path}.lock", poll_interval=0.002)

    @contextmanager
    def turn_to_write(self, seconds: float) -> Iterator[None]:
        """Raises TimeoutError. Older SQLite versions can damage a database when writers and checkpoints overlap."""
        deadline = time.monotonic() + seconds
        if not self._thread_turn.acquire(timeout=seconds):
            raise Timeout(str(self._path))
        try:
            with self._process_turn.acquire(max(deadline - time.monotonic(), 0)):
                yield
        finally:
            self._thread_turn.release()

    def seconds_since_write(self) -> float:
        with suppress(FileNotFoundError):
            return time.time() - Path(f"{self._path}-wal").stat().st_mtime
        return float("inf")

    def holds_any(self, texts: Collection[str]) -> bool:
        """Searches the file's bytes, in another process: closing the file here would drop SQLite's locks on it."""
        command = ["grep", "-qF", "-f", "-", "--", str(self._path)]
        environment = os.environ | {"LC_ALL": "C"}
        return subprocess.run(command, input="\n".join(texts).encode(), env=environment).returncode != 1


def empty_wal(connection: Connection) -> bool:
    """Moves the write-ahead log into the database and cuts it to nothing. False while a long read still needs it."""
    connection.exec_driver_sql("PRAGMA busy_timeout = 100")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA {_BUSY_TIMEOUT}")
