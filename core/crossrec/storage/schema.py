"""Opens a database, and brings its schema up to date first."""

from sqlalchemy import Connection, inspect

from crossrec.errors import ConflictError
from crossrec.settings import Settings
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.postgres import require_unicode
from crossrec.text import fold
from crossrec_migrations import HEAD

_MIGRATION_WAIT_SECONDS = 3_600  # for another process, which may be rebuilding an index of a large log


def open_database(settings: Settings, *, patient: bool = True) -> Database:
    database = Database(settings.resolved_database_url(), patient=patient)
    if database.is_postgres:
        with database.read() as connection:
            require_unicode(connection)
    migrate(database)
    return database


def migrate(database: Database) -> None:
    """Safe when several processes start together: one migrates, and the others wait and find nothing to do."""
    with database.read() as connection:
        if _revision(connection) == HEAD:
            return
    # Alembic takes a while to import, and is seldom needed.
    from alembic import command
    from alembic.config import Config

    with database.write(_MIGRATION_WAIT_SECONDS) as connection:
        lock(connection, Lock.SCHEMA)
        if (revision := _revision(connection)) > HEAD:
            raise ConflictError(f"the database has schema {revision}, from a later release; upgrade crossrec")
        config = Config(attributes={"connection": connection, "fold": fold})
        config.set_main_option("script_location", "crossrec_migrations:.")
        command.upgrade(config, HEAD)


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table("alembic_version"):
        return ""
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
