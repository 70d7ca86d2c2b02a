"""Connections and transactions, and the few things that Postgres and SQLite spell differently."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from sqlalchemy import URL, ClauseElement, Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from crossrec.errors import InvalidInputError, UnavailableError

_WAIT_SECONDS = 3  # for a connection
_WRITE_WAIT_SECONDS = 60  # for a turn at SQLite
_POSTGRES_DEFAULTS = {
    "connect_timeout": str(_WAIT_SECONDS),
    "keepalives_idle": "10",
    "tcp_user_timeout": "10000",
    "application_name": "crossrec",
    "client_encoding": "utf8",
}


class Lock(IntEnum):
    SCHEMA = 1
    EVENTS = 2  # shared by writers of events; held alone to move, remove or rescale them
    RELEASES = 3
    JOBS = 4


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        # A read is one statement and needs no transaction; `write` and `snapshot` begin their own.
        self.engine = create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            pool_size=10,
            max_overflow=10,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            **({} if self.is_postgres else {"paramstyle": "named"}),
        )
        self._outages = (exc.OperationalError, exc.TimeoutError, self.engine.dialect.loaded_dbapi.OperationalError)
        self._compiled: dict[ClauseElement, str] = {}
        if not self.is_postgres:
            event.listen(self.engine, "connect", _configure_sqlite)
            self._thread_turn = threading.Lock()
            self._process_turn = FileLock(f"{self.url.database}.lock", timeout=_WRITE_WAIT_SECONDS, poll_interval=0.002)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except self._outages as error:
            raise self._unavailable(error) from None

    def fetch(self, statement: ClauseElement, **parameters: object) -> list[tuple[Any, ...]]:
        """Runs a constant SELECT on the driver itself. For the queries of a request, it halves the cost."""
        if statement not in self._compiled:
            self._compiled[statement] = str(statement.compile(dialect=self.engine.dialect))
        try:
            with closing(self.engine.raw_connection()) as connection:
                driver: Any = connection.driver_connection
                return list(driver.execute(self._compiled[statement], parameters).fetchall())
        except self._outages as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> UnavailableError:
        if isinstance(error, self.engine.dialect.loaded_dbapi.OperationalError):
            # SQLAlchemy did not see this one. After a restart, every pooled connection is dead.
            self.engine.pool.dispose()
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        return UnavailableError(f"the database is unavailable: {cause}")

    def snapshot(self) -> AbstractContextManager[Connection]:
        """Reads that all see the database as it stood at the first of them."""
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if self.is_postgres else "BEGIN")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or leaves no trace if it raises."""
        with ExitStack() as stack:
            if not self.is_postgres:
                # Older SQLite versions can damage a WAL database when writers and checkpoints overlap.
                stack.enter_context(self._thread_turn)
                try:
                    stack.enter_context(self._process_turn)
                except Timeout:
                    raise UnavailableError("the database is unavailable: another process keeps it locked") from None
            yield stack.enter_context(self._transaction("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE"))

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql(begin)
            yield connection
            connection.commit()


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def lock(connection: Connection, name: Lock, *, shared: bool = False) -> None:
    """Holds a lock until the transaction ends. SQLite has one writer at a time, and needs none."""
    if is_postgres(connection):
        namespace = 0x63726563
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{'_shared' * shared}({namespace}, {name:d})")


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has the `on_conflict_…` methods."""
    return postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", query=_POSTGRES_DEFAULTS | dict(url.query))
    if url and url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
        return url
    raise InvalidInputError("the database URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH")


def _configure_sqlite(connection: Any, _: object) -> None:
    # secure_delete overwrites the rows of an erased user, which would otherwise stay readable in the file.
    pragmas = ("busy_timeout = 30000", "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON")
    for pragma in (*pragmas, "cache_size = -32000", "journal_size_limit = 67108864"):
        connection.execute(f"PRAGMA {pragma}")
