"""The API under load, bad input and a database that goes away."""

import re
import resource
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import psycopg
import pytest

from crossrec.checkpoint.format import write_checkpoint
from tests.support import postgres
from tests.support.drills import LIST, resident_mb, retrain, stocked, under_load
from tests.support.processes import ADMIN_KEY, finished_job, wait_for
from tests.support.shops import as_version, catalog, event, write_events

pytestmark = pytest.mark.drill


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
        with psycopg.connect(cluster.url) as connection:
            stored, total = connection.execute(
                "SELECT count(*) FILTER (WHERE user_id = 'v'), count(*) FROM events"
            ).fetchone()
        assert written <= stored <= written + 3
        wait_for(lambda: sum(each["events"] for each in http.get("/v1/admin/stats").json()["domains"]) == total, 10)
        assert finished_job(http, retrain(http))["status"] == "succeeded"


def test_model_swaps_under_load_fail_no_request_mix_no_versions_and_leak_nothing(shop, checkpoint, tmp_path):
    model = checkpoint.model
    blend = model.rankers["films"].blend
    for name, factor in (("single", 1), ("double", 2)):
        scaled = replace(
            model.rankers["films"],
            blend=replace(blend, weights={key: each * factor for key, each in blend.weights.items()}),
        )
        # Unused rows make a version large enough for a leak to show.
        heavy = replace(
            model,
            rankers=model.rankers | {"films": scaled},
            ratings=replace(model.ratings, implicit=np.pad(model.ratings.implicit, ((0, 100_000), (0, 0)))),
        )
        write_checkpoint(as_version(replace(checkpoint, model=heavy), name), tmp_path / name)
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
        stray = {"domain": "books", "item_id": "a"} | dict.fromkeys(map(str, range(100)), 0)
        assert http.post("/v1/items", json={"items": [stray] * 10_000}).status_code == 422
        assert http.get(LIST).is_success


def test_uploads_that_go_silent_lose_their_places_within_half_a_minute(shop):
    head = f"POST /v1/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: 99\r\n\r\n{{"
    with shop.serving("--no-worker") as http, ExitStack() as stack:
        for _ in range(256):
            stack.enter_context(socket.create_connection(("127.0.0.1", http.base_url.port))).sendall(head.encode())
        wait_for(lambda: http.get(LIST).status_code == 503, seconds=5)
        wait_for(lambda: http.get(LIST).is_success, seconds=25)


def test_requests_are_answered_and_counted_after_the_temporary_folder_is_cleaned(shop, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    shop.env["TMPDIR"] = str(temporary)
    with shop.serving("--no-worker", "--workers", 2) as http:
        for _ in range(2):
            for folder in temporary.iterdir():
                shutil.rmtree(folder)
            assert http.get("/metrics").is_success
            assert all(http.get(LIST, headers={"Connection": "close"}).is_success for _ in range(20))
            assert 'crossrec_rankings_total{strategy="personalized"} 20.0' in http.get("/metrics").text
