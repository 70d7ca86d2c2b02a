"""Gives each request an id, a log line and a place in the metrics."""

import json
import logging
import os
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossrec.logs import timestamp
from crossrec_app.health.metrics import Metrics
from crossrec_app.web.problems import problem

_log = logging.getLogger(__name__)
_is_plain_id = re.compile(rb"[\w.:-]{1,128}").fullmatch
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self._app, self._metrics, self._access_log = app, metrics, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 0
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = given.decode() if _is_plain_id(given) else os.urandom(8).hex()

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except ClientDisconnect:
            status = 499  # nginx's number for a caller that hung up
        except Exception:
            _log.exception("a request failed", extra={"request_id": request_id})
            if not status:
                await problem(500, f"an unexpected error; the log has it under {request_id}")(scope, receive, sending)
        if not scope.get("rehearsal"):
            self._record(scope, request_id, status, time.perf_counter() - start)

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The route's pattern, never the URL: a query names users, and may hold a key that was put in the wrong place.
        route = getattr(scope.get("route"), "path", "unmatched")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(method, route, status, seconds)
        if self._access_log:
            entry = {"time": timestamp(), "request_id": request_id, "method": method, "route": route, "status": status}
            # One write, so that the lines of several processes do not mix.
            print(json.dumps(entry | {"ms": round(1000 * seconds, 2)}) + "\n", end="", flush=True)
