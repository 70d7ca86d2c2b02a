"""How a route reaches the service without blocking the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from fastapi import Request
from sqlalchemy import Connection

from crossrec.errors import UnavailableError
from crossrec_app.service import Service

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


_LONGEST_QUEUE_SECONDS = 5


class Backend:
    """Runs the service's blocking work. Each kind has threads of its own, so that none waits behind another."""

    def __init__(self, service: Service) -> None:
        self.service = service
        # Scoring needs the GIL most of the time. A few threads cover the waits for the database, and more would
        # only take turns.
        self._scorers = ThreadPoolExecutor(3, "scorer")
        self._readers, self._writers = ThreadPoolExecutor(4, "reader"), ThreadPoolExecutor(6, "writer")

    def score(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        """Calls `work(service, *arguments)`, as `read` and `write` do."""
        return self._run(self._scorers, work, arguments)

    def read(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        return self._run(self._readers, work, arguments)

    def write(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        return self._run(self._writers, work, arguments)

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
        for pool in (self._scorers, self._readers, self._writers):
            pool.shutdown()

    def _run(
        self, pool: ThreadPoolExecutor, work: Callable[..., Result], arguments: tuple[object, ...]
    ) -> asyncio.Future[Result]:
        deadline = time.monotonic() + _LONGEST_QUEUE_SECONDS

        def run() -> Result:
            if time.monotonic() > deadline:
                raise UnavailableError("the service is overloaded")
            return work(self.service, *arguments)

        return asyncio.get_running_loop().run_in_executor(pool, run)


def backend(request: Request) -> Backend:
    found: Backend = request.scope["state"]["backend"]
    return found
