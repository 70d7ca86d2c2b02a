"""Writers that meet each other, and databases that are set up in unusual ways or misbehave."""

import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import make_url

from crossrec.errors import InvalidInputError
from crossrec.settings import Settings
from crossrec.storage import erasures, jobs
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from crossrec.storage.schema import open_database
from tests.support import postgres
from tests.support.api import ids, running_api
from tests.support.processes import ADMIN_KEY, API_KEY, wait_for
from tests.support.shops import event


def settings_for(url):
    return Settings(database_url=url, api_key=API_KEY, admin_key=ADMIN_KEY, access_log=False)


@pytest.mark.parametrize("identity", ["event_id", "timestamp"])
def test_overlapping_batches_in_different_orders_all_succeed(settings, identity):
    batch = [event(f"u{n % 50}", f"d{n % 7}", "a", rating=3, **{identity: n + 1}) for n in range(3_000)]
    orders = [random.Random(seed).sample(batch, len(batch)) for seed in range(6)]
    with running_api(settings) as api, ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda events: api.send(*events)["accepted"], orders)) == len(batch)


def test_no_erased_user_can_be_read_in_sqlites_files(tmp_path):
    rng, names = random.Random(0), [f"{n:04}@example.org" if n % 2 else f"#{n:04}" for n in range(600)]
    with open_database(Settings(home=tmp_path)) as database:
        for _ in range(60):
            rows = [
                EventRow(rng.choice(names), "books", str(rng.random()), occurred_at=5, received_at=5)
                for _ in range(200)
            ]
            database.commit(add_events, rows)
        for name in names[:250]:
            erasures.erase_user(database, name)
            assert not [file.name for file in tmp_path.iterdir() if f"{name}books".encode() in file.read_bytes()]


def test_a_dropped_idle_connection_fails_nothing(postgres_url):
    with open_database(settings_for(postgres_url), patient=False) as database:
        postgres.drop_connections(postgres_url)
        time.sleep(0.3)
        assert database.commit(jobs.enqueue_job)


def test_a_read_only_postgres_gives_503s_shows_it_and_recovers(postgres_url):
    def set_read_only(value):
        name = make_url(postgres_url).database
        change = f"ALTER DATABASE {name} SET default_transaction_read_only = {value}"
        postgres.execute(postgres_url, f"BEGIN READ WRITE; {change}; COMMIT")

    with running_api(settings_for(postgres_url)) as api:
        api.send(event("u", "books", "a"))
        set_read_only(True)
        postgres.drop_connections(postgres_url)
        wait_for(lambda: api.http.get("/readyz").json()["status"] == "degraded", seconds=5)
        for path, body in (("/v1/events", {"events": [event("u", "books", "b")] * 200}), ("/v1/admin/retrain", None)):
            assert "read-only" in api.refused(503, "POST", path, body)
        assert "crossrec_database_writable 0.0" in api.http.get("/metrics").text
        assert ids(api.recommend("books")) == ["a"]
        set_read_only(False)
        wait_for(lambda: api.http.get("/readyz").json()["status"] == "ok", seconds=10)
        api.send(event("u", "books", "b"))


@pytest.mark.skipif(not postgres.PGBOUNCER, reason="no PgBouncer: apt-get install pgbouncer")
def test_pgbouncer_in_transaction_mode_fails_no_request(postgres_url):
    with postgres.pgbouncer(postgres_url) as url, running_api(settings_for(url)) as api, ThreadPoolExecutor(6) as pool:

        def visit(n):
            api.send(event(f"u{n}", "books", f"i{n}"))
            return len(api.events(f"u{n}")), f"i{n}" in ids(api.recommend("books", f"u{n}"))

        assert set(pool.map(visit, range(90))) == {(1, False)}


def test_a_sql_ascii_database_holds_any_text(postgres_server):
    with postgres.empty_database(postgres_server, "SQL_ASCII") as url, running_api(settings_for(url)) as api:
        api.put_items({"domain": "bücher", "item_id": "é", "title": "Война", "categories": ["ü"]})
        for _ in range(2):
            api.send(event("zoë", "bücher", "é", event_id="ß"))
        assert api.recommend("bücher", categories=["ü"])["items"][0]["title"] == "Война"
        assert ids(api.ok("GET", "/v1/items", domain="bücher", search="война")) == ["é"]
        assert [row["user_id"] for row in api.exported("events")] == ["zoë"]


def test_a_database_that_cannot_work_is_refused_by_name(postgres_server, monkeypatch):
    with postgres.empty_database(postgres_server, "LATIN1") as url, pytest.raises(InvalidInputError, match="LATIN1"):
        open_database(settings_for(url))
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidInputError, match=r"needs 3\.35"):
        open_database(Settings())
