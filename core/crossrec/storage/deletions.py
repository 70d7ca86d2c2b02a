"""Deletes events and domains, a slice at a time so that other writers get their turn. Each can be run again."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, and_, delete, literal, select

from crossrec import clock
from crossrec.errors import UnknownDomainError
from crossrec.schemas import EventSelection
from crossrec.storage.bulk import among
from crossrec.storage.changes import count_removal, count_rule_change, next_catalog_revision, settled_seq
from crossrec.storage.counting import count_events, forget_counts, remove_events
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.domains import infer_scale_again, read_domains
from crossrec.storage.results.pending import note_changed_sales
from crossrec.storage.tables import EVENT_TIME, attribute_types, domains, events, item_counts, items, replaced_items
from crossrec.storage.users import account_of

_SLICE = 50_000  # of the log, in one transaction
_MANY = 0.05  # of the log. Once that much has gone, counting the rest anew is quicker than counting off what goes


def delete_events(database: Database, selection: EventSelection) -> int:
    """Returns how many there were. A scale that was inferred from deleted ratings is inferred again."""
    if selection.domain:
        _require_domain(database, selection.domain)
    return delete_where(database, _condition(selection), indexed=bool(selection.user_id or selection.event_id))


def delete_where(database: Database, chosen: ColumnElement[bool], *, indexed: bool = False) -> int:
    rated, loses_items = set[str](), False

    def delete_slice(connection: Connection, seqs: Sequence[int]) -> int:
        nonlocal loses_items
        deleted = remove_events(
            connection, among(connection, events.c.seq, seqs), "domain", "item_id", "rating", "user_id"
        )
        rated.update(row.domain for row in deleted if row.rating is not None)
        note_changed_sales(connection, (row.user_id for row in deleted))
        loses_items = loses_items or not _are_still_known(connection, {(row.domain, row.item_id) for row in deleted})
        return len(deleted)

    def finish(connection: Connection) -> None:
        note_deletion(connection, loses_items=loses_items)
        for domain in sorted(rated):
            infer_scale_again(connection, domain)

    count = remove_in_slices(database, chosen, delete_slice, indexed=indexed)
    database.commit(finish)
    return count


def delete_domain(database: Database, domain: str) -> int:
    """Removes a domain with its events, its catalog and its scale. Returns how many events there were."""
    last_seq = database.commit(settled_seq)

    def finish(connection: Connection) -> int:
        latest = remove_events(connection, (events.c.domain == domain) & (events.c.seq > last_seq))
        note_deletion(connection)
        count_rule_change(connection)
        for table in (items, replaced_items, attribute_types):
            connection.execute(delete(table).where(table.c.domain == domain))
        connection.execute(delete(domains).where(domains.c.name == domain))
        return len(latest)

    return delete_events(database, EventSelection(domain=domain)) + database.commit(finish)


def remove_in_slices(
    database: Database,
    chosen: ColumnElement[bool],
    remove: Callable[[Connection, Sequence[int]], int],
    *,
    indexed: bool = False,
) -> int:
    """Commits `remove` for the sorted numbers of the events that meet a condition, and adds up its results."""
    last_seq, count, counts_anew = database.commit(settled_seq), 0, False
    for seqs in _matching_slices(database, chosen, last_seq, indexed):
        if not counts_anew and count > max(_MANY * last_seq, _SLICE):
            database.commit(forget_counts)
            counts_anew = True
        count += database.commit(remove, seqs)
    if counts_anew:
        count_events(database)
    return count


def _matching_slices(
    database: Database, chosen: ColumnElement[bool], last_seq: int, indexed: bool
) -> Iterator[list[int]]:
    """Unless an index finds the events, the log is read in parts."""
    parts = [chosen & events.c.seq.between(after + 1, after + _SLICE) for after in range(0, last_seq, _SLICE)]
    for part in [chosen] if indexed else parts:
        with database.read() as connection:
            seqs = sorted(connection.scalars(select(events.c.seq).where(part)))
        for first in range(0, len(seqs), _SLICE):
            yield seqs[first : first + _SLICE]


def note_deletion(connection: Connection, *, loses_items: bool = True) -> None:
    """Makes every process forget the counts that have gone. For items, it must read the whole catalog again."""
    lock(connection, Lock.EVENTS)
    next_catalog_revision(connection, reset=loses_items)
    count_removal(connection)


def _are_still_known(connection: Connection, keys: set[tuple[str, str]]) -> bool:
    """Whether each of these items is in the catalog or has a counted event."""
    for table in (items, item_counts):
        for domain in {domain for domain, _ in keys}:
            own = among(connection, table.c.item_id, [item_id for each, item_id in keys if each == domain])
            found = connection.scalars(select(table.c.item_id).where(table.c.domain == domain, own))
            keys = keys - {(domain, item_id) for item_id in found}
    return not keys


def _condition(selection: EventSelection) -> ColumnElement[bool]:
    equal = selection.model_dump(include={"event_id", "domain", "item_id", "type", "rating"}, exclude_none=True)
    parts = [events.c[name] == value for name, value in equal.items()]
    if selection.user_id:
        parts.append(events.c.user_id == account_of(literal(selection.user_id)))
    if selection.since:
        parts.append(clock.from_datetime(selection.since) <= EVENT_TIME)
    if selection.until:
        parts.append(clock.from_datetime(selection.until) > EVENT_TIME)
    return and_(*parts)


def _require_domain(database: Database, domain: str) -> None:
    with database.read() as connection:
        if domain not in (known := read_domains(connection)):
            raise UnknownDomainError(domain, known)
