"""Adds order details to events that were stored without them, so that a file read anew with them doubles nothing."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, literal_column, select, update

from crossrec.storage.bulk import given_rows, run_on_rows
from crossrec.storage.changes import count_removal
from crossrec.storage.counting import changing_events
from crossrec.storage.rows import CONTENT, ORDER_DETAILS, EventRow
from crossrec.storage.tables import events, same_content

_NO_DETAILS = (None,) * len(ORDER_DETAILS)
_IDENTITY = (*CONTENT, "event_id")


def has_details(row: EventRow) -> bool:
    return row.order_id is not None or row.quantity is not None or row.price is not None or row.type_in_file is not None


def complete_events(connection: Connection, rows: Sequence[EventRow]) -> None:
    """A stored event that is one of these rows without its details takes them on. The row is then a duplicate."""
    bare = find_stored(connection, [_without_details(row) for row in rows])
    matched = [(seq, row) for seq, row in zip(bare, rows, strict=True) if seq is not None]
    whole = find_stored(connection, [row[: len(_IDENTITY)] for _, row in matched])
    changes = {seq: row for (seq, row), twin in zip(matched, whole, strict=True) if twin is None}
    if changes:
        given = given_rows(events, names := ("seq", "type", *ORDER_DETAILS))
        change = update(events).where(events.c.seq == given.c.seq).values({name: given.c[name] for name in names[1:]})
        values = [(seq, row.type, row.order_id, row.quantity, row.price) for seq, row in changes.items()]
        with changing_events(connection, list(changes)):
            run_on_rows(connection, change.returning(literal_column("1")), events, names, values)
        count_removal(connection)


def add_list_ids(connection: Connection, rows: Sequence[EventRow]) -> None:
    """A stored event that names no list takes on that of its duplicate."""
    seqs = find_stored(connection, [row[: len(_IDENTITY)] for row in rows], events.c.recommendation_id.is_(None))
    given = given_rows(events, names := ("seq", "recommendation_id"))
    change = update(events).where(events.c.seq == given.c.seq).values(recommendation_id=given.c.recommendation_id)
    values = {seq: row.recommendation_id for seq, row in zip(seqs, rows, strict=True) if seq is not None}
    run_on_rows(connection, change.returning(literal_column("1")), events, names, list(values.items()))


def find_stored(
    connection: Connection, rows: Sequence[tuple[Any, ...]], *only: ColumnElement[bool]
) -> list[int | None]:
    """For each row of content and event id, the seq of the stored event that is the same and meets the conditions."""
    given = given_rows(events, names := ("seq", *_IDENTITY))
    one_id, other_id = (func.coalesce(each.c.event_id, literal_column("''")) for each in (events, given))
    twin = select(events.c.seq).where(*same_content(events.c, given.c), one_id == other_id, *only)
    # A subquery for each row uses the index, where a join might read the whole log.
    twins = select(given.c.seq, twin.correlate(given).scalar_subquery())
    found = dict(run_on_rows(connection, twins, events, names, [(place, *row) for place, row in enumerate(rows)]))
    return [found[place] for place in range(len(rows))]


def _without_details(row: EventRow) -> tuple[Any, ...]:
    kind = row.type if row.type_in_file is None else row.type_in_file or None
    return row.user_id, row.domain, row.item_id, kind, row.rating, row.occurred_at, *_NO_DETAILS, row.event_id
