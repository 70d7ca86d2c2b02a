from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel

from crossrec.schemas import (
    BasketRequest,
    Ranking,
    RecommendationQuery,
    RecommendationRequest,
    RerankRequest,
    SimilarQuery,
    SimilarRequest,
)
from crossrec_app.recommendations import rankings
from crossrec_app.recommendations.rankings import Answer
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("recommendations")


@router.get("/recommendations", response_model=Ranking)
async def recommend(request: Request, query: Annotated[RecommendationQuery, Query()]) -> Answer:
    """The best items of a domain for a user."""
    return _counted(
        request, await backend(request).score_user(rankings.recommend, query.user_id, (), _as_given(request, query))
    )


@router.post("/recommendations", response_model=Ranking)
async def recommend_with_history(request: Request, body: RecommendationRequest) -> Answer:
    """The same, with room for an inline history, boosts, pins, caps and a long `exclude`."""
    return _counted(request, await backend(request).score_user(rankings.recommend, body.user_id, body.history, body))


@router.post("/rerank", response_model=Ranking)
async def rerank(request: Request, body: RerankRequest) -> Answer:
    """Each available given item once, best first. Seen items are kept, and unknown ones come last."""
    return _counted(request, await backend(request).score_user(rankings.rerank, body.user_id, body.history, body))


@router.get("/similar-items", response_model=Ranking)
async def similar_items(request: Request, query: Annotated[SimilarQuery, Query()]) -> Answer:
    """Items that go with this one, in its own domain or in another."""
    return _counted(request, await backend(request).score(rankings.similar_items, _as_given(request, query)))


@router.post("/similar-items", response_model=Ranking)
async def similar_items_with_rules(request: Request, body: SimilarRequest) -> Answer:
    """The same, with room for boosts, pins and caps."""
    return _counted(request, await backend(request).score(rankings.similar_items, body))


@router.post("/bought-together", response_model=Ranking)
async def bought_together(request: Request, body: BasketRequest) -> Answer:
    """What goes into the same order as these items, and never one of them."""
    return _counted(request, await backend(request).score_user(rankings.bought_together, body.user_id, (), body))


def _as_given(request: Request, query: BaseModel) -> BaseModel:
    """FastAPI passes a query's defaults as if they were given, and they would override a placement's controls."""
    query.model_fields_set.intersection_update(request.query_params)
    return query


def _counted(request: Request, answer: Answer) -> Answer:
    if not request.scope.get("rehearsal"):
        request.state.metrics.count_ranking(answer["strategy"])
    return answer
