"""The requests and answers that the service and the client share."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crossrec import limits
from crossrec.fields import Amount, Categories, Description, Id, Name, Rating, Time, Title

Strategy = Literal["personalized", "cross_domain", "similar", "bought_together", "popular"]
Basis = Literal["personalized", "cross_domain", "item_average", "domain_average"]
Period = Literal["all_time", "recent"]


class Input(BaseModel):
    """A misspelt field is refused, not ignored. Lists are `fail_fast`, or a bad batch would cost an error an entry."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def example(**value: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


class ItemKey(Input):
    domain: Name
    item_id: Id


class Event(ItemKey):
    user_id: Id
    type: Name | None = Field(None, description="Such as `purchase`, `view` or `dislike`. With none, it is a like.")
    rating: Rating | None = None
    timestamp: Time | None = Field(None, description="ISO 8601, or seconds or milliseconds since 1970.")
    event_id: Id | None = Field(None, description="With an id, an event can be sent again safely.")
    order_id: Id | None = Field(None, description="The same for all the lines of one order.")
    quantity: Amount | None = Field(None, description="How many were bought or, for a `return`, sent back.")
    price: Amount | None = Field(None, description="Of one unit.")


class EventBatch(Input):
    model_config = example(events=[{"user_id": "u1", "domain": "books", "item_id": "b7", "type": "purchase"}])
    events: list[Event] = Field(max_length=limits.BATCH, fail_fast=True)


class EventsAccepted(BaseModel):
    accepted: int
    duplicates: int
    erased: int = Field(0, description="Events left out because they are from before their user was erased.")
    unknown_types: list[str] = Field([], description="Types that were stored but have no weight.")


class StoredEvent(BaseModel):
    user_id: str
    domain: str
    item_id: str
    type: str | None
    rating: float | None
    timestamp: datetime | None
    event_id: str | None
    order_id: str | None
    quantity: float | None
    price: float | None
    received_at: datetime


class EventPage(BaseModel):
    events: list[StoredEvent]
    next_cursor: str | None


class EventSelection(Input):
    """The events that match every given field. One of `domain`, `user_id` and `event_id` is needed."""

    domain: Name | None = None
    user_id: Id | None = None
    item_id: Id | None = None
    event_id: Id | None = None
    type: Name | None = None
    rating: Rating | None = None
    since: Time | None = Field(None, alias="from", description="From this time on.")
    until: Time | None = Field(None, alias="to", description="Before this time.")

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.domain or self.user_id or self.event_id):
            raise ValueError("name at least a domain, a user_id or an event_id")
        return self


class Item(ItemKey):
    """Fields that are left out keep their value."""

    title: Title | None = None
    categories: Categories | None = None
    available: bool = True
    description: Description | None = None


class ItemBatch(Input):
    model_config = example(items=[{"domain": "books", "item_id": "b7", "title": "Salt", "categories": ["cookery"]}])
    items: list[Item] = Field(max_length=limits.BATCH, fail_fast=True)


class ItemsAccepted(BaseModel):
    accepted: int


class ItemPage(BaseModel):
    items: list[Item]
    next_cursor: str | None


class Merge(Input):
    model_config = example(guest_id="session-41", user_id="u1")
    guest_id: Id
    user_id: Id


class Merged(BaseModel):
    moved: int


class Scale(Input):
    min: Rating
    max: Rating


class Domain(Input):
    model_config = example(domain="books", scale={"min": 1, "max": 5})
    domain: Name
    scale: Scale | None


class Domains(BaseModel):
    domains: list[Domain]


class HistoryItem(ItemKey):
    type: Name | None = None
    rating: Rating | None = None


class Timed(Input):
    at: Time | None = Field(None, description="The moment to recommend for, now by default.")


class UserRequest(Input):
    user_id: Id | None = None
    history: list[HistoryItem] = Field(
        [],
        max_length=limits.INLINE_HISTORY,
        fail_fast=True,
        description="Counts as the user's latest events, and is not stored.",
    )


class ListOptions(Timed):
    k: int = Field(10, ge=1, le=limits.K)
    exclude: list[Id] = Field(
        [], max_length=limits.EXCLUDED, fail_fast=True, description="For the next page: the ids shown so far."
    )
    categories: Categories = Field([], description="Only items in at least one of these.")
    exclude_categories: Categories = Field([], description="No item in any of these.")
    diversity: float = Field(0, ge=0, le=1, description="How much to trade score for variety.")


class RecommendationOptions(ListOptions):
    domain: Name
    include_seen: bool = False
    only_repeats: bool = Field(False, description="Only items that the user has had: the buy-again row.")
    explain: bool = Field(False, description="Give each item the history items that added most to its score.")
    new_items: int = Field(0, ge=0, le=limits.K, description="Places reserved for items that the model has not seen.")
    popularity: Period | None = Field(
        None,
        description="What `popular` means, for a user with no usable history. By default, what is likely to sell now.",
    )


class RecommendationRequest(RecommendationOptions, UserRequest):
    model_config = example(domain="films", history=[{"domain": "books", "item_id": "b7"}], k=5, explain=True)


class SimilarRequest(ListOptions, ItemKey):
    target_domain: Name | None = Field(None, description="By default, the item's own domain.")


class BasketRequest(ListOptions):
    model_config = example(domain="books", items=[{"domain": "books", "item_id": "b7"}])
    domain: Name
    items: list[ItemKey] = Field(
        max_length=limits.CART, fail_fast=True, description="The cart, in the order of adding."
    )
    user_id: Id | None = Field(None, description="What this user has rejected stays out.")


class RerankRequest(Timed, UserRequest):
    model_config = example(domain="films", user_id="u1", item_ids=["f3", "f9", "f27"])
    domain: Name
    item_ids: list[Id] = Field(max_length=limits.CANDIDATES, fail_fast=True)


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
    because: list[Reason] | None = Field(None, exclude_if=lambda reasons: reasons is None)


class Ranking(BaseModel):
    model_version: str | None
    strategy: Strategy
    items: list[RankedItem]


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


class Job(BaseModel):
    job_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    phase: str | None
    scheduled: bool
    attempts: int
    created_at: datetime
    finished_at: datetime | None
    model_version: str | None
    error: str | None


class FieldError(BaseModel):
    field: str
    cause: str


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []
