"""Faults that a year of running brings, on real processes and a real Postgres. docs/operations.md lists them."""

import os
import random
import re
import resource
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import pytest

from crossrec.checkpoint.format import write_checkpoint
from tests.support import postgres
from tests.support.processes import ADMIN_KEY, PROGRAM, Installation, finished_job, http_client, wait_for
from tests.support.shops import catalog, checkerboard, event, write_events

pytestmark = pytest.mark.drill

LIST = "/v1/recommendations?domain=films&user_id=u0"


@contextmanager
def under_load(*askers, seconds=300):
    """Calls each function over and over in a thread of its own until the block ends, and collects the results."""
    results, stop, deadline = [], threading.Event(), time.monotonic() + seconds

    def repeat(ask):
        while not stop.is_set() and time.monotonic() < deadline:
            try:
                results.append(ask())
            except httpx.TransportError as error:
                results.append(error)
                time.sleep(0.01)

    threads = [threading.Thread(target=repeat, args=(ask,)) for ask in askers]
    for thread in threads:
        thread.start()
    try:
        yield results
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def trainers_of(worker):
    children = Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def stocked(home, url, checkpoint_folder, **settings):
    installation = Installation(home, url, access_log=False, **settings)
    installation.run("import", "events", write_events(installation.home / "events.jsonl", checkerboard(90)))
    installation.run("models", "add", checkpoint_folder)
    return installation


@pytest.fixture
def shop(tmp_path, postgres_url, checkpoint_folder):
    return stocked(tmp_path / "home", postgres_url, checkpoint_folder, job_lease_seconds=4)


def retrain(http):
    return http.post("/v1/admin/retrain").json()["job_id"]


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


def test_killing_the_trainer_in_each_phase_fails_only_that_job(shop):
    phases = [
        "reading events",
        "tuning als",
        "tuning etl",
        "tuning neighbors",
        "blending",
        "tuning isgd",
        "evaluating",
        "refitting",
        "checking",
        "exporting",
    ]
    # The trainer stops itself on entering a phase, since some last only milliseconds.
    (shop.home / "sitecustomize.py").write_text(
        "import os, pathlib, signal\n"
        "from crossrec_training.progress import Progress\n"
        "def report(self, share, report=Progress.__call__):\n"
        "    if self.phase == pathlib.Path('fatal').read_text(): os.kill(os.getpid(), signal.SIGKILL)\n"
        "    report(self, share)\n"
        "Progress.__call__ = report\n"
    )
    shop.env["PYTHONPATH"] = str(shop.home)
    with shop.serving() as http:
        before = http.get(LIST).json()
        for phase in phases:
            (shop.home / "fatal").write_text(phase)
            job = finished_job(http, retrain(http))
            assert (job["status"], "SIGKILL" in job["error"], http.get(LIST).json()) == ("failed", True, before), phase
        (shop.home / "fatal").write_text("none")
        assert finished_job(http, retrain(http))["model_version"] == http.get(LIST).json()["model_version"]


def test_a_killed_workers_job_goes_to_another_and_a_cancelled_job_stops(shop):
    with shop.serving("--no-worker") as http, shop.started("worker") as first:
        job_id = retrain(http)
        (orphan,) = wait_for(lambda: trainers_of(first))
        first.kill()
        with shop.started("worker") as second, shop.started("worker") as third:
            job = finished_job(http, job_id)
            assert (job["status"], job["attempts"]) == ("succeeded", 2)
            with suppress(FileNotFoundError):
                assert not Path(f"/proc/{orphan}/cmdline").read_bytes()
            wait_for(lambda: not trainers_of(second) + trainers_of(third))
            job_id = retrain(http)
            wait_for(lambda: trainers_of(second) + trainers_of(third))
            http.post(f"/v1/admin/jobs/{job_id}/cancel").raise_for_status()
            wait_for(lambda: not trainers_of(second) + trainers_of(third), seconds=5)
        assert len(http.get("/v1/admin/models").json()["models"]) == 2


def test_after_a_rollback_scheduled_retrains_stay_inactive(shop):
    shop.run("train", "--budget", 0)
    restored = shop.json("models", "rollback")["version"]
    shop.env["CROSSREC_RETRAIN_AFTER_EVENTS"] = "100"
    with shop.serving() as http:
        (job,) = wait_for(lambda: http.get("/v1/admin/jobs").json()["jobs"])
        made = finished_job(http, job["job_id"])["model_version"]
        assert (job["scheduled"], http.get(f"/v1/admin/models/{made}").json()["status"]) == (True, "inactive")
        assert http.get(LIST).json()["model_version"] == restored


def test_a_full_disk_or_a_truncated_checkpoint_leaves_the_previous_model_serving(
    tmp_path, postgres_url, checkpoint_folder
):
    (store := tmp_path / "store").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", store], capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount one")
    with ExitStack() as stack:
        stack.callback(subprocess.run, ["umount", "--lazy", store], check=True)
        shop = stocked(tmp_path / "home", postgres_url, checkpoint_folder, model_store=store)
        with shop.serving() as http:
            before = http.get(LIST).json()
            (store / "ballast").write_bytes(bytes(shutil.disk_usage(store).free - 20_000))
            job = finished_job(http, retrain(http))
            assert (job["status"], "cannot be written" in job["error"], http.get(LIST).json()) == (
                "failed",
                True,
                before,
            )
            (store / "ballast").unlink()
            version = finished_job(http, retrain(http))["model_version"]
        os.truncate(store / version / "1.npy", 100)
        with shop.serving() as http:
            assert (http.get(LIST).json(), http.get("/readyz").json()) == (before, {"status": "degraded"})
            assert (
                finished_job(http, retrain(http))["model_version"] == http.get(LIST).json()["model_version"] != version
            )


def test_while_postgres_restarts_requests_get_prompt_503s_and_then_recover(tmp_path, checkpoint_folder):
    with (
        postgres.Cluster(durable=True) as cluster,
        stocked(tmp_path / "home", cluster.url, checkpoint_folder).serving() as http,
    ):
        askers = [lambda: http.get(LIST), lambda: http.post("/v1/events", json={"events": [event("v", "books", "a")]})]
        with under_load(*askers * 3) as responses:
            time.sleep(1)
            cluster.crash()
            time.sleep(2)
            assert (http.get("/readyz").status_code, http.get("/healthz").status_code) == (503, 200)
            cluster.start()
            wait_for(lambda: {response.status_code for response in responses[-50:]} == {200}, seconds=5)
        assert {response.status_code for response in responses} == {200, 503}
        assert all("Retry-After" in response.headers for response in responses if response.status_code == 503)
        assert max(response.elapsed.total_seconds() for response in responses) < 3
        written = sum(response.is_success and response.request.method == "POST" for response in responses)
        assert (
            written
            <= sum(each["events"] for each in http.get("/v1/admin/stats").json()["domains"]) - len(checkerboard(90))
            <= written + 3
        )
        assert finished_job(http, retrain(http))["status"] == "succeeded"


def test_model_swaps_under_load_fail_no_request_mix_no_versions_and_leak_nothing(shop, checkpoint, tmp_path):
    model = checkpoint.model
    blend = model.rankers["films"].blend
    for name, factor in (("single", 1), ("double", 2)):
        scaled = replace(
            model.rankers["films"], blend=replace(blend, mixes={key: mix * factor for key, mix in blend.mixes.items()})
        )
        # Unused rows make a version large enough for a leak to show.
        heavy = replace(
            model,
            rankers=model.rankers | {"films": scaled},
            ratings=replace(model.ratings, implicit=np.pad(model.ratings.implicit, ((0, 100_000), (0, 0)))),
        )
        write_checkpoint(
            replace(checkpoint, model=heavy, provenance=replace(checkpoint.provenance, version=name)), tmp_path / name
        )
        shop.run("models", "add", tmp_path / name, "--activate")
    shop.run(
        "import",
        "events",
        write_events(tmp_path / "crowd.jsonl", [event(f"c{n}", "books", f"red-{n % 30}") for n in range(100_000)]),
    )
    with shop.serving("--no-worker") as first, shop.serving("--no-worker") as second:
        replicas, users, sizes = (first, second), count(), []
        askers = [lambda http=http: http.get(LIST) for http in replicas]
        crowd = [
            lambda http=http: http.get(f"/v1/recommendations?domain=films&user_id=c{next(users) % 100_000}")
            for http in replicas
        ]
        with under_load(*askers) as responses, under_load(*crowd) as others:
            for swap in range(20):
                version = ("single", "double")[swap % 2]
                replicas[swap // 2 % 2].post(f"/v1/admin/models/{version}/activate").raise_for_status()
                wait_for(
                    lambda version=version: all(http.get(LIST).json()["model_version"] == version for http in replicas),
                    seconds=5,
                )
                sizes.append(sum(resident_mb(http.process.pid) for http in replicas))
        mapped = [
            set(re.findall(r"/models/(\w+)/", Path(f"/proc/{http.process.pid}/maps").read_text())) for http in replicas
        ]
    assert {response.status_code for response in responses + others} == {200}
    answers = {
        (each["model_version"], tuple(item["score"] for item in each["items"]))
        for each in (r.json() for r in responses)
    }
    assert len(answers) == 2
    assert dict(answers)["double"] == pytest.approx([2 * score for score in dict(answers)["single"]], rel=1e-3)
    assert (mapped, sizes[-1] - sizes[4] < 30) == ([{"double"}] * 2, True), sizes


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(shop):
    with shop.serving("--no-worker") as http:
        http.post("/v1/items", json={"items": catalog()}).raise_for_status()
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{http.base_url}/openapi.json",
            "--checks",
            checks,
        ]
        options = [
            "--header",
            f"Authorization: Bearer {ADMIN_KEY}",
            "--seed",
            "1",
            "--max-examples",
            "30",
            "--phases",
            "examples,coverage,fuzzing",
        ]
        done = subprocess.run([*command, *options], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-6_000:]


def test_a_huge_body_and_deep_nesting_are_refused_at_once_under_a_memory_cap(shop):
    with shop.serving("--no-worker") as http:
        pid = http.process.pid
        data_kb = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        resource.prlimit(pid, resource.RLIMIT_DATA, (1024 * data_kb + 200 * 2**20,) * 2)
        head = f"POST /v1/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        for framing, chunk in (
            ("Content-Length: 1073741824", b" " * 2**20),
            ("Transfer-Encoding: chunked", b"100000\r\n" + b" " * 2**20 + b"\r\n"),
        ):
            with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=5) as connection:
                connection.sendall(f"{head}{framing}\r\n\r\n".encode())
                sent = 0
                with suppress(ConnectionError):
                    while sent < 1024:
                        connection.sendall(chunk)
                        sent += 1
                assert (sent < 64, connection.recv(12)) == (True, b"HTTP/1.1 413")
        for opening in (b"[", b'{"a":'):
            response = http.post("/v1/events", content=opening * 100_000, headers={"Content-Type": "application/json"})
            assert (response.status_code, response.elapsed.total_seconds() < 1) == (400, True)
        assert http.get(LIST).is_success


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
