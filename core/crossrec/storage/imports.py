"""The record of each import, which lets it be undone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, select, update

from crossrec import clock
from crossrec.errors import ConflictError, NotFoundError
from crossrec.scales import RatingScale
from crossrec.storage.changes import count_removal, next_catalog_revision, read_changes
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.domains import Scales, ensure_domains, read_domains, set_scale
from crossrec.storage.items import FIELDS
from crossrec.storage.tables import domains, events, imports, items, replaced_items, statistics

_UNDO_SLICE = 50_000  # of the log, in one transaction


def begin_import(connection: Connection, kind: str, source: str, scales: Scales) -> int:
    """Adds the import's domains, with these scales where they are not None, and notes what that changed."""
    lock(connection, Lock.EVENTS)
    before = read_domains(connection)
    ensure_domains(connection, scales, {name: scale for name, scale in scales.items() if scale})
    changes = {}
    for name, scale in scales.items():
        if scale and before.get(name) not in (None, scale):
            set_scale(connection, name, scale)
        if name not in before or (scale and scale != before[name]):
            old = before.get(name)
            changes[name] = {
                "created": name not in before,
                "old": old and astuple(old),
                "new": scale and astuple(scale),
            }
    row = {"kind": kind, "source": source, "started_at": clock.now(), "status": "unfinished", "domain_changes": changes}
    return int(connection.execute(insert(imports).values(row).returning(imports.c.id)).scalar_one())


def finish_import(connection: Connection, import_id: int) -> None:
    connection.execute(update(imports).where(imports.c.id == import_id).values(status="done"))


def read_imports(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(
        select(*imports.c["id", "kind", "status", "started_at", "source"]).order_by(imports.c.id)
    ).all()


def undo_import(database: Database, import_id: int) -> int:
    """Returns how many rows were removed or restored. If it is cut short, it can be run again."""
    with database.read() as connection:
        record = connection.execute(select(imports).where(imports.c.id == import_id)).first()
        last_seq = read_changes(connection).last_seq
    if record is None:
        raise NotFoundError(f"there is no import {import_id}; `crossrec import list` shows them")
    if record.status == "undone":
        raise ConflictError(f"import {import_id} was undone already")
    count = 0
    for after in range(0, last_seq if record.kind == "events" else 0, _UNDO_SLICE):
        stored = delete(events).where(
            events.c.import_id == import_id, events.c.seq.between(after + 1, after + _UNDO_SLICE)
        )
        with database.write() as connection:
            count += connection.execute(stored).rowcount
    with database.write() as connection:
        lock(connection, Lock.EVENTS)
        next_catalog_revision(connection, reset=True)  # API processes then forget the items that have gone
        if record.kind == "items":
            count = _restore_items(connection, import_id)
        _restore_domains(connection, record.domain_changes)
        connection.execute(update(imports).where(imports.c.id == import_id).values(status="undone"))
        connection.execute(delete(statistics))
        count_removal(connection)
    return count


def _restore_items(connection: Connection, import_id: int) -> int:
    """An item that was changed again after the import is left as it is."""
    old = replaced_items.c
    untouched = (old.import_id == import_id) & (old.domain == items.c.domain) & (old.item_id == items.c.item_id)
    untouched &= old.import_revision == items.c.revision
    count = connection.execute(delete(items).where(exists().where(untouched, old.available.is_(None)))).rowcount
    # The old revision comes back too, so that an earlier import can be undone next.
    previous = {name: old[name] for name in (*FIELDS, "revision")}
    count += connection.execute(update(items).where(untouched).values(previous)).rowcount
    connection.execute(delete(replaced_items).where(old.import_id == import_id))
    return count


def _restore_domains(connection: Connection, changes: dict[str, Any]) -> None:
    current = read_domains(connection)
    for name, change in changes.items():
        in_use = exists().where(events.c.domain == name) | exists().where(items.c.domain == name)
        if change["created"] and connection.execute(delete(domains).where(domains.c.name == name, ~in_use)).rowcount:
            continue
        if change["new"] and current.get(name) == RatingScale(*change["new"]):
            with suppress(ConflictError):  # ratings that came later need the scale
                set_scale(connection, name, RatingScale(*change["old"]) if change["old"] else None)
