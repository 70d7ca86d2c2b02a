"""Writes and reads the event log. Requests and file imports both store through `add_events`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, Integer, Row, bindparam, func, literal_column, select

from crossrec.errors import ConflictError, InvalidInputError
from crossrec.scales import infer_scale, off_scale
from crossrec.storage import users
from crossrec.storage.bulk import among, insert_new_rows
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.domains import ensure_domains
from crossrec.storage.tables import events

COLUMNS = ("user_id", "domain", "item_id", "type", "rating", "occurred_at", "event_id", "received_at", "import_id")
# A row is a plain tuple in that order: an import handles millions, and a class would cost more than storing them.
USER, DOMAIN, ITEM, TYPE, RATING, OCCURRED_AT, EVENT_ID, RECEIVED_AT, IMPORT_ID = range(len(COLUMNS))
CONTENT = slice(USER, EVENT_ID)

# An event whose time is unknown takes its place in a history by its arrival.
EVENT_TIME = func.coalesce(events.c.occurred_at, events.c.received_at)


class Stored(NamedTuple):
    accepted: int
    duplicates: int
    erased: int


class EventIdConflictError(ConflictError):
    def __init__(self, places: list[int], event_id: str) -> None:
        super().__init__(
            f"the id {event_id!r} belongs to an event with other content", field=f"events.{places[0]}.event_id"
        )
        self.places = places


def add_events(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> Stored:
    """Stores rows under their users' accounts, but for duplicates and the old events of erased users."""
    lock(connection, Lock.EVENTS, shared=True)
    _check_ratings(connection, rows)
    user_ids = {row[USER] for row in rows}
    if accounts := users.find_accounts(connection, user_ids):
        rows = [(accounts[row[USER]], *row[1:]) if row[USER] in accounts else row for row in rows]
    kept = rows
    if erased := users.find_erasures(connection, user_ids | set(accounts.values())):
        kept = [row for row in rows if row[USER] not in erased or _is_later(row, erased[row[USER]])]
    accepted = insert_new_rows(connection, events, COLUMNS, _last_of_each(kept))
    if accepted < len(kept):
        _check_ids(connection, rows)
    return Stored(accepted, len(kept) - accepted, len(rows) - len(kept))


def _last_of_each(rows: Sequence[tuple[Any, ...]]) -> Sequence[tuple[Any, ...]]:
    """Of repeats the last one stays, so that the ratings 5, 1, 5 end on 5."""
    identities = [row[EVENT_ID] or row[CONTENT] for row in rows]
    if len(set(identities)) == len(rows):
        return rows
    last_places = {identity: place for place, identity in enumerate(identities)}
    return [rows[place] for place in sorted(last_places.values())]


def _is_later(row: tuple[Any, ...], erased_at: int) -> bool:
    # With no time to go by, a request brings news, and a file may be the old one again.
    return row[IMPORT_ID] is None if row[OCCURRED_AT] is None else bool(row[OCCURRED_AT] > erased_at)


def _check_ratings(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    distinct = {(row[DOMAIN], row[RATING]) for row in rows}
    ratings = defaultdict(list)
    for domain, rating in distinct:
        if rating is not None:
            ratings[domain].append(rating)
    inferred = {domain: infer_scale(min(given), max(given)) for domain, given in ratings.items()}
    scales = ensure_domains(connection, {domain for domain, _ in distinct}, inferred)
    wrong = {
        (d, rating): scale for d in ratings if (scale := scales[d]) for rating in ratings[d] if rating not in scale
    }
    for place, row in enumerate(rows if wrong else ()):
        if scale := wrong.get((row[DOMAIN], row[RATING])):
            raise InvalidInputError(off_scale(row[RATING], row[DOMAIN], scale), field=f"events.{place}.rating")


def _check_ids(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    if ids := {row[EVENT_ID] for row in rows} - {None}:
        found = select(*events.c[COLUMNS[: EVENT_ID + 1]]).where(among(connection, events.c.event_id, ids))
        stored = {row[EVENT_ID]: row[CONTENT] for row in connection.execute(found)}
        places = [n for n, row in enumerate(rows) if stored.get(row[EVENT_ID], row[CONTENT]) != row[CONTENT]]
        if places:
            raise EventIdConflictError(places, rows[places[0]][EVENT_ID])


_OF_USER = events.c.user_id == users.account_of(bindparam("user_id"))
# The sum keeps the planner off the primary key, which it would walk from end to end for a rare user.
_SEQ = events.c.seq + literal_column("0", Integer)
_HISTORY = select(*events.c["domain", "item_id", "type", "rating"], EVENT_TIME, events.c.seq).where(
    _OF_USER, bindparam("after_seq", type_=BigInteger) < _SEQ
)
_SEQ_SUM = select(func.sum(events.c.seq)).where(_OF_USER)


def read_history(database: Database, user_id: str, after_seq: int = 0) -> list[tuple[Any, ...]]:
    """(domain, item_id, type, rating, time, seq) of each of a user's events, in no order."""
    return database.fetch(_HISTORY, user_id=user_id, after_seq=after_seq)


def sum_seqs(database: Database, user_id: str) -> int:
    """A fingerprint of which events a user has."""
    return int(database.fetch(_SEQ_SUM, user_id=user_id)[0][0] or 0)


def read_events(connection: Connection, user_id: str, after_seq: int, limit: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """A page of a user's events in order of arrival."""
    page = select(events).where(_OF_USER, after_seq < _SEQ).order_by(_SEQ).limit(limit)
    return connection.execute(page, {"user_id": user_id}).all()


def probe_users(connection: Connection, probes: int) -> dict[str, dict[str, int]]:
    """The users found at some evenly spaced places in the log, with their number of events in each domain."""
    first, last = (connection.scalar(select(end(events.c.seq))) or 0 for end in (func.min, func.max))
    user_at = select(events.c.user_id).where(events.c.seq >= bindparam("seq")).order_by(events.c.seq).limit(1)
    places = {first + (last - first + 1) * n // probes for n in range(probes)}
    ids = {user for seq in places for user in connection.scalars(user_at, {"seq": seq})}
    pair = (events.c.user_id, events.c.domain)
    counts = select(*pair, func.count()).where(among(connection, events.c.user_id, ids)).group_by(*pair).order_by(*pair)
    found: dict[str, dict[str, int]] = {}
    for user_id, domain, count in connection.execute(counts):
        found.setdefault(user_id, {})[domain] = count
    return found


def count_events_after(connection: Connection, seq: int, at_most: int) -> int:
    later = select(events.c.seq).where(events.c.seq > seq).limit(at_most).subquery()
    return connection.execute(select(func.count()).select_from(later)).scalar_one()
