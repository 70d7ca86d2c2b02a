from collections.abc import Sequence
from functools import partial

from fastapi import Request

from crossrec.schemas import (
    BasketRequest,
    HistoryItem,
    ListRequest,
    Ranking,
    RecommendationQuery,
    RecommendationRequest,
    RerankRequest,
    SimilarQuery,
    SimilarRequest,
)
from crossrec_app.recommendations import rankings
from crossrec_app.recommendations.batches import recommend_together
from crossrec_app.recommendations.rankings import Answer
from crossrec_app.results.serving import Make, serve_list
from crossrec_app.service import Variant
from crossrec_app.web.backend import backend
from crossrec_app.web.inputs import documented_query, read_query
from crossrec_app.web.routing import keyed_router

router = keyed_router("recommendations")


@router.get("/recommendations", response_model=Ranking, openapi_extra=documented_query(RecommendationQuery))
async def recommend(request: Request) -> Answer:
    """The best items of a domain for a user."""
    return await _recommend(request, read_query(request, RecommendationQuery), ())


@router.post("/recommendations", response_model=Ranking)
async def recommend_with_history(request: Request, body: RecommendationRequest) -> Answer:
    """The same, with room for an inline history, boosts, pins, caps and a long `exclude`."""
    return await _recommend(request, body, body.history)


@router.post("/rerank", response_model=Ranking)
async def rerank(request: Request, body: RerankRequest) -> Answer:
    """Each available given item once, best first. Seen items are kept, and unknown ones come last."""
    make = partial(backend(request).score_user, rankings.rerank, body.user_id, body.history, body)
    return await _serve(request, body, body.user_id, make)


@router.get("/similar-items", response_model=Ranking, openapi_extra=documented_query(SimilarQuery))
async def similar_items(request: Request) -> Answer:
    """Items that go with this one, in its own domain or in another."""
    return await _similar(request, read_query(request, SimilarQuery))


@router.post("/similar-items", response_model=Ranking)
async def similar_items_with_rules(request: Request, body: SimilarRequest) -> Answer:
    """The same, with room for boosts, pins and caps."""
    return await _similar(request, body)


@router.post("/bought-together", response_model=Ranking)
async def bought_together(request: Request, body: BasketRequest) -> Answer:
    """What goes into the same order as these items, and never one of them."""
    make = partial(backend(request).score_user, rankings.bought_together, body.user_id, (), body)
    return await _serve(request, body, body.user_id, make)


async def _recommend(request: Request, asked: RecommendationQuery, inline: Sequence[HistoryItem]) -> Answer:
    async def make(variant: Variant | None) -> Answer:
        answer = None if inline else await backend(request).score_together(recommend_together, (asked, variant))
        return answer or await backend(request).score_user(rankings.recommend, asked.user_id, inline, asked, variant)

    return await _serve(request, asked, asked.user_id, make)


async def _similar(request: Request, asked: SimilarQuery) -> Answer:
    return await _serve(request, asked, asked.user_id, partial(backend(request).score, rankings.similar_items, asked))


async def _serve(request: Request, asked: ListRequest, user_id: str | None, make: Make) -> Answer:
    answer = await serve_list(request, asked, user_id, make)
    if not request.scope.get("rehearsal"):
        request.state.metrics.count_ranking(answer["strategy"])
    return answer
