"""The record of each import, which lets it be undone."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, select, update

from crossrec import clock
from crossrec.data.scales import RatingScale
from crossrec.errors import ConflictError, NotFoundError
from crossrec.storage.attributes import derive_types_again
from crossrec.storage.bulk import among
from crossrec.storage.claims import drop_claims, pass_to_claimants
from crossrec.storage.counting import lock_for_removal, remove_events
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.deletions import note_deletion, remove_in_slices
from crossrec.storage.domains import Scales, ensure_domains, infer_scale_again, read_domains, set_scale
from crossrec.storage.items import STORED_FIELDS
from crossrec.storage.results.pending import note_changed_sales
from crossrec.storage.tables import domains, events, imports, items, replaced_items


def begin_import(connection: Connection, kind: str, source: str, scales: Scales, *, inferred: bool = False) -> int:
    """Adds the import's domains, with these scales where they are not None, and notes what that changed."""
    lock(connection, Lock.EVENTS)
    before = read_domains(connection)
    ensure_domains(connection, scales, {name: scale for name, scale in scales.items() if scale}, inferred=inferred)
    for name, scale in scales.items():
        if scale and before.get(name) and not inferred:
            set_scale(connection, name, scale)
    changes = {
        name: {
            "created": name not in before,
            "old": (old := before.get(name)) and astuple(old),
            "new": new and astuple(new),
        }
        for name, new in read_domains(connection).items()
        if name in scales and (name not in before or new != before[name])
    }
    row = {"kind": kind, "source": source, "started_at": clock.now(), "status": "unfinished", "domain_changes": changes}
    return int(connection.execute(insert(imports).values(row).returning(imports.c.id)).scalar_one())


def require_running(connection: Connection, import_id: int) -> None:
    """Each of an import's transactions begins with this, so that none is committed once an undo has begun."""
    lock(connection, Lock.EVENTS, shared=True)
    if connection.scalar(select(imports.c.status).where(imports.c.id == import_id)) in ("undoing", "undone"):
        raise ConflictError(f"import {import_id} was undone while it ran")


def finish_import(connection: Connection, import_id: int) -> None:
    require_running(connection, import_id)
    _set_status(connection, import_id, "done")


def read_imports(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(
        select(*imports.c["id", "kind", "status", "started_at", "source"]).order_by(imports.c.id)
    ).all()


def undo_import(database: Database, import_id: int) -> int:
    """Stops the import if it is running, and returns how many rows were removed or restored.

    If the undo is cut short, it can be run again.
    """
    record = database.commit(_begin_undo, import_id)
    its_events, remove = events.c.import_id == import_id, partial(_remove_events, import_id)
    removed = remove_in_slices(database, its_events, remove) if record.kind == "events" else 0
    return removed + database.commit(_finish_undo, record)


def _begin_undo(connection: Connection, import_id: int) -> Row[*tuple[Any, ...]]:
    lock(connection, Lock.EVENTS)
    record = connection.execute(select(imports).where(imports.c.id == import_id)).first()
    if record is None:
        raise NotFoundError(f"there is no import {import_id}; `crossrec import list` shows them")
    if record.status == "undone":
        raise ConflictError(f"import {import_id} was undone already")
    _set_status(connection, import_id, "undoing")
    return record


def _remove_events(import_id: int, connection: Connection, seqs: Sequence[int]) -> int:
    lock_for_removal(connection)
    pass_to_claimants(connection, import_id, seqs)
    unclaimed = among(connection, events.c.seq, seqs) & (events.c.import_id == import_id)
    removed = remove_events(connection, unclaimed, "user_id")
    note_changed_sales(connection, (user_id for (user_id,) in removed))
    return len(removed)


def _finish_undo(connection: Connection, record: Row[*tuple[Any, ...]]) -> int:
    note_deletion(connection)
    touched = connection.scalars(
        select(replaced_items.c.domain).where(replaced_items.c.import_id == record.id).distinct()
    ).all()
    restored = _restore_items(connection, record.id)
    for domain in touched:
        derive_types_again(connection, domain)
    _restore_domains(connection, record.domain_changes)
    drop_claims(connection, record.id)
    _set_status(connection, record.id, "undone")
    return restored


def _set_status(connection: Connection, import_id: int, status: str) -> None:
    connection.execute(update(imports).where(imports.c.id == import_id).values(status=status))


def _restore_items(connection: Connection, import_id: int) -> int:
    """An item that was changed again after the import is left as it is."""
    old = replaced_items.c
    untouched = (old.import_id == import_id) & (old.domain == items.c.domain) & (old.item_id == items.c.item_id)
    untouched &= old.import_revision == items.c.revision
    count = connection.execute(delete(items).where(exists().where(untouched, old.available.is_(None)))).rowcount
    # The old revision comes back too, so that an earlier import can be undone next.
    previous = {name: old[name] for name in (*STORED_FIELDS, "revision")}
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
            infer_scale_again(connection, name)
            if change["old"] and read_domains(connection)[name] == RatingScale(*change["old"]):
                continue
            try:
                set_scale(connection, name, RatingScale(*change["old"]) if change["old"] else None)
            except ConflictError:  # ratings that came later need a scale
                infer_scale_again(connection, name)
