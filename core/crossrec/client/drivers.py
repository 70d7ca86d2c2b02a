"""The two clients, which differ only in how they wait."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, Unpack

import httpx

from crossrec.client.calls import Call, Calls, Options, Result
from crossrec.schemas import Ranking

Arguments = ParamSpec("Arguments")


def _next_page(options: Options, page: Ranking) -> Options:
    return {**options, "exclude": [*options.get("exclude", ()), *(item.item_id for item in page.items)]}


def _connection(url: str, key: str, timeout: float) -> dict[str, Any]:
    return {
        "base_url": url,
        "timeout": timeout,
        "headers": {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
    }


def _blocking(
    call: Callable[Concatenate[Calls, Arguments], Call[Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @functools.wraps(call)
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        steps = call(self._calls, *args, **kwargs)
        outcome: object = None
        try:
            while True:
                step = steps.send(outcome)
                try:
                    if isinstance(step, httpx.Request):
                        outcome = self._http.send(step)
                    else:
                        time.sleep(step)
                except httpx.TransportError as error:
                    outcome = error
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]

    return method


def _awaitable(
    call: Callable[Concatenate[Calls, Arguments], Call[Result]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @functools.wraps(call)
    async def method(self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        steps = call(self._calls, *args, **kwargs)
        outcome: object = None
        try:
            while True:
                step = steps.send(outcome)
                try:
                    outcome = await (self._http.send(step) if isinstance(step, httpx.Request) else asyncio.sleep(step))
                except httpx.TransportError as error:
                    outcome = error
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]

    return method


class Client:
    """Retries a request that met a network error or a busy service, up to `retries` times."""

    def __init__(self, url: str, key: str, *, timeout: float = 30, retries: int = 4) -> None:
        self._http = httpx.Client(**_connection(url, key, timeout))
        self._calls = Calls(self._http, retries)

    add_events = _blocking(Calls.add_events)
    put_items = _blocking(Calls.put_items)
    recommend = _blocking(Calls.recommend)
    rerank = _blocking(Calls.rerank)
    similar_items = _blocking(Calls.similar_items)
    bought_together = _blocking(Calls.bought_together)
    predict = _blocking(Calls.predict)
    events = _blocking(Calls.events)
    items = _blocking(Calls.items)
    domains = _blocking(Calls.domains)
    merge_users = _blocking(Calls.merge_users)
    erase_user = _blocking(Calls.erase_user)
    delete_events = _blocking(Calls.delete_events)
    delete_domain = _blocking(Calls.delete_domain)
    delete_item = _blocking(Calls.delete_item)
    placements = _blocking(Calls.placements)
    put_placement = _blocking(Calls.put_placement)
    delete_placement = _blocking(Calls.delete_placement)
    performance = _blocking(Calls.performance)
    start_experiment = _blocking(Calls.start_experiment)
    experiments = _blocking(Calls.experiments)
    experiment = _blocking(Calls.experiment)
    stop_experiment = _blocking(Calls.stop_experiment)
    retrain = _blocking(Calls.retrain)
    job = _blocking(Calls.job)

    def pages(
        self, domain: str | None = None, user_id: str | None = None, **options: Unpack[Options]
    ) -> Iterator[Ranking]:
        """Recommendations page by page, with no item twice, until none is left."""
        while (page := self.recommend(domain, user_id, **options)).items:
            options = _next_page(options, page)
            yield page

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio."""

    def __init__(self, url: str, key: str, *, timeout: float = 30, retries: int = 4) -> None:
        self._http = httpx.AsyncClient(**_connection(url, key, timeout))
        self._calls = Calls(self._http, retries)

    add_events = _awaitable(Calls.add_events)
    put_items = _awaitable(Calls.put_items)
    recommend = _awaitable(Calls.recommend)
    rerank = _awaitable(Calls.rerank)
    similar_items = _awaitable(Calls.similar_items)
    bought_together = _awaitable(Calls.bought_together)
    predict = _awaitable(Calls.predict)
    events = _awaitable(Calls.events)
    items = _awaitable(Calls.items)
    domains = _awaitable(Calls.domains)
    merge_users = _awaitable(Calls.merge_users)
    erase_user = _awaitable(Calls.erase_user)
    delete_events = _awaitable(Calls.delete_events)
    delete_domain = _awaitable(Calls.delete_domain)
    delete_item = _awaitable(Calls.delete_item)
    placements = _awaitable(Calls.placements)
    put_placement = _awaitable(Calls.put_placement)
    delete_placement = _awaitable(Calls.delete_placement)
    performance = _awaitable(Calls.performance)
    start_experiment = _awaitable(Calls.start_experiment)
    experiments = _awaitable(Calls.experiments)
    experiment = _awaitable(Calls.experiment)
    stop_experiment = _awaitable(Calls.stop_experiment)
    retrain = _awaitable(Calls.retrain)
    job = _awaitable(Calls.job)

    async def pages(
        self, domain: str | None = None, user_id: str | None = None, **options: Unpack[Options]
    ) -> AsyncIterator[Ranking]:
        """Recommendations page by page, with no item twice, until none is left."""
        while (page := await self.recommend(domain, user_id, **options)).items:
            options = _next_page(options, page)
            yield page

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
