import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from crossrec.errors import ConflictError, InvalidInputError, UnavailableError
from crossrec.storage.database import Database
from crossrec.storage.schema import migrate
from crossrec.storage.tables import installation, metadata
from crossrec_migrations import HEAD
from tests.support.postgres import free_port


@pytest.fixture
def migrated():
    return False


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_build_the_declared_tables(database):
    with database.read() as connection:
        context = MigrationContext.configure(
            connection, opts={"include_object": lambda _, name, *rest: name != "events_by_user"}
        )
        assert compare_metadata(context, metadata) == []


def test_head_is_the_last_migration():
    config = Config()
    config.set_main_option("script_location", "crossrec_migrations:.")
    assert ScriptDirectory.from_config(config).get_heads() == [HEAD]


def test_replicas_can_migrate_at_the_same_moment(settings):
    def start(_):
        with Database(settings.resolved_database_url()) as database:
            migrate(database)
            with database.read() as connection:
                return connection.execute(installation.select()).one().erasure_key

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(start, range(6)))) == 1


def test_a_new_sqlite_file_waits_for_a_process_that_is_setting_it_up(tmp_path):
    with closing(sqlite3.connect(tmp_path / "new.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.2, other.commit).start()
        with Database(f"sqlite:///{tmp_path / 'new.db'}") as database, database.read() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_schema_from_a_later_release_is_left_alone(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConflictError, match="upgrade crossrec"):
        migrate(database)


def test_a_failed_transaction_leaves_no_trace(database):
    def fail():
        with database.write() as connection:
            connection.execute(installation.delete())
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    with database.read() as connection:
        assert len(connection.execute(installation.select()).all()) == 1


def test_a_snapshot_does_not_see_later_writes(database):
    with database.snapshot() as snapshot:
        before = snapshot.execute(installation.select()).one()
        with database.write() as connection:
            connection.execute(installation.update().values(removals=7))
        assert snapshot.execute(installation.select()).one() == before


def test_errors_about_the_url_do_not_repeat_its_password():
    with pytest.raises(InvalidInputError) as unknown:
        Database("mysql://me:hunter2@127.0.0.1/shop")
    with pytest.raises(UnavailableError) as down:
        migrate(Database(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop"))
    assert "hunter2" not in f"{unknown.value} {down.value}"
