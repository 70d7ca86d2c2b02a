"""Prometheus metrics. With several workers, each counts into a shared folder and any of them can report the sum."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from crossrec import clock
from crossrec.errors import UnavailableError
from crossrec.storage.jobs import count_jobs
from crossrec_app.service import Service

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """Only counters and histograms are kept per process, so the numbers of a dead worker stay valid."""

    def __init__(self) -> None:
        self._own = CollectorRegistry()
        labels = ("method", "route", "status")
        durations = Histogram(
            "crossrec_request_seconds", "Time to answer a request", labels, buckets=_BUCKETS, registry=self._own
        )
        rankings = Counter("crossrec_rankings", "Rankings answered", ("strategy",), registry=self._own)
        self._durations, self._rankings = cache(durations.labels), cache(rankings.labels)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._durations(method, route, status).observe(seconds)

    def count_ranking(self, strategy: str) -> None:
        self._rankings(strategy).inc()

    def render(self, service: Service) -> bytes:
        several = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        counted = MultiProcessCollector(None) if several else self._own
        return generate_latest(counted) + generate_latest(_State(service))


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
            "crossrec_model_load_failed", "1 while the live version cannot be loaded", int(bool(service.load_error))
        )
        try:
            with service.database.read() as connection:
                counts = count_jobs(connection)
        except UnavailableError:
            counts = None
        yield GaugeMetricFamily("crossrec_database_up", "1 while the database answers", int(counts is not None))
        if counts is not None:
            jobs = GaugeMetricFamily("crossrec_jobs", "Training jobs by status", labels=["status"])
            for status in ("queued", "running", "succeeded", "failed", "cancelled"):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
