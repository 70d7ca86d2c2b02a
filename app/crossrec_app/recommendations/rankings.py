"""Asks the engine for the list that a request wants, and adds ids and titles to it."""

from typing import Any

from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.data.events import EventRules, PastEvent
from crossrec.data.histories import Histories
from crossrec.data.item_index import UNKNOWN
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls
from crossrec.engine.new_items import UNKNOWN_SCORE
from crossrec.engine.reasons import Reason
from crossrec.engine.user_events import UserEvents
from crossrec.errors import NotFoundError
from crossrec.schemas import BasketRequest, RecommendationOptions, RerankRequest, SimilarRequest, Timed
from crossrec_app.service import Service
from crossrec_app.state.live import Live
from crossrec_app.users.history import moment_of

Answer = dict[str, Any]  # in the shape of `Ranking`


def recommend(service: Service, live: Live, history: Histories, request: RecommendationOptions) -> Answer:
    controls = _controls(request)
    listed = live.engine.recommend(request.domain, history, controls)
    answer = _answer(live, request.domain, listed)
    if request.explain:
        _add_reasons(answer, live, live.engine.explain(request.domain, history, listed, controls))
    return answer


def similar_items(service: Service, request: SimilarRequest) -> Answer:
    target = request.target_domain or request.domain
    service.require_domain(request.domain)
    service.require_domain(target, "target_domain")
    live = service.follower.current()
    positions = live.engine.catalog[request.domain].positions([request.item_id])
    if positions[0] == UNKNOWN:
        raise NotFoundError(f"domain {request.domain!r} has no item {request.item_id!r}", field="item_id")
    return _answer(live, target, live.engine.similar(request.domain, positions, target, _controls(request)))


def rerank(service: Service, live: Live, history: Histories, request: RerankRequest) -> Answer:
    ranked, unknown_ids = live.engine.rerank(
        request.domain, history, list(dict.fromkeys(request.item_ids)), _controls(request)
    )
    answer = _answer(live, request.domain, ranked)
    answer["items"] += [
        {"domain": request.domain, "item_id": each, "score": UNKNOWN_SCORE, "title": None} for each in unknown_ids
    ]
    return answer


def bought_together(service: Service, live: Live, history: Histories, request: BasketRequest) -> Answer:
    for n, item in enumerate(request.items):
        service.require_domain(item.domain, f"items.{n}.domain")
    controls, engine, rows = _controls(request), live.engine, history.interactions
    at = controls.earliest_moment()
    lines = [PastEvent(item.domain, item.item_id, None, None, at, at, n) for n, item in enumerate(request.items)]
    lines += [
        PastEvent(*engine.catalog.key(item), "dislike", None, at, at, -1) for item in rows.items[rows.rejected].tolist()
    ]
    cart = UserEvents.of(lines, engine.model.items, EventRules(DEFAULT_EVENT_TYPES, {})).history(engine.catalog)
    return _answer(live, request.domain, engine.bought_together(request.domain, cart, controls))


def _controls(request: Timed) -> Controls:
    given = {name: value for name, value in vars(request).items() if name in Controls._fields}
    return Controls(**given)._replace(at=moment_of(request))


def _answer(live: Live, domain: str, listed: Candidates) -> Answer:
    positions, scores = listed.of_user(0)
    ids = live.engine.catalog[domain].ids(positions)
    columns = zip(ids, scores.tolist(), live.titles.of(domain, ids), strict=True)
    items = [{"domain": domain, "item_id": item, "score": score, "title": title} for item, score, title in columns]
    return {"model_version": live.version, "strategy": listed.strategies[0], "items": items}


def _add_reasons(answer: Answer, live: Live, reasons: list[list[Reason]]) -> None:
    keys = {reason.item: live.engine.catalog.key(reason.item) for found in reasons for reason in found}
    described = {}
    for domain in {domain for domain, _ in keys.values()}:
        own = {number: item_id for number, (name, item_id) in keys.items() if name == domain}
        for (number, item_id), title in zip(own.items(), live.titles.of(domain, list(own.values())), strict=True):
            described[number] = {"domain": domain, "item_id": item_id, "title": title}
    for item, found in zip(answer["items"], reasons, strict=True):
        item["because"] = [described[reason.item] | {"contribution": reason.contribution} for reason in found]
