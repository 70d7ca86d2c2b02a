"""Answers the requests that return a ranking."""

from typing import Any

import numpy as np

from crossrec.arrays import Ints
from crossrec.errors import NotFoundError
from crossrec.schemas import (
    ListOptions,
    RecommendationOptions,
    RerankRequest,
    SimilarRequest,
    Strategy,
)
from crossrec.scoring.histories import Histories
from crossrec.scoring.ids import UNKNOWN
from crossrec.scoring.ranker import best_first, hidden_positions
from crossrec_app.catalog.shelf import Shelf
from crossrec_app.recommendations import lists
from crossrec_app.recommendations.choosing import Wish, choose
from crossrec_app.recommendations.lists import Audience, Listing
from crossrec_app.recommendations.reasons import find_reasons
from crossrec_app.service import Live, Service
from crossrec_app.users.coding import Coder, User

Answer = dict[str, Any]  # in the shape of `Ranking`

_STAND_INS = 32  # trained items from each category that speak for a new one


def recommend(service: Service, live: Live, user: User, request: RecommendationOptions) -> Answer:
    service.scale(request.domain)
    shelf = live.shelves[request.domain]
    audience = lists.audience_for(shelf, user.history)
    wish = Wish(request, period=request.popularity, reserved=request.new_items)
    if not request.include_seen:
        new = [item_id for domain, item_id in user.hidden_new if domain == shelf.domain]
        wish = wish._replace(hidden=hidden_positions(user.history, shelf.span)[1], hidden_ids=new)
    shelf, listing = _choose(service, live, audience, request.domain, wish)
    answer = _answer(live, shelf, audience.strategies[0], shelf.ids(listing.positions), listing)
    if request.explain:
        _add_reasons(answer, live, shelf, user.history, listing.positions)
    return answer


def similar_items(service: Service, request: SimilarRequest) -> Answer:
    live, target = service.live, request.target_domain or request.domain
    service.scale(request.domain)
    service.scale(target, "target_domain")
    source = live.shelves[request.domain]
    if source.positions([request.item_id])[0] == UNKNOWN:
        source = service.counted_shelf(live, request.domain)
    (position,) = source.positions([request.item_id])
    if position == UNKNOWN:
        raise NotFoundError(f"domain {request.domain!r} has no item {request.item_id!r}", field="item_id")
    stand_ins = [request.item_id] if position < source.trained else _stand_ins(source, position)
    history, shelf = _fan_of(live, request.domain, stand_ins), live.shelves[target]
    audience = lists.audience_for(shelf, history)
    if shelf.ranker and audience.queries:
        audience = Audience(["similar"], shelf.ranker.blend.affinities(history))
    itself = [request.item_id] if target == request.domain else []
    shelf, listing = _choose(service, live, audience, target, Wish(request, hidden_ids=itself))
    return _answer(live, shelf, audience.strategies[0], shelf.ids(listing.positions), listing)


def rerank(service: Service, live: Live, user: User, request: RerankRequest) -> Answer:
    service.scale(request.domain)
    shelf = live.shelves[request.domain]
    audience = lists.audience_for(shelf, user.history)
    if audience.queries is None:
        shelf = service.counted_shelf(live, request.domain)
    ids = list(dict.fromkeys(request.item_ids))
    positions = shelf.positions(ids)
    known = positions != UNKNOWN
    available = ~known
    available[known] = shelf.kinds.available[shelf.kind_at[positions[known]]]
    scores = lists.score(shelf, audience, positions)
    order = best_first(np.where(known, positions, len(shelf)), scores)
    order = order[available[order]]
    ranked = [ids[n] for n in order.tolist()]
    return _answer(live, shelf, audience.strategies[0], ranked, Listing(positions, scores).take(order))


def warm_up(service: Service, live: Live) -> None:
    """Loads the shelves and the compiled code before a version is served, so that no request waits for them."""
    for domain, ranker in live.model.rankers.items():
        shelf = live.shelves[domain]
        history = _fan_of(live, domain, shelf.ids(np.array([0])))
        choose(shelf, Audience(["personalized"], ranker.blend.affinities(history)), Wish(ListOptions()))
        choose(shelf, Audience(["popular"], None), Wish(ListOptions()))
        if live.model.ratings:
            live.model.ratings.predict(history, history.starts, history.items.astype(np.int64))


def _choose(service: Service, live: Live, audience: Audience, domain: str, wish: Wish) -> tuple[Shelf, Listing]:
    shelf = live.shelves[domain]
    if audience.queries and not wish.reserved:
        listing = choose(shelf, audience, wish)
        if len(listing.positions) == wish.options.k:
            return shelf, listing
    # Counting likes gives the popular items, and is the only way to learn of one that is in neither model nor catalog.
    shelf = service.counted_shelf(live, domain, wish.period)
    return shelf, choose(shelf, audience, wish)


def _fan_of(live: Live, domain: str, item_ids: list[str]) -> Histories:
    coder = Coder(live.model.items, {}, {})
    return coder.user(coder.code([(domain, item_id, None, None, 0, 0) for item_id in item_ids])).history


def _stand_ins(shelf: Shelf, position: int) -> list[str]:
    samples = [shelf.new_items.sample(category) for category in shelf.kinds.categories[shelf.kind_at[position]]]
    return [item_id for sample in samples for item_id in shelf.ids(sample[:: len(sample) // _STAND_INS + 1])]


def _answer(live: Live, shelf: Shelf, strategy: Strategy, ids: list[str], listing: Listing) -> Answer:
    columns = zip(ids, listing.scores.tolist(), live.shelves.titles(shelf, ids), strict=True)
    items = [
        {"domain": shelf.domain, "item_id": item, "score": score, "title": title} for item, score, title in columns
    ]
    return {"model_version": live.version, "strategy": strategy, "items": items}


def _add_reasons(answer: Answer, live: Live, shelf: Shelf, history: Histories, positions: Ints) -> None:
    for item in answer["items"]:
        item["because"] = []
    trained = (positions < shelf.trained).nonzero()[0]
    if shelf.ranker is None or answer["strategy"] == "popular" or not len(trained):
        return
    index, reasons = live.model.items, find_reasons(shelf.ranker.blend, history, positions[trained])
    numbers = np.unique([number for found in reasons for number, _ in found]).astype(np.int64)
    described = {}
    for domain in set(index.domain_of(numbers).tolist()):
        name, members = index.domains[domain], numbers[index.domain_of(numbers) == domain]
        ids = index.ids(members)
        for number, item_id, title in zip(
            members.tolist(), ids, live.shelves.titles(live.shelves[name], ids), strict=True
        ):
            described[number] = {"domain": name, "item_id": item_id, "title": title}
    for place, found in zip(trained.tolist(), reasons, strict=True):
        answer["items"][place]["because"] = [described[number] | {"contribution": gain} for number, gain in found]
