"""Puts the routes and their resources together as one application."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI
from starlette.types import Message
from threadpoolctl import threadpool_limits

from crossrec.checkpoint.store import open_store
from crossrec.errors import UnavailableError
from crossrec.fields import NO_NUL
from crossrec.logs import log_as_json
from crossrec.schemas import Problem
from crossrec.settings import Settings, load_settings
from crossrec.storage.results.credits import settle_credits
from crossrec.storage.schema import open_database
from crossrec_app.catalog import routes as catalog
from crossrec_app.console import routes as console
from crossrec_app.events import routes as events
from crossrec_app.health import routes as health
from crossrec_app.health.metrics import Metrics
from crossrec_app.health.writes import try_writing
from crossrec_app.keys import resolve_keys
from crossrec_app.placements import routes as placements
from crossrec_app.predictions import routes as predictions
from crossrec_app.recommendations import routes as recommendations
from crossrec_app.releases import routes as releases
from crossrec_app.results import routes as results
from crossrec_app.service import Service
from crossrec_app.state.polling import keep_polling
from crossrec_app.stats import routes as stats
from crossrec_app.stats.figures import COUNT_EVERY_SECONDS, count_new_events
from crossrec_app.users import routes as users
from crossrec_app.web.backend import Backend
from crossrec_app.web.guard import Guard, is_open
from crossrec_app.web.observer import Observer
from crossrec_app.web.problems import answer_errors_as_problems


def create_app(settings: Settings, ticket: str | None = None) -> FastAPI:
    """A `ticket` signs one browser in to the console."""
    keys, metrics = resolve_keys(settings), Metrics()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        # A request's matrix products are tiny, and BLAS threads would only spin on cores that others need.
        with open_database(settings, patient=False) as database, threadpool_limits(1):
            service = Service(settings, database, open_store(settings))
            stop, backend = threading.Event(), Backend(service)
            following = (service.follow_catalog, service.follower.follow_log, service.versions.follow)
            recording = (service.other_versions.follow, service.recorder.flush, partial(settle_credits, database, 4))
            service.other_versions.follow()
            keep_polling(stop, *following, *recording, partial(try_writing, database))
            keep_polling(stop, partial(count_new_events, database), seconds=COUNT_EVERY_SECONDS)
            state = {"backend": backend, "metrics": metrics, "tickets": {ticket: keys.admin[0]} if ticket else {}}
            for domain in list(service.live.engine.model.rankers)[:1]:
                await _rehearse(app, state, keys.api[0], domain)
            try:
                yield state
            finally:
                stop.set()
                backend.close()
                with suppress(UnavailableError):
                    service.recorder.flush()

    app = _Api(
        title="crossrec",
        summary="Recommendations and rating predictions across several catalogs",
        version=version("crossrec"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    # Routes are matched in order, so the busiest come first.
    features = (recommendations, events, predictions, catalog, users, placements, results, releases, stats, health)
    for feature in (*features, console):
        app.router.routes.extend(feature.router.routes)
    answer_errors_as_problems(app)
    app.add_middleware(Guard, keys, settings.max_concurrent_requests)
    app.add_middleware(Observer, metrics, settings.access_log)
    return app


def create_worker_app() -> FastAPI:
    """What each of several uvicorn workers calls."""
    log_as_json()
    return create_app(load_settings())


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what the middleware does, which FastAPI cannot see."""
        document = super().openapi()
        problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if is_open(path) else [{"key": []}]
        _drop_patterns(document)
        return document


def _drop_patterns(node: object) -> None:
    """Swagger UI fills a field that has a pattern with random text that matches it."""
    if isinstance(node, dict) and node.get("pattern") == NO_NUL:
        del node["pattern"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _drop_patterns(child)


async def _rehearse(app: FastAPI, state: dict[str, Any], key: str, domain: str) -> None:
    """Sends the app one request, because FastAPI, pydantic and the pools all set up on first use."""

    async def receive() -> Message:
        return {"type": "http.request"}

    async def ignore(_: Message) -> None:
        pass

    scope = {"type": "http", "method": "GET", "path": "/v1/recommendations", "state": state, "rehearsal": True}
    query = urlencode({"domain": domain, "user_id": "-", "include_seen": 1, "filter": "available"}).encode()
    await app(
        scope | {"query_string": query, "headers": [(b"authorization", f"Bearer {key}".encode())]}, receive, ignore
    )
    gc.freeze()  # a full collection of the imported modules would stall a request for a tenth of a second
