"""Turns away requests that lack a key, or are too large, too slow or too many, before their bodies are parsed."""

from fastapi import HTTPException, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from crossrec import limits
from crossrec.errors import CrossrecError
from crossrec_app.keys import Keys
from crossrec_app.web.inputs import CLOSE, TOO_LARGE, checked
from crossrec_app.web.problems import problem, problem_for

# Everything else needs a key, so a new route is closed until it is listed here.
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/console"})
_OPEN_FOLDERS = ("/console/", "/docs/")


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
                await self._app(scope, await checked(scope, receive), send)
            except (CrossrecError, HTTPException) as error:
                await problem_for(error)(scope, receive, send)
            except ClientDisconnect:
                await problem(400, "the request body was cut off")(scope, receive, send)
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
            return problem(413, TOO_LARGE, headers=CLOSE)
        if self._free_places <= 0:
            return problem(503, "the service has too many requests under way")
        return None
