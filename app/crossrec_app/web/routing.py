"""What a route needs: a router that parses JSON safely, the service, and threads to block in."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json
from sqlalchemy import Connection

from crossrec_app.service import Service
from crossrec_app.web.problems import documented

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Backend:
    """Runs the service's blocking work. Writers have threads of their own, so that reads go on while they wait."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._readers, self._writers = ThreadPoolExecutor(8, "reader"), ThreadPoolExecutor(6, "writer")

    def read(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        """Calls `work(service, *arguments)`."""
        return asyncio.get_running_loop().run_in_executor(self._readers, work, self.service, *arguments)

    def write(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._writers, work, self.service, *arguments)

    def query(
        self,
        work: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> asyncio.Future[Result]:
        """Calls a storage function with a connection."""

        def run(service: Service) -> Result:
            with service.database.read() as connection:
                return work(connection, *args, **kwargs)

        return self.read(run)

    def commit(
        self,
        work: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> asyncio.Future[Result]:
        """Calls a storage function in a transaction. This process sees the change at once."""

        def run(service: Service) -> Result:
            with service.database.write() as connection:
                result = work(connection, *args, **kwargs)
            service.follow_data()
            return result

        return self.write(run)

    def close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()


def backend(request: Request) -> Backend:
    found: Backend = request.scope["state"]["backend"]
    return found


class _JsonRequest(Request):
    async def json(self) -> Any:
        try:
            # Unlike the standard parser, this one stops at a nesting depth of 200. NaN is let through, so that
            # validation can name its field.
            return from_json(await self.body(), allow_inf_nan=True)
        except ValueError as error:
            raise HTTPException(400, f"the body is not valid JSON: {error}") from None


class _JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_json


def keyed_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1", tags=[tag], route_class=_JsonRoute, responses=documented(400, 401, 403, 404, 409, 413, 422, 503)
    )
