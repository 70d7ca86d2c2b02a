"""Turns away requests that lack a key, or are too large, too slow or too many, before their bodies are parsed."""

import asyncio
import time

from fastapi import HTTPException, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossrec import limits
from crossrec_app.keys import Keys
from crossrec_app.web.problems import problem

# Everything else needs a key, so a new route is closed until it is listed here.
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/console"})
_OPEN_FOLDERS = ("/console/", "/docs/")
_TOO_LARGE = f"a request body can hold at most {limits.BODY_BYTES // 2**20} MiB; send smaller batches"
_CLOSE = {"Connection": "close"}
_UPLOAD_PAUSE_SECONDS = 15
_SLOWEST_UPLOAD = 32_768  # bytes a second, on average, after one such pause


def is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, max_concurrent_requests: int) -> None:
        self._app, self._keys = app, keys
        self._free_places = max_concurrent_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or is_open(scope["path"]):
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await refusal(scope, receive, send)
        else:
            self._free_places -= 1
            try:
                await self._app(scope, _limited(receive), send)
            finally:
                self._free_places += 1

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        role = self._keys.role_of(key.strip()) if scheme.lower() == b"bearer" else None
        if role is None:
            return problem(
                401, "send a valid key as `Authorization: Bearer KEY`", headers={"WWW-Authenticate": "Bearer"}
            )
        if role != "admin" and scope["path"].startswith("/v1/admin"):
            return problem(403, "this route needs the admin key")
        if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            return problem(413, _TOO_LARGE, headers=_CLOSE)
        if self._free_places <= 0:
            return problem(503, "the service has too many requests under way")
        return None


def _limited(receive: Receive) -> Receive:
    """Counts a body as it comes, since a chunked one declares no length. One that stalls must give up its place."""
    received, began = 0, time.monotonic()

    async def counting() -> Message:
        nonlocal received
        left = began + _UPLOAD_PAUSE_SECONDS + received / _SLOWEST_UPLOAD - time.monotonic()
        try:
            async with asyncio.timeout(min(left, _UPLOAD_PAUSE_SECONDS)):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "the request body stalled, or came too slowly", _CLOSE) from None
        received += len(message.get("body", b""))
        if received > limits.BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE, _CLOSE)
        return message

    return counting
