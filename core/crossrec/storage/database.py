"""Connections, transactions and locks, alike on Postgres and SQLite. No wait for a lock is without an end."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from enum import IntEnum
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from filelock import Timeout
from sqlalchemy import URL, ClauseElement, Connection, Table, create_engine, exc, make_url
from sqlalchemy.dialects import postgresql as postgresql_dialect
from sqlalchemy.dialects import sqlite as sqlite_dialect

from crossrec.errors import InvalidInputError, UnavailableError
from crossrec.storage import postgres, sqlite

_log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_POOL_WAIT_SECONDS = 3
_LOCK_WAIT_SECONDS = 2.0  # short, because every writer queues behind one that waits to hold a lock alone
_ROW_WAIT_MILLISECONDS = 100  # for a row that another batch is writing; well below Postgres's check for deadlocks
_REQUEST_PATIENCE_SECONDS, _COMMAND_PATIENCE_SECONDS = 10, 60
_BEGIN_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


class Lock(IntEnum):
    SCHEMA = 1
    EVENTS = 2  # shared by writers of events; held alone to move, remove or rescale them
    RELEASES = 3
    JOBS = 4
    RESULTS = 5  # for credits, totals and assignments; taken after a share of EVENTS
    COUNTS = 6  # for the stats; taken before EVENTS, so that no writer of events waits for a long count


class BusyError(UnavailableError):
    """Other writers hold a lock, and they are making progress."""


class _OverlapError(BusyError):
    """Another transaction is writing the same rows."""


class Database:
    def __init__(self, url: str, *, patient: bool = True) -> None:
        """A `patient` database waits out a short outage, as a command should. A request is better off with an error."""
        self.url, self._patient = _parse(url), patient
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        self.file = None if self.is_postgres else sqlite.SqliteFile(Path(str(self.url.database)))
        # A read is one statement and needs no transaction; `write` and `snapshot` begin their own.
        self.engine = create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            pool_size=10,
            max_overflow=10,
            pool_timeout=_POOL_WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            **({} if self.is_postgres else {"paramstyle": "named"}),
        )
        (postgres.configure if self.is_postgres else sqlite.configure)(self.engine)
        self._driver = self.engine.dialect.loaded_dbapi
        self._compiled: dict[ClauseElement, str] = {}
        self.write_failed_at = -float("inf")  # by `time.monotonic`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.SQLAlchemyError, self._driver.Error) as error:
            raise self._translated(error) from None

    def fetch(self, statement: ClauseElement, **parameters: object) -> list[tuple[Any, ...]]:
        """Runs a constant SELECT on the driver itself. For the queries of a request, it halves the cost."""
        if statement not in self._compiled:
            self._compiled[statement] = str(statement.compile(dialect=self.engine.dialect))
        try:
            with closing(self.engine.raw_connection()) as connection:
                driver: Any = connection.driver_connection
                return list(driver.execute(self._compiled[statement], parameters).fetchall())
        except (exc.SQLAlchemyError, self._driver.Error) as error:
            raise self._translated(error) from None

    def snapshot(self) -> AbstractContextManager[Connection]:
        """Reads that all see the database as it stood at the first of them."""
        return self._transaction(_BEGIN_SNAPSHOT if self.is_postgres else "BEGIN")

    def same_snapshot(self, snapshot: Connection) -> AbstractContextManager[Connection]:
        """Another connection to Postgres that sees what a `snapshot` sees."""
        name = snapshot.exec_driver_sql("SELECT pg_export_snapshot()").scalar_one()
        return self._transaction(f"{_BEGIN_SNAPSHOT}; SET TRANSACTION SNAPSHOT '{name}'")

    @contextmanager
    def write(self, lock_wait: float = _LOCK_WAIT_SECONDS) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or leaves no trace if it raises."""
        begin = f"BEGIN; SET LOCAL lock_timeout = {1000 * lock_wait:.0f}" if self.is_postgres else "BEGIN IMMEDIATE"
        with self.turn_to_write(lock_wait), self._transaction(begin) as connection:
            yield connection

    def commit(
        self,
        work: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Calls a storage function in a transaction, and again in a new one while other writers are in its way."""
        deadline = time.monotonic() + (_COMMAND_PATIENCE_SECONDS if self._patient else _REQUEST_PATIENCE_SECONDS)
        overlapped = warned = False
        while True:
            try:
                with self.write() as connection:
                    if overlapped:
                        lock(connection, Lock.EVENTS)
                    return work(connection, *args, **kwargs)
            except UnavailableError as error:
                overlapped |= isinstance(error, _OverlapError)
                if time.monotonic() > deadline or not (self._patient or isinstance(error, BusyError)):
                    raise
                if not isinstance(error, BusyError):
                    if not warned:
                        _log.warning("%s; trying again for up to %d seconds", error, _COMMAND_PATIENCE_SECONDS)
                    warned = True
                    time.sleep(0.5)

    @contextmanager
    def turn_to_write(self, lock_wait: float = _LOCK_WAIT_SECONDS) -> Iterator[None]:
        """Waits for SQLite's one place to write, and tells a wait for busy writers from one for a stalled writer."""
        try:
            with self.file.turn_to_write(lock_wait) if self.file else nullcontext():
                yield
        except _OverlapError:
            raise
        except (Timeout, BusyError):
            if self._longest_silence() < 0.75 * lock_wait:
                raise BusyError("the database is unavailable: other writers keep it busy") from None
            self.write_failed_at = time.monotonic()
            raise UnavailableError("the database is unavailable: a stalled process keeps it locked") from None
        except UnavailableError:
            self.write_failed_at = time.monotonic()
            raise

    def _longest_silence(self) -> float:
        if self.file:
            return self.file.seconds_since_write()
        with self.read() as connection:
            return postgres.end_stalled_writers(connection)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql(begin)
            yield connection
            connection.commit()

    def _translated(self, error: Exception) -> Exception:
        """An UnavailableError if trying again later may work, and else the error itself."""
        cause, state = getattr(error, "orig", error), _sqlstate(error)
        message = f"the database is unavailable: {str(cause).partition(chr(10))[0]}"
        if state in (postgres.LOCK_NOT_AVAILABLE, postgres.DEADLOCK):
            return BusyError(message)
        if state == postgres.READ_ONLY or isinstance(cause, self._driver.OperationalError):
            # After a restart every pooled connection is dead, and after a failover they all lead to the wrong server.
            self.engine.pool.dispose()
            return UnavailableError(message)
        return UnavailableError(message) if isinstance(error, exc.TimeoutError) else error


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def lock(connection: Connection, name: Lock, *, shared: bool = False) -> None:
    """Holds a lock until the transaction ends. SQLite has one writer at a time, and needs none."""
    if is_postgres(connection):
        connection.exec_driver_sql(_lock_statement(name, shared))


@contextmanager
def beside_other_writers(connection: Connection) -> Iterator[None]:
    """For adding events, which many transactions do at once.

    Two that hold the same events in different orders would deadlock. So one that meets another's rows gives way at
    once, and `Database.commit` runs it again alone.
    """
    if is_postgres(connection):
        connection.exec_driver_sql(
            f"{_lock_statement(Lock.EVENTS, shared=True)}; SET LOCAL lock_timeout = {_ROW_WAIT_MILLISECONDS}"
        )
    try:
        yield
    except Exception as error:
        if _sqlstate(error) in (postgres.LOCK_NOT_AVAILABLE, postgres.DEADLOCK):
            raise _OverlapError("the database is unavailable: another writer holds the same events") from None
        raise


def upsert(connection: Connection, table: Table) -> postgresql_dialect.Insert | sqlite_dialect.Insert:
    """An INSERT that has the `on_conflict_…` methods."""
    return postgresql_dialect.insert(table) if is_postgres(connection) else sqlite_dialect.insert(table)


def _lock_statement(name: Lock, shared: bool) -> str:
    namespace = 0x63726563
    return f"SELECT pg_advisory_xact_lock{'_shared' * shared}({namespace}, {name:d})"


def _sqlstate(error: Exception) -> str | None:
    return getattr(getattr(error, "orig", error), "sqlstate", None)


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgresql", "postgres"):
        return postgres.with_defaults(url)
    if url and url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InvalidInputError("the database URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH")
