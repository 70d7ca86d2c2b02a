"""Claims jobs and runs each in a child process, which gives back all its memory and can be stopped at any point."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from crossrec.errors import CrossrecError, UnavailableError
from crossrec.logs import log_as_json
from crossrec.scratch import remove_abandoned_folders
from crossrec.settings import Settings
from crossrec.storage import jobs, versions
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.jobs import Lease
from crossrec.storage.results.lists import delete_old_lists
from crossrec.storage.retention import delete_expired
from crossrec.storage.schema import open_database
from crossrec_training.jobs.schedule import is_due
from crossrec_training.options import MODEL_OPTIONS, Device, Options
from crossrec_training.runtime.orphans import when_orphaned
from crossrec_training.runtime.progress import Progress

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETENTION_SECONDS = 6 * 3_600  # each round reads the whole log
_NICENESS = 10  # so that API processes on the same host go first


def run_worker(settings: Settings, health_file: Path | None = None) -> None:
    """Runs until SIGTERM or SIGINT, or until the process that started it as a child is gone.

    The `health_file` is touched whenever it has looked for a job or renewed its lease on one.
    """
    log_as_json()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    when_orphaned(stop.set)
    remove_abandoned_folders()
    show_health: Callable[[], None] = health_file.touch if health_file else lambda: None
    with open_database(settings) as database:
        _log.info("the worker is waiting for jobs")
        failing, retention_due = False, time.monotonic()
        while not stop.is_set():
            try:
                if time.monotonic() >= retention_due:
                    _apply_retention(database, settings)
                    retention_due = time.monotonic() + _RETENTION_SECONDS
                lease = _next_job(database, settings)
                show_health()
                if lease:
                    _supervise(database, settings, lease, stop, show_health)
                failing = False
            except UnavailableError as error:
                if not failing:
                    _log.error("%s", error)
                failing = True
            time.sleep(_POLL_SECONDS)


def _apply_retention(database: Database, settings: Settings) -> None:
    if lists := delete_old_lists(database, settings.list_retention_days):
        _log.info("retention removed %d recorded lists", lists)
    if settings.retention_days:
        _log.info("retention removed %d events", delete_expired(database, settings.retention_days))


def _next_job(database: Database, settings: Settings) -> Lease | None:
    with database.read() as connection:
        if not jobs.any_unfinished(connection) and not is_due(connection, settings):
            return None
    with database.write() as connection:
        lock(connection, Lock.JOBS)
        if is_due(connection, settings):
            jobs.enqueue_job(connection, scheduled=True)
        return jobs.claim_job(connection, settings.job_lease_seconds)


def _supervise(
    database: Database, settings: Settings, lease: Lease, stop: threading.Event, show_health: Callable[[], None]
) -> None:
    about = {"job_id": lease.job_id}
    _log.info("starting attempt %d", lease.attempt, extra=about)
    child = multiprocessing.get_context("spawn").Process(target=_run_job, args=(settings, lease))
    child.start()
    try:
        ended = _heartbeat(database, settings, lease, child, stop, show_health)
    finally:
        child.kill()
        child.join()
    # A service manager signals the child too, and it may get there first.
    if ended and not stop.wait(1 if child.exitcode == -signal.SIGTERM else 0):
        # Has no effect if the child got as far as recording its own outcome.
        database.commit(jobs.finish_job, lease, error=_cause_of_death(child.exitcode or 0))
    else:
        database.commit(jobs.give_back_job, lease)
    with database.read() as connection:
        _log.info("the job is now %s", jobs.read_job(connection, lease.job_id).status, extra=about)


def _heartbeat(
    database: Database,
    settings: Settings,
    lease: Lease,
    child: BaseProcess,
    stop: threading.Event,
    show_health: Callable[[], None],
) -> bool:
    """Renews the lease while the child works. True if the child ended by itself."""
    seconds = settings.job_lease_seconds
    expires = time.monotonic() + seconds
    while not stop.is_set() and time.monotonic() < expires:
        child.join(min(1, seconds / 4))
        if not child.is_alive():
            return True
        asked = time.monotonic()
        with suppress(UnavailableError), database.write() as connection:
            if jobs.renew_lease(connection, lease, seconds):
                expires = asked + seconds
                show_health()
            elif jobs.read_job(connection, lease.job_id).status != "succeeded":  # then it is only tidying up
                return False
    return False


def _cause_of_death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "the trainer was killed (SIGKILL); it may have run out of memory"
    return f"the trainer died of {signal.Signals(-code).name}" if code < 0 else f"the trainer exited with code {code}"


def _run_job(settings: Settings, lease: Lease) -> None:
    log_as_json()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the worker decides what Ctrl-C means
    when_orphaned(lambda: os._exit(1))
    os.nice(_NICENESS)
    # Only the child loads torch and numba, so an idle worker stays small.
    from crossrec.checkpoint.store import open_store
    from crossrec.releases import Releases
    from crossrec_training.jobs.release import train_and_release
    from crossrec_training.runtime.processes import Processes

    with open_database(settings) as database:
        try:
            options, progress = (
                _options_of_live_version(database, settings.device),
                Progress(_reporter(database, lease)),
            )
            processes = Processes.on(settings.device)
            train_and_release(Releases(database, open_store(settings)), settings, options, processes, progress, lease)
        except Exception as error:
            expected = isinstance(error, CrossrecError)
            _log.error("the job failed: %s", error, exc_info=not expected, extra={"job_id": lease.job_id})
            cause = str(error) if expected else f"{type(error).__name__}: {error}"
            database.commit(jobs.finish_job, lease, error=cause)


def _options_of_live_version(database: Database, device: Device) -> Options:
    with database.read() as connection:
        stack = versions.live_and_previous(connection)
        earlier = versions.read_version(connection, stack[0]).settings if stack else {}
    kept = ("seed", *MODEL_OPTIONS)
    return Options(device, **{name: earlier[name] for name in kept if name in earlier})


def _reporter(database: Database, lease: Lease) -> Callable[[float, str], None]:
    last_phase, due = "", 0.0

    def report(share: float, phase: str) -> None:
        nonlocal last_phase, due
        if phase != last_phase or time.monotonic() >= due:
            last_phase, due = phase, time.monotonic() + _POLL_SECONDS
            with suppress(UnavailableError), database.write() as connection:
                jobs.update_job(connection, lease, progress=round(share, 3), phase=phase)

    return report
