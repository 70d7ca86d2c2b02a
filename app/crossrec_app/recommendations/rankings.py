"""Asks the engine for the list that a request wants, and adds ids and titles to it."""

from typing import Any

import numpy as np

from crossrec.data.histories import Histories
from crossrec.data.item_index import UNKNOWN
from crossrec.engine.candidates import Candidates
from crossrec.engine.controls import Controls
from crossrec.engine.new_items import UNKNOWN_SCORE
from crossrec.engine.reasons import Reason
from crossrec.errors import NotFoundError
from crossrec.schemas import ListOptions, RecommendationOptions, RerankRequest, SimilarRequest
from crossrec_app.service import Service
from crossrec_app.state.live import Live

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
    ranked, unknown_ids = live.engine.rerank(request.domain, history, list(dict.fromkeys(request.item_ids)))
    answer = _answer(live, request.domain, ranked)
    answer["items"] += [
        {"domain": request.domain, "item_id": each, "score": UNKNOWN_SCORE, "title": None} for each in unknown_ids
    ]
    return answer


def _controls(options: ListOptions) -> Controls:
    return Controls(**{name: value for name, value in vars(options).items() if name in Controls._fields})


def _answer(live: Live, domain: str, listed: Candidates) -> Answer:
    positions, scores = listed.of_user(0)
    ids = live.engine.catalog[domain].ids(positions)
    columns = zip(ids, scores.tolist(), live.titles.of(domain, ids), strict=True)
    items = [{"domain": domain, "item_id": item, "score": score, "title": title} for item, score, title in columns]
    return {"model_version": live.version, "strategy": listed.strategies[0], "items": items}


def _add_reasons(answer: Answer, live: Live, reasons: list[list[Reason]]) -> None:
    index, described = live.engine.model.items, {}
    numbers = np.unique([reason.item for found in reasons for reason in found]).astype(np.int64)
    for domain in set(index.domain_of(numbers).tolist()):
        name, own = index.domains[domain], numbers[index.domain_of(numbers) == domain]
        ids = index.ids(own)
        for number, item_id, title in zip(own.tolist(), ids, live.titles.of(name, ids), strict=True):
            described[number] = {"domain": name, "item_id": item_id, "title": title}
    for item, found in zip(answer["items"], reasons, strict=True):
        item["because"] = [described[reason.item] | {"contribution": reason.contribution} for reason in found]
