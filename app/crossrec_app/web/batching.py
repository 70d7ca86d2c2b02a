"""Has requests that wait at the same moment answered together, which costs far less than one by one."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, NamedTuple, TypeVar

from crossrec.errors import UnavailableError

Given = TypeVar("Given")
Result = TypeVar("Result")

LONGEST_QUEUE_SECONDS = 5
_LARGEST_BATCH, _MOST_UNDER_WAY = 12, 3


class _Waiting(NamedTuple):
    given: Any
    future: asyncio.Future[Any]
    deadline: float


class Batcher(Generic[Given, Result]):
    """None waits for company: a batch is whatever has come while the last one ran. It belongs to one event loop."""

    def __init__(self, work: Callable[[list[Given]], Sequence[Result | Exception]], pool: ThreadPoolExecutor) -> None:
        self._work, self._pool, self._waiting, self._under_way = work, pool, deque[_Waiting](), 0

    def submit(self, given: Given) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(given, future, time.monotonic() + LONGEST_QUEUE_SECONDS))
        self._start()
        return future

    def _start(self) -> None:
        """A further batch begins only when it is full, as happens while the database is slow."""
        if len(self._waiting) >= (_LARGEST_BATCH if self._under_way else 1) and self._under_way < _MOST_UNDER_WAY:
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), _LARGEST_BATCH))]
            self._under_way += 1
            running = asyncio.get_running_loop().run_in_executor(self._pool, self._run, batch)
            running.add_done_callback(lambda done: self._finish(batch, done.result()))

    def _run(self, batch: list[_Waiting]) -> Sequence[Result | Exception]:
        try:
            if time.monotonic() > batch[0].deadline:
                raise UnavailableError("the service is overloaded")
            return self._work([each.given for each in batch])
        except Exception as error:
            return [error] * len(batch)

    def _finish(self, batch: list[_Waiting], outcomes: Sequence[Result | Exception]) -> None:
        self._under_way -= 1
        for (_, future, _), outcome in zip(batch, outcomes, strict=True):
            if not future.cancelled():
                (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)  # type: ignore[arg-type]
        # After those answers have gone out, so that their callers' next requests can be in the batch.
        asyncio.get_running_loop().call_soon(self._start)
