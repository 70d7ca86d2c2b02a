"""Runs uvicorn, and beside it a worker process."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import uvicorn
from uvicorn.supervisors import Multiprocess

from crossrec.errors import InvalidInputError
from crossrec.logs import log_as_json
from crossrec.scratch import remove_abandoned_folders
from crossrec.settings import Settings
from crossrec.storage.schema import open_database
from crossrec_app.keys import KEY_FILE, resolve_keys

_log = logging.getLogger(__name__)

_GRACE_SECONDS = 20
_OPTIONS: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
    "ws": "none",
    "timeout_keep_alive": 75,  # longer than a load balancer's, which would otherwise hit closed connections
    "timeout_graceful_shutdown": _GRACE_SECONDS,
    "timeout_worker_healthcheck": 60,
}


def serve(
    settings: Settings,
    host: str,
    port: int,
    workers: int,
    job_worker: Callable[[Settings], None] | None,
    ticket: str | None = None,
) -> None:
    """Several `workers` each load their settings from the environment; a single one takes `settings` and `ticket`."""
    resolve_keys(settings)
    require_free(host, port)
    remove_abandoned_folders()
    with open_database(settings):
        log_as_json()
    if not (settings.api_key and settings.admin_key):
        _log.info("the generated keys are in %s", settings.home / KEY_FILE)
    # uvicorn raises the signal again once it has shut down, and by default that would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if job_worker:
            stack.enter_context(_supervised(job_worker, settings))
        if workers == 1:
            from crossrec_app.api import create_app

            uvicorn.run(create_app(settings, ticket), host=host, port=port, **_OPTIONS)
        else:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory(prefix="crossrec-metrics-"))
            run_workers("crossrec_app.api:create_worker_app", host, port, workers)


def run_workers(factory: str, host: str, port: int, workers: int) -> None:
    config = uvicorn.Config(factory, factory=True, host=host, port=port, workers=workers, **_OPTIONS)
    sockets: Any = [_SocketForEach(host, port)]
    Multiprocess(config, sockets).run()


class _SocketForEach(NamedTuple):
    """Becomes a socket of its own in each worker that it is sent to, so that the kernel deals the connections out.

    On one shared socket, whichever worker wakes first takes a client's whole pool, and the others stay idle.
    """

    host: str
    port: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind_beside_others, tuple(self)


def _bind_beside_others(host: str, port: int) -> socket.socket:
    """It gets no connection until its worker is ready and listens."""
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        bound.setsockopt(socket.SOL_SOCKET, option, 1)
    bound.bind((host, port))
    return bound


def require_free(host: str, port: int) -> None:
    """Fails before the slow part of a start, not after it."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InvalidInputError(
            f"cannot listen on {host} port {port}: {error.strerror}; choose another with --port"
        ) from None


@contextmanager
def _supervised(target: Callable[[Settings], None], settings: Settings) -> Iterator[None]:
    """Keeps a process running until the block ends, starting it again if it dies."""
    stop = threading.Event()

    def supervise() -> None:
        while not stop.wait(1):  # the pause also leaves the CPU to the API while that starts
            process = multiprocessing.get_context("spawn").Process(target=target, args=(settings,))
            process.start()
            while process.is_alive():
                if stop.wait(0.5):
                    process.terminate()
                    process.join()
                    return
            _log.error("the worker exited with code %s; starting it again", process.exitcode)

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
