"""What was stored goes whole into a later schema, and into another database."""

from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config

from crossrec import clock
from crossrec.errors import ConflictError
from crossrec.settings import Settings
from crossrec.storage.database import Database
from tests.support.api import cli, exported, ids, running_api
from tests.support.processes import ADMIN_KEY, API_KEY
from tests.support.shops import event, write_events

FIRST_RELEASE = (
    "INSERT INTO domains VALUES ('books', 1, 5)",
    "INSERT INTO imports (kind, source, started_at, status, domain_changes) VALUES ('events', 'f', 1, 'done', '{}')",
    "INSERT INTO events (received_at, occurred_at, rating, import_id, user_id, domain, item_id) "
    "VALUES (9000000, 5000000, 4, 1, 'ann', 'books', 'a')",
    "INSERT INTO items (domain, item_id, title, revision) VALUES ('books', 'a', 'Война', 0), ('books', 'b', NULL, 0)",
    "INSERT INTO aliases VALUES ('cookie', 'ann')",
    "INSERT INTO jobs (job_id, status, scheduled, progress, attempts, last_seq, created_at) "
    "VALUES ('a', 'failed', false, 0, 1, 0, 20), ('b', 'failed', false, 0, 1, 0, 10)",
)


@pytest.fixture
def migrated():
    return False


def at_first_release(settings, *statements):
    with Database(settings.resolved_database_url()) as database, database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "crossrec_migrations:.")
        command.upgrade(config, "0001")
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_a_database_of_the_first_release_opens_whole(settings):
    at_first_release(settings, *FIRST_RELEASE)
    with running_api(settings) as api:
        assert api.send(event("cookie", "books", "a", rating=4, timestamp=5))["duplicates"] == 1
        assert ids(api.ok("GET", "/v1/items", domain="books", search="война")) == ["a"]
        assert [job["job_id"] for job in api.ok("GET", "/v1/admin/jobs")["jobs"]] == ["a", "b"]
        cli(settings, "import", "undo", 1)
        assert [each["rating"] for each in api.events("ann")] == [4]


ORDERS = """customer,sku,date,type,order_id,quantity,price
ann,mug,2024-03-01,purchase,A1,6,2.55
ann,mug,2024-03-01,purchase,A1,1,2.55
ann,mug,2024-03-02,purchase,C1,-7,2.55
ann,pot,2024-03-02,,C1,-1,9
bob,mug,2024-03-03,view,,,
"""


def test_a_file_that_the_first_release_imported_doubles_nothing_now_that_its_order_columns_are_read(settings, tmp_path):
    march = 1_709_251_200_000_000
    rows = (
        ("ann", "mug", "'purchase'", 0),
        ("ann", "mug", "'purchase'", 1),
        ("ann", "pot", "NULL", 1),
        ("bob", "mug", "'view'", 2),
    )
    values = ", ".join(
        f"(9, {march + day * clock.DAY}, 1, '{user}', 'gifts', '{item}', {kind})" for user, item, kind, day in rows
    )
    old_events = (
        f"INSERT INTO events (received_at, occurred_at, import_id, user_id, domain, item_id, type) VALUES {values}"
    )
    at_first_release(settings, "INSERT INTO domains VALUES ('gifts', NULL, NULL)", FIRST_RELEASE[1], old_events)
    Path("orders.csv").write_text(ORDERS)
    fresh = Settings(home=tmp_path / "fresh")

    def events_after_import(settings):
        cli(settings, "import", "events", "orders.csv", "--domain", "gifts")
        return sorted(str(each | {"received_at": None}) for each in exported(settings, "events"))

    assert events_after_import(settings) == events_after_import(settings) == events_after_import(fresh)
    assert [(each["type"], each["quantity"]) for each in exported(fresh, "events")] == [
        ("purchase", 6),
        ("purchase", 1),
        ("return", 7),
        ("return", 1),
        ("view", None),
    ]


def test_thumbs_that_the_first_release_took_for_stars_become_thumbs(settings):
    thumb = "INSERT INTO events (received_at, rating, user_id, domain, item_id) VALUES (9, 1, 'ann', 'songs', 'a')"
    at_first_release(settings, *FIRST_RELEASE, "INSERT INTO domains VALUES ('songs', 1, 5)", thumb)
    assert [each["rating_scale"] for each in exported(settings, "events")] == ["1-5", "0-1"]


def test_a_move_to_postgres_keeps_events_merges_erasures_and_imports(postgres_url, tmp_path):
    keys = {"api_key": API_KEY, "admin_key": ADMIN_KEY, "access_log": False}
    old, new = Settings(home=tmp_path, **keys), Settings(home=tmp_path, database_url=postgres_url, **keys)
    events = [event(f"u{n % 3}", "books", f"i{n}", timestamp=5) for n in range(300)]
    cli(old, "import", "events", file := write_events(Path("events.jsonl"), events))
    with running_api(old) as api:
        api.put_items({"domain": "books", "item_id": "i0", "title": "Zoë", "available": False})
        api.ok("POST", "/v1/users/merge", {"guest_id": "u0", "user_id": "ann"})
        api.ok("DELETE", "/v1/admin/users", user_id="u1")
    cli(new, "migrate", "--from", tmp_path / "crossrec.db")
    assert [exported(new, what) for what in ("events", "items")] == [
        exported(old, what) for what in ("events", "items")
    ]
    assert "Import 2: 0 stored, 200 duplicates, 100 of erased users" in cli(new, "import", "events", file)[0]
    with running_api(new) as api:
        api.send(event("u0", "books", "later"))
        assert api.events("ann")[-1]["item_id"] == "later"
    with pytest.raises(ConflictError, match="not empty"):
        cli(new, "migrate", "--from", tmp_path / "crossrec.db")
