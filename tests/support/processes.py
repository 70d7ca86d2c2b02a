"""Runs the installed `crossrec` command as real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.postgres import free_port

API_KEY, ADMIN_KEY = "test-api-key", "test-admin-key"
PROGRAM = str(Path(sys.executable).with_name("crossrec"))


def wait_for(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
    return result


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, verify=False).status_code == 200


def http_client(port, key=ADMIN_KEY):
    """It speaks plain HTTP, and loading certificates would take longer than many a test."""
    return httpx.Client(
        verify=False, base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {key}"}, timeout=60
    )


def finished_job(http, job_id):
    def finished():
        job = http.get(f"/v1/admin/jobs/{job_id}").json()
        return job["status"] not in ("queued", "running") and job

    return wait_for(finished, 300, 0.2)


class Installation:
    def __init__(self, home, database_url=None, **settings):
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)
        settings = {"home": home, "api_key": API_KEY, "admin_key": ADMIN_KEY, "database_url": database_url} | settings
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("CROSSREC_")}
        self.env |= {f"CROSSREC_{name.upper()}": str(value) for name, value in settings.items() if value is not None}

    def attempt(self, *arguments, **options):
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.home, capture_output=True, text=True, **options)

    def run(self, *arguments, **options):
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    @contextmanager
    def started(self, *arguments, program=PROGRAM, **options):
        """The process and all its children are killed without warning when the block ends."""
        with (self.home / "output.log").open("a") as log:
            process = subprocess.Popen(
                [program, *map(str, arguments)],
                env=self.env,
                cwd=self.home,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell that runs the tests in the background has its children ignore SIGINT.
                **{"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)} | options,
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @contextmanager
    def serving(self, *arguments, command="serve", port=None, **options):
        port = port or free_port()
        with self.started(command, "--port", port, *arguments, **options) as process, http_client(port) as http:
            wait_for(lambda: process.poll() is not None or answers(f"{http.base_url}/readyz"), 300)
            assert process.poll() is None, self.output
            http.process = process
            yield http

    @property
    def output(self):
        return (self.home / "output.log").read_text()
