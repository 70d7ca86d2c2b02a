"""Asks the engine for the list that a request wants, and adds ids, titles and attributes to it."""

from itertools import islice
from typing import Any

from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.data.events import EventRules, PastEvent
from crossrec.data.histories import Histories
from crossrec.data.item_index import UNKNOWN
from crossrec.engine.candidates import Candidates
from crossrec.engine.new_items import UNKNOWN_SCORE
from crossrec.engine.reasons import Reason
from crossrec.engine.user_events import UserEvents
from crossrec.errors import NotFoundError
from crossrec.models.base import NOTHING
from crossrec.rules import ListPlan
from crossrec.schemas import BasketRequest, RecommendationQuery, RerankRequest, SimilarQuery
from crossrec_app.service import Service, Variant
from crossrec_app.state.live import Live

Answer = dict[str, Any]  # in the shape of `Ranking`


def recommend(service: Service, live: Live, history: Histories, request: RecommendationQuery) -> Answer:
    for domain in request.domains:
        service.require_domain(domain, "domains")
    plan = live.rulebook.plan(request)
    listed = live.engine.recommend(plan.domains, history, plan.controls)
    answer = _answer(live, plan, listed)
    if plan.explain:
        reasons, rules = live.engine.explain(plan.domains, history, listed, plan.controls)
        for item, because, applied in zip(answer["items"], _described(live, reasons), rules, strict=True):
            item.update(because=because, rules=[each._asdict() for each in applied] or None)
    return answer


def similar_items(service: Service, request: SimilarQuery, variant: Variant | None) -> Answer:
    target = request.target_domain or request.domain
    service.require_domain(request.domain)
    service.require_domain(target, "target_domain")
    live = service.current(variant)
    plan, items = live.rulebook.plan(request, target), live.engine.catalog[request.domain]
    (position,) = positions = items.positions([request.item_id])
    if position == UNKNOWN or not (items.available[position] or items.listed[position]):
        raise NotFoundError(f"domain {request.domain!r} has no item {request.item_id!r}", field="item_id")
    return _answer(live, plan, live.engine.similar(request.domain, positions, target, plan.controls))


def rerank(service: Service, live: Live, history: Histories, request: RerankRequest) -> Answer:
    plan, ids = live.rulebook.plan(request, request.domain), list(dict.fromkeys(request.item_ids))
    ranked, unknown_ids = live.engine.rerank(request.domain, history, ids, plan.controls)
    answer = _answer(live, plan, ranked)
    blank: dict[str, Any] = {"title": None, "attributes": {} if plan.attributes else None}
    answer["items"] += [
        {"domain": request.domain, "item_id": each, "score": UNKNOWN_SCORE} | blank for each in unknown_ids
    ]
    return answer


def bought_together(service: Service, live: Live, history: Histories, request: BasketRequest) -> Answer:
    for n, item in enumerate(request.items):
        service.require_domain(item.domain, f"items.{n}.domain")
    plan, engine, rows = live.rulebook.plan(request, request.domain), live.engine, history.interactions
    at = plan.controls.earliest_moment()
    lines = [PastEvent(item.domain, item.item_id, None, None, at, at, n) for n, item in enumerate(request.items)]
    lines += [
        PastEvent(*engine.catalog.key(item), "dislike", None, at, at, -1) for item in rows.items[rows.rejected].tolist()
    ]
    cart = UserEvents.of(lines, engine.model.items, EventRules(DEFAULT_EVENT_TYPES, {})).history(engine.catalog)
    return _answer(live, plan, engine.bought_together(request.domain, cart, plan.controls))


def answers(live: Live, plan: ListPlan, listed: Candidates) -> list[Answer]:
    """One for each user."""
    real = listed.positions != NOTHING
    found: list[dict[str, Any]] = [{"score": score} for score in listed.scores[real].tolist()]
    for items, places, own in live.engine.joined(plan.domains).split(listed.positions[real]):
        ids = items.ids(own)
        for place, item_id, details in zip(places.tolist(), ids, live.details.of(items.domain, ids), strict=True):
            found[place].update(domain=items.domain, item_id=item_id, title=details.title)
            if plan.attributes:
                found[place]["attributes"] = details.chosen(plan.attributes)
    remaining = iter(found)
    return [
        {"model_version": live.version, "strategy": strategy, "items": list(islice(remaining, length))}
        for strategy, length in zip(listed.strategies, real.sum(axis=1).tolist(), strict=True)
    ]


def _answer(live: Live, plan: ListPlan, listed: Candidates) -> Answer:
    return answers(live, plan, listed)[0]


def _described(live: Live, reasons: list[list[Reason]]) -> list[list[dict[str, Any]]]:
    keys = {reason.item: live.engine.catalog.key(reason.item) for found in reasons for reason in found}
    described = {}
    for domain in {domain for domain, _ in keys.values()}:
        own = {number: item_id for number, (name, item_id) in keys.items() if name == domain}
        for (number, item_id), details in zip(own.items(), live.details.of(domain, list(own.values())), strict=True):
            described[number] = {"domain": domain, "item_id": item_id, "title": details.title}
    return [[described[each.item] | {"contribution": each.contribution} for each in found] for found in reasons]
