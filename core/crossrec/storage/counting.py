"""Keeps the counts behind the stats up to date, so that reading them never scans the log.

Writers of events do no counting, since they would all wait for the same rows. New events are counted a moment later,
in order of arrival. Whoever deletes or changes an event corrects the counts in the same transaction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, literal, select, tuple_, update

from crossrec import clock
from crossrec.data.event_types import PURCHASES
from crossrec.storage.bulk import among, insert_rows
from crossrec.storage.changes import read_changes, settled_seq
from crossrec.storage.database import Database, Lock, is_postgres, lock, upsert
from crossrec.storage.tables import STATED_TIME, events, installation, item_counts, tallies, user_counts

Tallies = Counter[tuple[str, str, str]]  # by domain, name and key

COUNTED_SEQ = select(installation.c.counted_seq).scalar_subquery()
# Events in one transaction. A larger one updates each item less often, but on SQLite, other writers wait for it.
_SLICE, _SQLITE_SLICE = 500_000, 50_000
_USERS_AT_ONCE = 20_000
_BRIEF_WAIT_MILLISECONDS = 50


def count_events(database: Database, most: int | None = None) -> bool:
    """Counts the events that have arrived, or at most so many of them. Returns whether that was all."""
    return _count_up_to(database, database.commit(settled_seq), most)


def count_events_in_passing(database: Database, most: int) -> None:
    """The same for a service. It raises BusyError sooner than keep a writer of events waiting behind it."""
    with database.read() as connection:
        if read_changes(connection).last_seq <= connection.execute(select(COUNTED_SEQ)).scalar_one():
            return
    with database.write() as connection:
        if is_postgres(connection):
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {_BRIEF_WAIT_MILLISECONDS}")
        lock(connection, Lock.COUNTS)
        last_seq = settled_seq(connection)
    _count_up_to(database, last_seq, most)


def forget_counts(connection: Connection) -> None:
    """Every event then waits to be counted."""
    lock(connection, Lock.COUNTS)
    for table in (tallies, user_counts, item_counts):
        connection.execute(delete(table))
    connection.execute(update(installation).values(counted_seq=0))


def lock_for_removal(connection: Connection) -> None:
    """For a transaction that deletes or moves events, before any other lock."""
    lock(connection, Lock.COUNTS)
    lock(connection, Lock.EVENTS)


def remove_events(connection: Connection, chosen: ColumnElement[bool], *columns: str) -> Sequence[Any]:
    """Deletes events, and returns some columns of each."""
    lock_for_removal(connection)
    _count(connection, chosen & (events.c.seq <= COUNTED_SEQ), -1)
    return connection.execute(delete(events).where(chosen).returning(*events.c[columns or ("seq",)])).all()


@contextmanager
def changing_events(connection: Connection, seqs: Sequence[int]) -> Iterator[None]:
    """For a block that updates these events."""
    lock(connection, Lock.COUNTS)
    counted = among(connection, events.c.seq, seqs) & (events.c.seq <= COUNTED_SEQ)
    _count(connection, counted, -1)
    yield
    _count(connection, counted, 1)


def _count_up_to(database: Database, last_seq: int, most: int | None) -> bool:
    def count_slice(connection: Connection, size: int) -> bool:
        lock(connection, Lock.COUNTS)
        after = connection.execute(select(COUNTED_SEQ)).scalar_one()
        # Deleted and duplicate events leave gaps in the numbers.
        first = connection.scalar(select(func.min(events.c.seq)).where(events.c.seq > after)) or last_seq
        if (end := min(first + size - 1, last_seq)) > after:
            _count(connection, events.c.seq.between(after + 1, end), 1)
            connection.execute(update(installation).values(counted_seq=end))
        return end < last_seq

    size, left = _SLICE if database.is_postgres else _SQLITE_SLICE, last_seq if most is None else most
    while left > 0 and database.commit(count_slice, min(size, left)):
        left -= size
    return left > 0 or not last_seq


def _count(connection: Connection, chosen: ColumnElement[bool], sign: int) -> None:
    """Adds some events to the counts, or with a sign of -1, takes them off."""
    if is_postgres(connection):
        connection.exec_driver_sql("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")
    if not (changes := _tally_events(connection, chosen, sign)):
        return
    changes.update(_count_items(connection, chosen, sign))
    changes.update(_count_users(connection, chosen, sign))
    rows = [(*key, float(amount)) for key, amount in changes.items() if amount]
    on_conflict = "(domain, name, key) DO UPDATE SET amount = tallies.amount + excluded.amount"
    insert_rows(connection, tallies, tallies.c.keys(), rows, on_conflict)
    if sign < 0:
        connection.execute(delete(tallies).where(func.abs(tallies.c.amount) < 1e-6))


def _tally_events(connection: Connection, chosen: ColumnElement[bool], sign: int) -> Tallies:
    """An event whose time is a placeholder or still to come counts on the day of its arrival."""
    one_day, time, arrival = literal(clock.DAY, literal_execute=True), STATED_TIME, events.c.received_at
    keys = select(
        *events.c["rating", "domain", "type"],
        func.round(events.c.rating * literal(10, literal_execute=True)).label("tenths"),
        case((time < one_day, "placeholder"), (time > arrival + one_day, "future"), else_="usable").label("time"),
        (case((time.between(one_day, arrival + one_day), time), else_=arrival) // one_day).label("day"),
    )
    rating, *kinds = keys.where(chosen).subquery().c
    found = Tallies()
    groups: Any = connection.execute(select(*kinds, func.count(), func.sum(rating)).group_by(*kinds))
    for domain, kind, tenths, time_is, day, count, total in groups:
        own = {"times": time_is, "days": day, "types": kind}
        own |= {"unrated_types": kind} if tenths is None else {"ratings": int(tenths) / 10}
        found.update({(domain, name, str(key)): sign * count for name, key in own.items() if key is not None})
        found[domain, "rating_sum", ""] += sign * (total or 0)
    return found


def _count_items(connection: Connection, chosen: ColumnElement[bool], sign: int) -> Tallies:
    """Returns how the number of each domain's items changes."""
    key, known = events.c["domain", "item_id"], item_counts.c
    counts = (
        select(*key, func.count() * literal(sign, literal_execute=True)).where(chosen).group_by(*key).order_by(*key)
    )
    if sign > 0:
        added = counts.subquery()
        is_known = exists().where(known.domain == added.c.domain, known.item_id == added.c.item_id)
        changed = connection.scalars(select(added.c.domain).where(~is_known)).all()
    adding = upsert(connection, item_counts).from_select(known.keys(), counts)
    connection.execute(
        adding.on_conflict_do_update(
            index_elements=["domain", "item_id"], set_={"events": known.events + adding.excluded.events}
        )
    )
    if sign < 0:
        unused = tuple_(known.domain, known.item_id).in_(select(*key).where(chosen)) & (known.events == 0)
        changed = connection.scalars(delete(item_counts).where(unused).returning(known.domain)).all()
    return Tallies({(domain, "items", ""): sign * count for domain, count in Counter(changed).items()})


def _count_users(connection: Connection, chosen: ColumnElement[bool], sign: int) -> Tallies:
    """Returns how the users of each pair of domains change. A domain with itself stands for its own users."""
    key, purchases = events.c["user_id", "domain"], events.c.order_id.is_not(None) | events.c.type.in_(PURCHASES)
    counts = select(*key, func.count(), func.sum(case((purchases, 0), else_=1))).where(chosen).group_by(*key)
    by_user, domain_sets = defaultdict(list), Counter[tuple[str, ...]]()
    for user_id, *own in connection.execute(counts).all():
        by_user[user_id].append(own)
    user_ids = sorted(by_user)
    for first in range(0, len(user_ids), _USERS_AT_ONCE):
        some, rows = user_ids[first : first + _USERS_AT_ONCE], []
        stored = connection.execute(select(user_counts).where(among(connection, user_counts.c.user_id, some))).all()
        earlier = {user_id: (from_json(by_domain), unpaid) for user_id, by_domain, unpaid in stored}
        for user_id in some:
            by_domain, unpaid = earlier.get(user_id) or ({}, 0)
            domain_sets[tuple(by_domain)] -= 1
            for domain, count, unpaid_here in by_user[user_id]:
                by_domain[domain], unpaid = by_domain.get(domain, 0) + sign * count, unpaid + sign * unpaid_here
            by_domain = {domain: count for domain, count in sorted(by_domain.items()) if count}
            domain_sets[tuple(by_domain)] += 1
            rows.append((user_id, to_json(by_domain).decode(), unpaid))
        on_conflict = "(user_id) DO UPDATE SET events = excluded.events, unpaid = excluded.unpaid"
        insert_rows(connection, user_counts, user_counts.c.keys(), [row for row in rows if row[1] != "{}"], on_conflict)
        if gone := [row[0] for row in rows if row[1] == "{}"]:
            connection.execute(delete(user_counts).where(among(connection, user_counts.c.user_id, gone)))
    found = Tallies()
    for domains, users in domain_sets.items():
        found.update({(one, "users", other): users for one, other in product(domains, repeat=2)})
    return found
