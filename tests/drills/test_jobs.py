"""Training jobs that are killed, cancelled or run out of disk."""

import os
import shutil
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.drills import LIST, retrain, spawned_by, stocked
from tests.support.processes import finished_job, wait_for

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
