"""The requests and answers that the service and the client share."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from crossrec import limits
from crossrec.data.attributes import AttributeType
from crossrec.fields import (
    Amount,
    Attributes,
    Categories,
    Description,
    FieldName,
    FilterText,
    Id,
    Name,
    Rating,
    Time,
    Title,
)

Strategy = Literal["personalized", "cross_domain", "similar", "bought_together", "popular", "external"]
Basis = Literal["personalized", "cross_domain", "item_average", "domain_average"]
Period = Literal["all_time", "recent"]


class Input(BaseModel):
    """A misspelt field is refused, not ignored. Lists are `fail_fast`, or a bad batch would cost an error an entry."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def example(**value: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


def _is_none(value: object) -> bool:
    return value is None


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
    recommendation_id: Id | None = Field(None, description="Of the list that led to it.")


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
    recommendation_id: str | None = None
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
    attributes: Attributes | None = Field(None, description="They are merged by name, and null removes one.")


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


class KnownDomain(Domain):
    attributes: dict[str, AttributeType] = Field({}, description="The type of each attribute that its items have.")


class Domains(BaseModel):
    domains: list[KnownDomain]


class HistoryItem(ItemKey):
    type: Name | None = None
    rating: Rating | None = None


class Boost(Input):
    filter: FilterText
    factor: float = Field(
        ge=1 / limits.BOOST_FACTOR, le=limits.BOOST_FACTOR, description="Multiplies the odds of the matching items."
    )


class Pin(Input):
    item_id: Id
    position: int = Field(ge=1, le=limits.CANDIDATES, description="From 1.")
    domain: Name | None = Field(
        None, description="For a row from several domains; by default the first that has the id."
    )


class Rules(Input):
    """The controls of every list that a query string can hold."""

    filter: FilterText | None = Field(None, description="Such as `price < 20 AND 'de' IN regions`.")
    exclude: list[Id] = Field(
        [], max_length=limits.EXCLUDED, fail_fast=True, description="For the next page: the ids shown so far."
    )
    categories: Categories = Field([], description="Only items in at least one of these.")
    exclude_categories: Categories = Field([], description="No item in any of these.")
    in_catalog: bool = Field(False, description="Only items that the catalog has, and no id known from events alone.")
    attributes: list[FieldName] = Field(
        [], max_length=limits.ATTRIBUTES, fail_fast=True, description="Those to return with each item."
    )


class Merchandising(Input):
    """The controls of every list that need a body, or a placement."""

    boosts: list[Boost] = Field([], max_length=limits.BOOSTS, fail_fast=True)
    pins: list[Pin] = Field([], max_length=limits.PINS, fail_fast=True)
    max_per: dict[FieldName, Annotated[int, Field(ge=1, le=limits.CANDIDATES)]] = Field(
        {}, max_length=limits.CAPS, description="At most so many items with the same value of each attribute."
    )

    @field_validator("pins")
    @classmethod
    def _are_distinct(cls, pins: list[Pin]) -> list[Pin]:
        if min(len({pin.position for pin in pins}), len({(pin.domain, pin.item_id) for pin in pins})) < len(pins):
            raise ValueError("two pins have the same position or the same item")
        return pins


class ListOptions(Rules):
    k: int = Field(10, ge=1, le=limits.K)
    diversity: float = Field(0, ge=0, le=1, description="How much to trade score for variety.")


class RecommendationOptions(ListOptions):
    domain: Name | None = None
    domains: list[Name] = Field(
        [], max_length=limits.DOMAINS, fail_fast=True, description="In place of `domain`: one row from all of these."
    )
    include_seen: bool = False
    only_repeats: bool = Field(False, description="Only items that the user has had: the buy-again row.")
    explain: bool = Field(False, description="Give each item the likes and the rules that put it where it is.")
    new_items: int = Field(0, ge=0, le=limits.K, description="Places reserved for items that the model has not seen.")
    popularity: Period | None = Field(
        None,
        description="What `popular` means, for a user with no usable history. By default, what is likely to sell now.",
    )

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.domain and self.domains:
            raise ValueError("give either domain or domains")
        return self


class PlacementControls(Merchandising, RecommendationOptions):
    """A route ignores those that it does not have."""

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]  # keeps the schema
        return {name: value for name, value in serialize(self).items() if name in self.model_fields_set}


class Placement(Input):
    model_config = example(name="home", controls={"domain": "books", "k": 8, "in_catalog": True})
    name: Name
    controls: PlacementControls


class Placements(BaseModel):
    placements: list[Placement]


class ListRequest(Rules):
    at: Time | None = Field(None, description="The moment to recommend for, now by default.")
    placement: Name | None = Field(
        None, description="Saved controls. The request's filter is added to theirs, and its others override them."
    )


class UserRequest(Input):
    user_id: Id | None = None
    history: list[HistoryItem] = Field(
        [],
        max_length=limits.INLINE_HISTORY,
        fail_fast=True,
        description="Counts as the user's latest events, and is not stored.",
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
