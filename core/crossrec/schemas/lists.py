"""Requests for lists, and their answers."""

from typing import Any, Literal

from pydantic import (
    BaseModel,
    Field,
)

from crossrec import limits
from crossrec.fields import (
    Id,
    Name,
    Time,
)
from crossrec.schemas.base import ItemKey, UserRequest, example
from crossrec.schemas.controls import ListOptions, Merchandising, RecommendationOptions, Rules

Strategy = Literal["personalized", "cross_domain", "similar", "bought_together", "popular", "external"]


def _is_none(value: object) -> bool:
    return value is None


class ListRequest(Rules):
    at: Time | None = Field(None, description="The moment to recommend for, now by default.")
    placement: Name | None = Field(
        None, description="Saved controls. The request's filter is added to theirs, and its others override them."
    )


class RecommendationQuery(ListRequest, RecommendationOptions):
    user_id: Id | None = None


class RecommendationRequest(Merchandising, RecommendationQuery, UserRequest):
    model_config = example(domain="films", history=[{"domain": "books", "item_id": "b7"}], k=5, explain=True)


class SimilarQuery(ListRequest, ListOptions, ItemKey):
    target_domain: Name | None = Field(None, description="By default, the item's own domain.")
    user_id: Id | None = Field(None, description="Who is shown it, for a placement's records and experiments.")


class SimilarRequest(Merchandising, SimilarQuery):
    model_config = example(domain="books", item_id="b7")


class BasketRequest(Merchandising, ListRequest, ListOptions):
    model_config = example(domain="books", items=[{"domain": "books", "item_id": "b7"}])
    domain: Name
    items: list[ItemKey] = Field(
        max_length=limits.CART, fail_fast=True, description="The cart, in the order of adding."
    )
    user_id: Id | None = Field(None, description="What this user has rejected stays out.")


class RerankRequest(Merchandising, ListRequest, UserRequest):
    model_config = example(domain="films", user_id="u1", item_ids=["f3", "f9", "f27"])
    domain: Name
    item_ids: list[Id] = Field(max_length=limits.CANDIDATES, fail_fast=True)


class AppliedRule(BaseModel):
    rule: Literal["pin", "boost", "max_per"]
    filter: str | None = Field(None, exclude_if=_is_none, description="Of a boost.")
    factor: float | None = Field(None, exclude_if=_is_none, description="Of a boost.")
    attribute: str | None = Field(None, exclude_if=_is_none, description="Whose cap took out items above this one.")


class Reason(BaseModel):
    domain: str
    item_id: str
    title: str | None
    contribution: float = Field(description="How far the score would fall without this item in the history.")


class RankedItem(BaseModel):
    domain: str
    item_id: str
    score: float
    title: str | None
    attributes: dict[str, Any] | None = Field(None, exclude_if=_is_none, description="Those asked for that it has.")
    because: list[Reason] | None = Field(None, exclude_if=_is_none)
    rules: list[AppliedRule] | None = Field(
        None, exclude_if=_is_none, description="With `explain`: those that moved it."
    )


class Assignment(BaseModel):
    name: str
    arm: str | None = Field(description="Null with interleaving, where a list has items of both.")


class Ranking(BaseModel):
    model_version: str | None
    strategy: Strategy
    items: list[RankedItem]
    recommendation_id: str | None = Field(
        None, exclude_if=_is_none, description="With a placement. Send it with the events that the list leads to."
    )
    experiment: Assignment | None = Field(None, exclude_if=_is_none)
