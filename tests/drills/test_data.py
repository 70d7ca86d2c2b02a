"""What was stored stays stored."""

import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from tests.support import postgres
from tests.support.drills import LIST, stocked, under_load
from tests.support.processes import PROGRAM, Installation, http_client, wait_for
from tests.support.shops import event

pytestmark = pytest.mark.drill


def test_killing_the_api_during_writes_loses_and_doubles_no_acknowledged_event(installation):
    port, numbers, rng, acknowledged = postgres.free_port(), count(), random.Random(0), []

    def writer():
        http, unanswered = http_client(port), []

        def write():
            unanswered[:] = unanswered or [event("u", "books", "a", event_id=f"e{next(numbers)}") for _ in range(20)]
            http.post("/v1/events", json={"events": unanswered}).raise_for_status()
            acknowledged.extend(each["event_id"] for each in unanswered)
            unanswered.clear()

        return write

    with under_load(writer(), writer()):
        for _ in range(20):
            with installation.serving("--no-worker", port=port):
                before = len(acknowledged)
                wait_for(lambda before=before: len(acknowledged) > before)
                time.sleep(rng.random() / 5)
    stored = Counter(re.findall(r'"event_id":"(\w+)"', installation.run("export", "events")))
    assert {stored[event_id] for event_id in acknowledged} == {1}


def test_a_killed_import_can_be_run_again_and_the_service_answers_throughout(installation, tmp_path):
    (file := tmp_path / "many.csv").write_text(
        "user,item\n" + "".join(f"u{n // 7},i{n % 1000}\n" for n in range(600_000))
    )
    with installation.serving("--no-worker") as http:
        write = lambda: http.post("/v1/events", json={"events": [event("live", "games", "go")]})  # noqa: E731
        with under_load(write) as responses:
            with installation.started("import", "events", file, "--domain", "books"):
                wait_for(lambda: http.get("/v1/events?user_id=u0").json()["events"], pause=0.01)
            again = installation.json("import", "events", file, "--domain", "books")
    assert (0 < again["duplicates"] < 600_000, again["stored"] + again["duplicates"]) == (True, 600_000)
    assert installation.run("export", "events", "--domain", "books").count("\n") == 600_000
    assert {response.status_code for response in responses} == {200}
    assert max(response.elapsed.total_seconds() for response in responses) < 3


def test_a_backup_made_as_the_docs_say_restores_the_same_answers(
    database_url, postgres_server, checkpoint_folder, tmp_path
):
    shop, kind = stocked(tmp_path / "home", database_url, checkpoint_folder), "postgres" if database_url else "sqlite"
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    backup, restore = (
        re.search(rf"```sh\n(# {step} {kind}\n.*?)```", page, re.DOTALL | re.IGNORECASE)[1]
        for step in ("Back up", "Restore")
    )
    path = os.pathsep.join(map(str, (Path(PROGRAM).parent, postgres.find_binaries(), os.environ["PATH"])))
    with shop.serving("--no-worker") as http, postgres.empty_database(postgres_server) as empty:
        http.post("/v1/events", json={"events": [event("u0", "films", "red-0")]}).raise_for_status()
        subprocess.run(["bash", "-euc", backup], env=shop.env | {"PATH": path}, check=True)
        restored = Installation(tmp_path / "restored", database_url and empty)
        subprocess.run(["bash", "-euc", restore], env=restored.env | {"PATH": path}, check=True)
        with restored.serving("--no-worker") as other:
            for route in (LIST, "/v1/events?user_id=u0", "/v1/domains"):
                assert other.get(route).json() == http.get(route).json()


def test_a_suspended_import_gives_prompt_503s_and_all_goes_on_by_itself(installation, database_url, tmp_path):
    (file := tmp_path / "many.csv").write_text(
        "user,item\n" + "".join(f"u{n // 7},i{n % 1000}\n" for n in range(900_000))
    )
    with (
        installation.serving("--no-worker") as http,
        installation.started("import", "events", file, "--domain", "books") as importer,
    ):
        wait_for(lambda: http.get("/v1/events?user_id=u0").json()["events"], pause=0.01)
        guests = count()

        def merge():
            return http.post("/v1/users/merge", json={"guest_id": f"g{next(guests)}", "user_id": "ann"})

        def suspended_inside_a_transaction():
            importer.send_signal(signal.SIGCONT)
            time.sleep(0.05)
            importer.send_signal(signal.SIGSTOP)
            return merge().status_code == 503

        write = lambda: http.post("/v1/events", json={"events": [event("live", "games", "go")]})  # noqa: E731
        wait_for(suspended_inside_a_transaction)
        assert http.get("/readyz").json() == {"status": "degraded"}
        assert "crossrec_database_writable 0.0" in http.get("/metrics").text
        with under_load(merge, write, write) as responses:
            time.sleep(3)
            if database_url:  # Postgres can cut the import off
                wait_for(lambda: merge().is_success, seconds=20)
            importer.send_signal(signal.SIGCONT)
            assert importer.wait(120) == 0
        assert {response.status_code for response in responses} <= {200, 503}
        assert max(response.elapsed.total_seconds() for response in responses if not response.is_success) < 5
        wait_for(lambda: http.get("/readyz").json() == {"status": "ok"}, seconds=10)
    assert installation.run("export", "events", "--domain", "books").count("\n") == 900_000


@pytest.mark.parametrize("stop", ["interrupt", "undo"])
def test_a_stopped_import_leaves_only_what_a_request_brought_too(installation, tmp_path, stop):
    rows = "".join(f"u{n // 7},i{n % 1000},{1_700_000_000 + n}\n" for n in range(900_000))
    (file := tmp_path / "many.csv").write_text(f"user,item,timestamp\n{rows}")
    with (
        installation.serving("--no-worker") as http,
        installation.started("import", "events", file, "--domain", "books") as importer,
    ):
        wait_for(lambda: http.get("/v1/events?user_id=u0").json()["events"], pause=0.01)
        again = [event("u0", "books", f"i{n}", timestamp=1_700_000_000 + n) for n in range(7)]
        assert http.post("/v1/events", json={"events": again}).json()["duplicates"] == 7
        importer.send_signal(signal.SIGINT) if stop == "interrupt" else installation.run("import", "undo", 1)
        assert importer.wait(120) != 0
    assert installation.run("export", "events").count("\n") == 7
