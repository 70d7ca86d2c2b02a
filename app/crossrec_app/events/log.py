"""Turns a request's events into rows of the log, and rows into pages."""

import uuid
from typing import Any

from crossrec import clock
from crossrec.schemas import EventBatch, EventPage, EventsAccepted, StoredEvent
from crossrec.storage import events
from crossrec.storage.rows import CONTENT, DOMAIN, EVENT_ID, OCCURRED_AT, RATING, TYPE
from crossrec_app.service import Service


def store_events(service: Service, batch: EventBatch) -> EventsAccepted:
    now, to_microseconds = clock.now(), clock.from_datetime
    rows: list[tuple[Any, ...]] = [
        (
            e.user_id,
            e.domain,
            e.item_id,
            e.type,
            e.rating,
            e.timestamp and to_microseconds(e.timestamp),
            e.event_id,
            now,
            None,
        )
        for e in batch.events
    ]
    _give_ids(rows)
    stored = service.database.commit(events.add_events, rows)
    service.note_write()
    rated = {(row[DOMAIN], row[RATING] is not None) for row in rows}
    if any(domain not in service.scales or (has_rating and not service.scales[domain]) for domain, has_rating in rated):
        service.follow_data()
    unknown = {row[TYPE] for row in rows} - {None, *service.settings.event_types}
    return EventsAccepted(**stored._asdict(), unknown_types=sorted(unknown))


def _give_ids(rows: list[tuple[Any, ...]]) -> None:
    """An event with neither id nor time is new, unless it repeats one in its batch. An id keeps it distinct."""
    prefix = uuid.uuid4().hex
    last_place = {row[CONTENT]: n for n, row in enumerate(rows) if row[EVENT_ID] is None and row[OCCURRED_AT] is None}
    for n, row in enumerate(rows if last_place else ()):
        if row[EVENT_ID] is None and row[OCCURRED_AT] is None:
            rows[n] = (*row[CONTENT], f"{prefix}-{last_place[row[CONTENT]]}", *row[EVENT_ID + 1 :])


def read_page(service: Service, user_id: str, cursor: int, limit: int) -> EventPage:
    with service.database.read() as connection:
        rows = events.read_events(connection, user_id, cursor, limit + 1)
    page = [
        StoredEvent(
            **{name: getattr(row, name) for name in ("user_id", "domain", "item_id", "type", "rating", "event_id")},
            timestamp=None if row.occurred_at is None else clock.to_datetime(row.occurred_at),
            received_at=clock.to_datetime(row.received_at),
        )
        for row in rows[:limit]
    ]
    return EventPage(events=page, next_cursor=str(rows[limit - 1].seq) if len(rows) > limit else None)
