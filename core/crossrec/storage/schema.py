"""Opens a database, and brings its schema up to date first."""

from sqlalchemy import Connection, inspect

from crossrec.errors import ConflictError
from crossrec.settings import Settings
from crossrec.storage.database import Database, Lock, lock
from crossrec_migrations import HEAD


def open_database(settings: Settings) -> Database:
    database = Database(settings.resolved_database_url())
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

    with database.write() as connection:
        lock(connection, Lock.SCHEMA)
        if (revision := _revision(connection)) > HEAD:
            raise ConflictError(f"the database has schema {revision}, from a later release; upgrade crossrec")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "crossrec_migrations:.")
        command.upgrade(config, HEAD)


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table("alembic_version"):
        return ""
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
