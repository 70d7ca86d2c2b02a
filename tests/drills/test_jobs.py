"""Training jobs that are killed, cancelled or run out of disk."""

import json
import os
import resource
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest

from tests.support import postgres
from tests.support.drills import LIST, retrain, spawned_by, stocked
from tests.support.processes import Installation, finished_job, wait_for
from tests.support.shops import checkerboard, write_events

pytestmark = pytest.mark.drill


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
        "from crossrec_training.runtime.progress import Progress\n"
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
        (orphan,) = wait_for(lambda: spawned_by(first))
        first.kill()
        with shop.started("worker") as second, shop.started("worker") as third:
            job = finished_job(http, job_id)
            assert (job["status"], job["attempts"]) == ("succeeded", 2)
            with suppress(FileNotFoundError):
                assert not Path(f"/proc/{orphan}/cmdline").read_bytes()
            wait_for(lambda: not spawned_by(second) + spawned_by(third))
            job_id = retrain(http)
            wait_for(lambda: spawned_by(second) + spawned_by(third))
            http.post(f"/v1/admin/jobs/{job_id}/cancel").raise_for_status()
            wait_for(lambda: not spawned_by(second) + spawned_by(third), seconds=5)
        assert len(http.get("/v1/admin/models").json()["models"]) == 2


def test_a_job_outlasts_worker_restarts_and_dropped_connections_and_leaves_no_copy_of_the_log(
    shop, postgres_url, tmp_path
):
    (temporary := tmp_path / "temporary").mkdir()
    shop.env["TMPDIR"] = str(temporary)
    with shop.serving("--no-worker") as http:
        job_id = retrain(http)
        for _ in range(4):
            with shop.started("worker") as worker:
                wait_for(lambda: list(temporary.glob("crossrec-*/*")), pause=0)
                worker.terminate()
                worker.wait(30)
            wait_for(lambda: not list(temporary.glob("crossrec-*")), seconds=5)
        with shop.started("worker"):

            def is_over():
                postgres.drop_connections(postgres_url)
                time.sleep(0.7)
                return http.get(f"/v1/admin/jobs/{job_id}").json().get("status") in ("succeeded", "failed")

            wait_for(is_over, 300)
        assert finished_job(http, job_id)["status"] == "succeeded"
        registered = {each["version"] for each in http.get("/v1/admin/models").json()["models"]}
    assert {folder.name for folder in (shop.home / "models").iterdir()} == registered


def test_a_hundred_domains_train_and_swap_under_a_usual_limit_on_open_files(tmp_path):
    shop, domains = Installation(tmp_path / "home"), [f"d{n}" for n in range(100)]
    shop.run("import", "events", write_events(tmp_path / "events.jsonl", checkerboard(24, domains)))
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (256, 256))
    with shop.serving("--no-worker", preexec_fn=limit) as http:
        for _ in range(2):
            version = json.loads(shop.run("train", "--budget", 0, "--json", preexec_fn=limit))["version"]
            http.post(f"/v1/admin/models/{version}/activate").raise_for_status()
            answers = [http.get(f"/v1/recommendations?domain={domain}&user_id=u0").json() for domain in domains]
            assert {(each["model_version"], each["strategy"]) for each in answers} == {(version, "personalized")}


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
