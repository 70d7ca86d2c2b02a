"""Each call of the API, written once as a generator that yields requests and pauses, and is sent the outcomes."""

import random
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import islice
from typing import Any, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx
from pydantic import BaseModel
from pydantic_core import to_json

from crossrec import limits, schemas
from crossrec.results import schemas as results
from crossrec.schemas import Event, EventsAccepted, HistoryItem, Item, ItemKey, Ranking

Result = TypeVar("Result")
Answer = TypeVar("Answer", bound=BaseModel)
Call = Generator[httpx.Request | float, Any, Result]
History = Sequence[HistoryItem | Mapping[str, Any]]
Moment = datetime | str | float

_BATCH = 1_000
_RETRIED = frozenset({429, 502, 503, 504})


class Rules(TypedDict, total=False):
    """The controls of every list."""

    placement: str
    filter: str
    exclude: Sequence[str]
    categories: Sequence[str]
    exclude_categories: Sequence[str]
    in_catalog: bool
    boosts: Sequence[schemas.Boost | Mapping[str, Any]]
    pins: Sequence[schemas.Pin | Mapping[str, Any]]
    max_per: Mapping[str, int]
    attributes: Sequence[str]
    at: Moment


class ListOptions(Rules, total=False):
    k: int
    diversity: float


class Options(ListOptions, total=False):
    """See `schemas.RecommendationRequest`."""

    domains: Sequence[str]
    history: History
    include_seen: bool
    only_repeats: bool
    explain: bool
    new_items: int
    popularity: schemas.Period


class ApiError(Exception):
    """The service refused a request. `problem` names the cause."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        if response.headers.get("content-type") == "application/problem+json":
            self.problem = schemas.Problem.model_validate_json(response.content)
        else:
            self.problem = schemas.Problem(title=response.reason_phrase, status=self.status, detail=response.text[:200])
        super().__init__(f"{self.status} {self.problem.title}: {self.problem.detail}")


class Calls:
    def __init__(self, http: httpx.Client | httpx.AsyncClient, retries: int) -> None:
        self._http, self._retries = http, retries

    def add_events(self, events: Iterable[Event | Mapping[str, Any]]) -> Call[EventsAccepted]:
        """Sends them in batches, each stored whole or not at all. Events get ids, so a retry stores none twice."""
        total = EventsAccepted(accepted=0, duplicates=0)
        for batch in _batches(events, _BATCH):
            done = yield from self._ask(EventsAccepted, "POST", "/v1/events", {"events": list(map(_with_id, batch))})
            counts = {name: getattr(total, name) + getattr(done, name) for name in ("accepted", "duplicates", "erased")}
            total = EventsAccepted(**counts, unknown_types=sorted({*total.unknown_types, *done.unknown_types}))
        return total

    def put_items(self, items: Iterable[Item | Mapping[str, Any]]) -> Call[int]:
        """Adds or changes items, in batches. Fields that are left out keep their value."""
        accepted = 0
        for batch in _batches(items, _BATCH):
            accepted += (yield from self._ask(schemas.ItemsAccepted, "POST", "/v1/items", {"items": batch})).accepted
        return accepted

    def recommend(
        self, domain: str | None = None, user_id: str | None = None, **options: Unpack[Options]
    ) -> Call[Ranking]:
        return self._ask(Ranking, "POST", "/v1/recommendations", {"domain": domain, "user_id": user_id, **options})

    def rerank(
        self,
        domain: str,
        item_ids: Sequence[str],
        user_id: str | None = None,
        history: History = (),
        **rules: Unpack[Rules],
    ) -> Call[Ranking]:
        body = {"domain": domain, "item_ids": item_ids, "user_id": user_id, "history": history, **rules}
        return self._ask(Ranking, "POST", "/v1/rerank", body)

    def similar_items(
        self,
        domain: str,
        item_id: str,
        target_domain: str | None = None,
        user_id: str | None = None,
        **options: Unpack[ListOptions],
    ) -> Call[Ranking]:
        body = {"domain": domain, "item_id": item_id, "target_domain": target_domain, "user_id": user_id, **options}
        return self._ask(Ranking, "POST", "/v1/similar-items", body)

    def bought_together(
        self,
        domain: str,
        items: Iterable[ItemKey | Mapping[str, Any]],
        user_id: str | None = None,
        **options: Unpack[ListOptions],
    ) -> Call[Ranking]:
        """What goes into the same order as a cart's items."""
        body = {"domain": domain, "items": list(items), "user_id": user_id, **options}
        return self._ask(Ranking, "POST", "/v1/bought-together", body)

    def predict(
        self, items: Iterable[ItemKey | Mapping[str, Any]], user_id: str | None = None, history: History = ()
    ) -> Call[list[schemas.Prediction]]:
        predictions = []
        for batch in _batches(items, limits.CANDIDATES):
            body = {"items": batch, "user_id": user_id, "history": history}
            predictions += (yield from self._ask(schemas.Predictions, "POST", "/v1/predictions", body)).predictions
        return predictions

    def events(self, user_id: str) -> Call[list[schemas.StoredEvent]]:
        """All of a user's events, in order of arrival."""
        events: list[schemas.StoredEvent] = []
        cursor: str | None = "0"
        while cursor:
            page: schemas.EventPage = yield from self._ask(
                schemas.EventPage, "GET", "/v1/events", user_id=user_id, cursor=cursor, limit=limits.PAGE
            )
            events += page.events
            cursor = page.next_cursor
        return events

    def items(self, domain: str, cursor: str | None = None, limit: int = 100) -> Call[schemas.ItemPage]:
        return self._ask(schemas.ItemPage, "GET", "/v1/items", domain=domain, cursor=cursor, limit=limit)

    def domains(self) -> Call[list[schemas.KnownDomain]]:
        return (yield from self._ask(schemas.Domains, "GET", "/v1/domains")).domains

    def merge_users(self, guest_id: str, user_id: str) -> Call[int]:
        """Moves a guest's events to an account, and returns how many there were."""
        return (
            yield from self._ask(schemas.Merged, "POST", "/v1/users/merge", {"guest_id": guest_id, "user_id": user_id})
        ).moved

    def erase_user(self, user_id: str) -> Call[None]:
        """Needs the admin key."""
        yield from self._send("DELETE", "/v1/admin/users", None, {"user_id": user_id})

    def delete_events(self, selection: Mapping[str, Any]) -> Call[None]:
        """Deletes the events that match every field; see `schemas.EventSelection`. Needs the admin key."""
        # A None would drop out of the query, and so widen the deletion.
        if missing := [name for name, value in selection.items() if value is None]:
            raise ValueError(f"{missing[0]} is None; leave it out to match any")
        yield from self._send("DELETE", "/v1/admin/events", None, selection)

    def delete_domain(self, domain: str) -> Call[None]:
        """With its events, its catalog and its scale. Needs the admin key."""
        yield from self._send("DELETE", "/v1/admin/domains", None, {"domain": domain})

    def delete_item(self, domain: str, item_id: str) -> Call[None]:
        """Keeps it out of every list until it is put again. Needs the admin key."""
        yield from self._send("DELETE", "/v1/admin/items", None, {"domain": domain, "item_id": item_id})

    def placements(self) -> Call[list[schemas.Placement]]:
        """Needs the admin key."""
        return (yield from self._ask(schemas.Placements, "GET", "/v1/admin/placements")).placements

    def put_placement(self, name: str, controls: schemas.PlacementControls | Mapping[str, Any]) -> Call[None]:
        """Needs the admin key."""
        yield from self._send("PUT", "/v1/admin/placements", {"name": name, "controls": controls}, {})

    def delete_placement(self, name: str) -> Call[None]:
        """Needs the admin key."""
        yield from self._send("DELETE", "/v1/admin/placements", None, {"name": name})

    def performance(
        self, placement: str | None = None, since: date | str | None = None, until: date | str | None = None
    ) -> Call[list[results.PlacementFigures]]:
        """A day as `until` is included. Needs the admin key."""
        period = {name: each and str(each) for name, each in (("from", since), ("to", until))}
        found = yield from self._ask(results.Performance, "GET", "/v1/admin/performance", placement=placement, **period)
        return found.placements

    def start_experiment(self, plan: results.ExperimentPlan | Mapping[str, Any]) -> Call[results.Experiment]:
        """Needs the admin key."""
        return self._ask(results.Experiment, "POST", "/v1/admin/experiments", plan)

    def experiments(self) -> Call[list[results.Experiment]]:
        """Needs the admin key."""
        return (yield from self._ask(results.Experiments, "GET", "/v1/admin/experiments")).experiments

    def experiment(self, name: str) -> Call[results.ExperimentReport]:
        """With its result so far. Needs the admin key."""
        return self._ask(results.ExperimentReport, "GET", f"/v1/admin/experiments/{quote(name, safe='')}")

    def stop_experiment(self, name: str) -> Call[results.ExperimentReport]:
        """Needs the admin key."""
        return self._ask(results.ExperimentReport, "POST", f"/v1/admin/experiments/{quote(name, safe='')}/stop")

    def retrain(self) -> Call[str]:
        """Queues a training job and returns its id. Needs the admin key."""
        return str((yield from self._send("POST", "/v1/admin/retrain", None, {})).json()["job_id"])

    def job(self, job_id: str) -> Call[schemas.Job]:
        """Needs the admin key."""
        return self._ask(schemas.Job, "GET", f"/v1/admin/jobs/{uuid.UUID(job_id).hex}")

    def _ask(self, answer: type[Answer], method: str, path: str, body: object = None, **query: Any) -> Call[Answer]:
        return answer.model_validate_json((yield from self._send(method, path, body, query)).content)

    def _send(self, method: str, path: str, body: object, query: Mapping[str, Any]) -> Call[httpx.Response]:
        given = {name: value for name, value in query.items() if value is not None}
        request = self._http.build_request(method, path, params=given, content=None if body is None else to_json(body))
        for attempt in range(self._retries):
            outcome: httpx.Response | httpx.TransportError = yield request
            if isinstance(outcome, httpx.Response) and outcome.status_code not in _RETRIED:
                break
            asked = outcome.headers.get("retry-after", "") if isinstance(outcome, httpx.Response) else ""
            yield min(max(int(asked) if asked.isdecimal() else 0, 0.2 * 2**attempt), 10) * random.uniform(1, 1.25)
        else:
            outcome = yield request
        if isinstance(outcome, httpx.TransportError):
            raise outcome
        if not outcome.is_success:
            raise ApiError(outcome)
        return outcome


def _batches(entries: Iterable[BaseModel | Mapping[str, Any]], size: int) -> Iterator[list[dict[str, Any]]]:
    plain = (entry.model_dump(exclude_unset=True) if isinstance(entry, BaseModel) else dict(entry) for entry in entries)
    while batch := list(islice(plain, size)):
        yield batch


def _with_id(event: dict[str, Any]) -> dict[str, Any]:
    if event.get("event_id") is None:
        # With a time, the same event gets the same id in any later call too. Without one, it is a new event.
        same = event.get("timestamp") is not None
        content = sorted(each for each in event.items() if each[0] != "recommendation_id")
        event["event_id"] = uuid.uuid5(uuid.NAMESPACE_OID, to_json(content).decode()).hex if same else uuid.uuid4().hex
    return event
