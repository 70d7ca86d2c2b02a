"""Prometheus metrics. With several workers, each counts into a shared folder and any of them can report the sum."""

import logging
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from crossrec import clock
from crossrec.errors import UnavailableError
from crossrec.storage.jobs import count_jobs
from crossrec_app.health.writes import is_writable
from crossrec_app.service import Service

_log = logging.getLogger(__name__)

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


class Metrics:
    """Only counters and histograms are kept per process, so the numbers of a dead worker stay valid."""

    def __init__(self) -> None:
        self._folder = Path(os.environ[FOLDER_VARIABLE]) if FOLDER_VARIABLE in os.environ else None
        self._files: list[Path] = []
        self._failing = False
        self._start_counting()

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._count(lambda: self._durations(method, route, status).observe(seconds))

    def count_ranking(self, strategy: str) -> None:
        self._count(lambda: self._rankings(strategy).inc())

    def count_dropped_list(self) -> None:
        self._count(lambda: self._dropped_lists.inc())

    def render(self, service: Service) -> bytes:
        counted = b""
        with suppress(OSError, ValueError):  # the folder is being cleaned
            counted = generate_latest(MultiProcessCollector(None) if self._folder else self._own)
        return counted + generate_latest(_State(service))

    def _count(self, count: Callable[[], None]) -> None:
        """Never fails a request. If the shared files have been cleaned away, the counts start again from zero."""
        try:
            if self._folder and not (self._files and all(map(os.path.exists, self._files))):
                self._open_files(self._folder)
            count()
            self._failing = False
        except Exception as error:
            if not self._failing:
                _log.error("requests are not being counted: %s", error)
            self._failing = True

    def _open_files(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError(f"{folder} belongs to another user")
        name = secrets.token_hex(8)
        values.ValueClass = values.MultiProcessValue(lambda: name)
        self._start_counting()
        # Makes both files now, so that a missing one means a deleted one.
        self._rankings("popular"), self._durations("GET", "/healthz", 200)
        self._files = list(folder.glob(f"*_{name}.db"))

    def _start_counting(self) -> None:
        self._own = CollectorRegistry()
        labels = ("method", "route", "status")
        durations = Histogram(
            "crossrec_request_seconds", "Time to answer a request", labels, buckets=_BUCKETS, registry=self._own
        )
        rankings = Counter("crossrec_rankings", "Rankings answered", ("strategy",), registry=self._own)
        self._dropped_lists = Counter("crossrec_dropped_lists", "Lists served but not recorded", registry=self._own)
        self._durations, self._rankings = cache(durations.labels), cache(rankings.labels)


class _State(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        if provenance := service.live.provenance:
            age = GaugeMetricFamily("crossrec_model_age_seconds", "Age of the served model", labels=["version"])
            age.add_metric([provenance.version], (clock.now() - provenance.created_at) / clock.SECOND)
            yield age
        yield GaugeMetricFamily(
            "crossrec_model_load_failed", "1 while the live version cannot be loaded", int(bool(service.versions.error))
        )
        try:
            with service.database.read() as connection:
                counts = count_jobs(connection)
        except UnavailableError:
            counts = None
        yield GaugeMetricFamily("crossrec_database_up", "1 while the database answers", int(counts is not None))
        yield GaugeMetricFamily(
            "crossrec_database_writable", "1 while writes get through", int(is_writable(service.database))
        )
        if counts is not None:
            jobs = GaugeMetricFamily("crossrec_jobs", "Training jobs by status", labels=["status"])
            for status in ("queued", "running", "succeeded", "failed", "cancelled"):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
