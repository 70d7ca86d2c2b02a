"""Turns a request's events into rows of the log, and rows into pages."""

import uuid

from crossrec import clock
from crossrec.schemas import EventBatch, EventPage, EventsAccepted, StoredEvent
from crossrec.storage import events
from crossrec.storage.domains import Scales
from crossrec.storage.rows import EventRow
from crossrec_app.service import Service

_AS_STORED = [name for name in StoredEvent.model_fields if name not in ("timestamp", "received_at")]


def store_events(service: Service, batch: EventBatch) -> EventsAccepted:
    now, to_microseconds = clock.now(), clock.from_datetime
    rows = [
        EventRow(
            *(e.user_id, e.domain, e.item_id, e.type, e.rating, to_microseconds(e.timestamp) if e.timestamp else None),
            *(e.order_id, e.quantity, e.price, e.event_id, now),
            recommendation_id=e.recommendation_id,
        )
        for e in batch.events
    ]
    stored = service.database.commit(events.add_events, _with_ids(rows))
    service.note_write()
    if not all(_is_familiar(service.live.scales, *each) for each in {(row.domain, row.rating) for row in rows}):
        service.follow_catalog()
    unknown = {row.type for row in rows if row.type and row.rating is None} - service.settings.event_types.keys()
    return EventsAccepted(**stored._asdict(), unknown_types=sorted(unknown))


def _is_familiar(scales: Scales, domain: str, rating: float | None) -> bool:
    """False if the event has just brought about its domain or its scale."""
    return domain in scales and (rating is None or rating in (scales[domain] or ()))


def _with_ids(rows: list[EventRow]) -> list[EventRow]:
    """An event with neither id nor time is new, unless it repeats one in its batch. An id keeps it distinct."""
    prefix = uuid.uuid4().hex
    keys = {
        n: (row.content, row.recommendation_id)
        for n, row in enumerate(rows)
        if row.event_id is None and row.occurred_at is None
    }
    last_place = {key: n for n, key in keys.items()}
    return [
        row._replace(event_id=f"{prefix}-{last_place[keys[n]]}") if n in keys else row for n, row in enumerate(rows)
    ]


def read_page(service: Service, user_id: str, cursor: int, limit: int) -> EventPage:
    with service.database.read() as connection:
        rows = events.read_events(connection, user_id, cursor, limit + 1)
    page = [
        StoredEvent(
            **{name: getattr(row, name) for name in _AS_STORED},
            timestamp=None if row.occurred_at is None else clock.to_datetime(row.occurred_at),
            received_at=clock.to_datetime(row.received_at),
        )
        for row in rows[:limit]
    ]
    return EventPage(events=page, next_cursor=str(rows[limit - 1].seq) if len(rows) > limit else None)
