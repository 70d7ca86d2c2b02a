"""How a route reaches the service without blocking the event loop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from fastapi import Request
from sqlalchemy import Connection

from crossrec.errors import UnavailableError
from crossrec.schemas import HistoryItem
from crossrec.storage.database import Database
from crossrec.storage.events import has_long_history
from crossrec_app.service import Service, Variant
from crossrec_app.users.history import check_inline, moment_of, read_history
from crossrec_app.web.batching import LONGEST_QUEUE_SECONDS, Batcher

Arguments = ParamSpec("Arguments")
Given = TypeVar("Given")
Result = TypeVar("Result")


class Backend:
    """Runs the service's blocking work. Each kind has threads of its own, so that none waits behind another."""

    def __init__(self, service: Service) -> None:
        self.service = service
        # Scoring needs the GIL most of the time. A few threads cover the waits for the database, and more would
        # only take turns.
        self._scorers = ThreadPoolExecutor(3, "scorer")
        self._readers, self._writers = ThreadPoolExecutor(4, "reader"), ThreadPoolExecutor(6, "writer")
        # Users with long histories take turns on one thread, so that a bot cannot slow everyone else.
        self._long_histories, self._prober = ThreadPoolExecutor(1, "long-history"), ThreadPoolExecutor(1, "prober")
        self._batchers: dict[object, Batcher[Any, Any]] = {}

    def score(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        """Calls `work(service, *arguments)`, as `read`, `write` and `probe` do."""
        return self._run(self._scorers, work, arguments)

    def score_together(
        self, work: Callable[[Service, list[Given]], Sequence[Result | Exception]], given: Given
    ) -> asyncio.Future[Result]:
        """Calls `work` with what was given here and in the other calls that are waiting for it."""
        if work not in self._batchers:
            self._batchers[work] = Batcher(partial(work, self.service), self._scorers)
        return self._batchers[work].submit(given)

    async def score_user(
        self,
        work: Callable[..., Result],
        user_id: str | None,
        inline: Sequence[HistoryItem],
        request: object,
        variant: Variant | None = None,
    ) -> Result:
        """Calls `work(service, live, history, request)`. A `domain` that the request names must exist."""

        def attempt(service: Service, may_be_long: bool) -> list[Result]:
            check_inline(service, inline)
            if domain := getattr(request, "domain", None):
                service.require_domain(domain)
            live = service.current(variant)
            history = read_history(service, live, user_id, inline, moment_of(request), may_be_long=may_be_long)
            return [] if history is None else [work(service, live, history, request)]

        return (await self.score(attempt, False) or await self._run(self._long_histories, attempt, (True,)))[0]

    async def read_user(self, work: Callable[..., Result], user_id: str, *arguments: object) -> Result:
        """Calls `work(service, user_id, *arguments)`, for work that grows with the user's events."""
        is_long = await self.query(has_long_history, user_id)
        return await self._run(self._long_histories if is_long else self._readers, work, (user_id, *arguments))

    def probe(self, work: Callable[[Service], Result]) -> asyncio.Future[Result]:
        return self._run(self._prober, work, ())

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
            return service.database.commit(work, *args, **kwargs)

        return self._change(run)

    def change(self, work: Callable[[Database, Given], Result], argument: Given) -> asyncio.Future[Result]:
        """The same for a storage function that makes its own transactions."""
        return self._change(lambda service: work(service.database, argument))

    def change_items(self, work: Callable[[Connection, Given], Result], argument: Given) -> asyncio.Future[Result]:
        """As `commit`, for a change that leaves the events alone, and so need not have the log read."""
        return self._change(lambda service: service.database.commit(work, argument), touches_log=False)

    def _change(self, work: Callable[[Service], Result], *, touches_log: bool = True) -> asyncio.Future[Result]:
        def run(service: Service) -> Result:
            result = work(service)
            service.follow_catalog()
            if touches_log:
                service.note_write()
            return result

        return self.write(run)

    def close(self) -> None:
        for pool in (self._scorers, self._readers, self._writers, self._long_histories, self._prober):
            pool.shutdown()

    def _run(
        self, pool: ThreadPoolExecutor, work: Callable[..., Result], arguments: tuple[object, ...]
    ) -> asyncio.Future[Result]:
        deadline = time.monotonic() + LONGEST_QUEUE_SECONDS

        def run() -> Result:
            if time.monotonic() > deadline:
                raise UnavailableError("the service is overloaded")
            return work(self.service, *arguments)

        return asyncio.get_running_loop().run_in_executor(pool, run)


def backend(request: Request) -> Backend:
    found: Backend = request.scope["state"]["backend"]
    return found
