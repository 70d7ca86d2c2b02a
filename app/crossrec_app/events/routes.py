from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from crossrec import limits
from crossrec.fields import Id
from crossrec.schemas import EventBatch, EventPage, EventsAccepted, EventSelection, Input
from crossrec.storage import deletions
from crossrec_app.events.log import read_page, store_events
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("events")


class EventQuery(Input):
    user_id: Id
    cursor: int = Field(0, ge=0, lt=2**62, description="The `next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=limits.PAGE)


@router.post("/events")
async def add_events(request: Request, batch: EventBatch) -> EventsAccepted:
    """Stores all of the events or none, and answers once they are committed."""
    return await backend(request).write(store_events, batch)


@router.get("/events")
async def list_events(request: Request, query: Annotated[EventQuery, Query()]) -> EventPage:
    """A user's events in order of arrival."""
    return await backend(request).read_user(read_page, query.user_id, query.cursor, query.limit)


@router.delete("/admin/events", status_code=204)
async def delete_events(request: Request, selection: Annotated[EventSelection, Query()]) -> None:
    """Deletes the events that match every given parameter. One of `domain`, `user_id` and `event_id` is needed."""
    await backend(request).change(deletions.delete_events, selection)
