"""What is particular to Postgres: connection settings, locks that time out, and writers that have stalled."""

import time
from typing import Any

from sqlalchemy import URL, Connection, Engine, event, exc

from crossrec.errors import InvalidInputError

LOCK_NOT_AVAILABLE, DEADLOCK, READ_ONLY = "55P03", "40P01", "25006"  # SQLSTATE codes

_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "tcp_user_timeout": "10000",
    "application_name": "crossrec",
    "client_encoding": "utf8",
}
_TRUSTED_IDLE_SECONDS = 0.25  # a connection that was idle for longer is tested before use, for one round trip
_STALLED_SECONDS = 10  # a healthy writer is never silent for so long inside a transaction

_SILENT_WRITERS = f"""
    SELECT extract(epoch FROM clock_timestamp() - state_change),
           CASE WHEN state_change < clock_timestamp() - interval '{_STALLED_SECONDS} seconds'
                     AND usename = current_user AND application_name = current_setting('application_name')
                THEN pg_terminate_backend(pid) END
    FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Client' AND state <> 'idle'
        AND pid IN (SELECT pid FROM pg_locks WHERE granted AND locktype IN ('advisory', 'transactionid'))
"""


def with_defaults(url: URL) -> URL:
    return url.set(drivername="postgresql+psycopg", query=_DEFAULTS | dict(url.query))


def configure(engine: Engine) -> None:
    """Makes the pool work behind a pooler such as PgBouncer, and behind a firewall that drops idle connections."""

    @event.listens_for(engine, "connect")
    def prepare_nothing(connection: Any, _: object) -> None:
        # A prepared statement lives in one server session, and a pooler gives each transaction any session.
        connection.prepare_threshold = None

    @event.listens_for(engine, "checkin")
    def note_last_use(_: object, record: Any) -> None:
        record.info["last_use"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def replace_if_dropped(connection: Any, record: Any, _: object) -> None:
        if time.monotonic() - record.info.get("last_use", time.monotonic()) > _TRUSTED_IDLE_SECONDS:
            try:
                connection.execute("SELECT")
            except engine.dialect.loaded_dbapi.Error:
                raise exc.DisconnectionError from None


def require_unicode(connection: Connection) -> None:
    """SQL_ASCII passes too, since it stores the bytes that it is given."""
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise InvalidInputError(
            f"the database has the encoding {encoding}, which cannot hold every id and title; create one with "
            "ENCODING 'UTF8', and if this one has data, copy it there with `crossrec migrate --from`"
        )


def end_stalled_writers(connection: Connection) -> float:
    """Disconnects crossrec processes that hold locks and have long been silent, as a suspended one is.

    Returns the longest silence of any client that holds locks, in seconds. Postgres's own timeouts would miss a
    client that stopped in the middle of a COPY.
    """
    return max((float(seconds) for seconds, _ in connection.exec_driver_sql(_SILENT_WRITERS)), default=0)
