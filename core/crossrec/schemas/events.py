"""Events and users."""

from datetime import datetime
from typing import Self

from pydantic import (
    BaseModel,
    Field,
    model_validator,
)

from crossrec import limits
from crossrec.fields import (
    Amount,
    Id,
    Name,
    Rating,
    Time,
)
from crossrec.schemas.base import Input, ItemKey, example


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


class Merge(Input):
    model_config = example(guest_id="session-41", user_id="u1")
    guest_id: Id
    user_id: Id


class Merged(BaseModel):
    moved: int
