"""Measures real processes: a command's time and memory, and a service under load from wrk on loopback."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.processes import API_KEY, answers, http_client, wait_for

SCRIPT = """
local threads = 0
function setup(thread) threads = threads + 1; thread:set("id", threads) end
function init() math.randomseed(id + %(seed)d) end
function request()
  return wrk.format("GET", "/v1/recommendations?domain=%(domain)s&user_id=user-" .. math.random(0, %(users)d - 1))
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests/s": %%f, "p50 ms": %%f, "p99 ms": %%f, "errors": %%d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@contextmanager
def peer_service(installation, workers):
    """It is run as our workers are, so that both have their connections dealt out evenly."""
    port, root = free_port(), str(Path(__file__).parents[1])
    script = (
        f"import sys; sys.path.append({root!r}); from crossrec_app.server import run_workers; "
        f"run_workers('benchmarks.peer_service:create_app', '127.0.0.1', {port}, {workers})"
    )
    with (
        installation.started("-c", script, program=sys.executable),
        http_client(port) as http,
    ):
        wait_for(lambda: answers(f"{http.base_url}/readyz"))
        yield http


def wrk(http, folder, domain, users, seconds, seed=0):
    script = folder / "requests.lua"
    script.write_text(SCRIPT % {"domain": domain, "users": users, "seed": seed})
    command = [
        "wrk",
        "-t1",
        "-c16",
        f"-d{seconds}s",
        "--timeout",
        "20s",
        "-s",
        script,
        "-H",
        f"Authorization: Bearer {API_KEY}",
        str(http.base_url),
    ]
    figures = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])
    if figures.pop("errors"):
        raise SystemExit("some requests failed")
    return figures


def peak_mb(pid):
    """0 for a process that has ended."""
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))) / 1024


def timed_command(installation, *arguments):
    start, peak = time.perf_counter(), 0
    with installation.started(*arguments) as process:
        while process.returncode is None:
            peak = max(peak, peak_mb(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.02)
    assert process.returncode == 0, installation.output
    return {"s": time.perf_counter() - start, "MB": peak}
