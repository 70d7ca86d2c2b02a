"""What the fault drills share. docs/operations.md lists them."""

import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.processes import Installation
from tests.support.shops import checkerboard, write_events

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


def spawned_by(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def stocked(home, url, checkpoint_folder, **settings):
    """With over half of the checkpoint's users, or the release gate would refuse every retrain."""
    installation = Installation(home, url, access_log=False, **settings)
    installation.run("import", "events", write_events(installation.home / "events.jsonl", checkerboard(160)))
    installation.run("models", "add", checkpoint_folder)
    return installation


def retrain(http):
    return http.post("/v1/admin/retrain").json()["job_id"]
