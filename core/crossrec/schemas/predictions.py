"""Predicted ratings."""

from typing import Literal

from pydantic import (
    BaseModel,
    Field,
)

from crossrec import limits
from crossrec.schemas.base import ItemKey, UserRequest, example

Basis = Literal["personalized", "cross_domain", "item_average", "domain_average"]


class PredictionRequest(UserRequest):
    model_config = example(user_id="u1", items=[{"domain": "films", "item_id": "f3"}])
    items: list[ItemKey] = Field(max_length=limits.CANDIDATES, fail_fast=True)


class Prediction(BaseModel):
    domain: str
    item_id: str
    rating: float | None = Field(description="Null in a domain that has no rating scale.")
    basis: Basis


class Predictions(BaseModel):
    model_version: str | None
    predictions: list[Prediction]
