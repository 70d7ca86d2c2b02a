"""Writes and reads the event log. Requests and file imports both store through `add_events`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    Connection,
    Integer,
    Row,
    bindparam,
    func,
    literal_column,
    select,
    union_all,
)

from crossrec.data.event_types import SALES
from crossrec.data.scales import infer_scale, off_scale
from crossrec.errors import ConflictError, InvalidInputError
from crossrec.storage import users
from crossrec.storage.bulk import among, insert_new_rows
from crossrec.storage.claims import add_claims
from crossrec.storage.database import Database, beside_other_writers
from crossrec.storage.domains import ensure_domains
from crossrec.storage.erasures import without_erased
from crossrec.storage.order_details import add_list_ids, complete_events, find_stored, has_details
from crossrec.storage.results.pending import add_pending, note_changed_sales
from crossrec.storage.rows import COLUMNS, CONTENT, ORDER_DETAILS, EventRow
from crossrec.storage.tables import EVENT_TIME, STATED_TIME, events

# The fields of `crossrec.data.events.PastEvent`.
PAST_EVENT = (
    *events.c["domain", "item_id", "type", "rating"],
    STATED_TIME,
    *events.c["received_at", "seq", "quantity", "order_id"],
)

_OF_SALES = frozenset({None, *SALES})
LONG_HISTORY = 2_000  # events; from here on, reading a history costs far more than scoring it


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


def add_events(connection: Connection, rows: Sequence[EventRow]) -> Stored:
    """Stores the rows of one request or import under their users' accounts, but for duplicates and erased events."""
    with beside_other_writers(connection):
        _check_ratings(connection, rows)
        accounts = users.find_accounts(connection, {row.user_id for row in rows})
        kept = _under_accounts(without_erased(connection, rows, accounts), accounts)
        distinct = _last_of_each(kept)
        if detailed := list(filter(has_details, distinct)):
            complete_events(connection, detailed)
        from_lists = [row for row in kept if row.recommendation_id]
        empty = (*(() if detailed else ORDER_DETAILS), *(() if from_lists else ["recommendation_id"]))
        names = [name for name in COLUMNS if name not in empty]
        accepted = insert_new_rows(connection, events, names, list(map(attrgetter(*names), distinct)))
        if accepted < len(kept):
            _check_ids(connection, _under_accounts(rows, accounts))
            add_list_ids(connection, from_lists)
        if accepted < len(distinct):
            _claim_duplicates(connection, distinct)
        add_pending(connection, {row.user_id for row in from_lists})
        if (accepted or detailed) and any(row.type in _OF_SALES for row in distinct):
            note_changed_sales(connection, (row.user_id for row in distinct if row.type in _OF_SALES))
    return Stored(accepted, len(kept) - accepted, len(rows) - len(kept))


def _under_accounts(rows: Sequence[EventRow], accounts: dict[str, str]) -> Sequence[EventRow]:
    if not accounts:
        return rows
    return [row._replace(user_id=accounts[row.user_id]) if row.user_id in accounts else row for row in rows]


def _claim_duplicates(connection: Connection, rows: Sequence[EventRow]) -> None:
    claimant = rows[0].import_id
    of_others = events.c.import_id != (claimant or 0)  # an event from a request has none, and needs no claim
    twins = find_stored(connection, [(*row.content, None) for row in rows if row.event_id is None], of_others)
    seqs = [seq for seq in twins if seq is not None]
    if ids := {row.event_id for row in rows} - {None}:
        seqs += connection.scalars(select(events.c.seq).where(among(connection, events.c.event_id, ids), of_others))
    add_claims(connection, claimant, seqs)


def _last_of_each(rows: Sequence[EventRow]) -> Sequence[EventRow]:
    """Of repeats the last one stays, so that the ratings 5, 1, 5 end on 5."""
    identities = [row.event_id or row.content for row in rows]
    if len(set(identities)) == len(rows):
        return rows
    last_places = {identity: place for place, identity in enumerate(identities)}
    return [rows[place] for place in sorted(last_places.values())]


def _check_ratings(connection: Connection, rows: Sequence[EventRow]) -> None:
    distinct = {(row.domain, row.rating) for row in rows}
    ratings = defaultdict(list)
    for domain, rating in distinct:
        if rating is not None:
            ratings[domain].append(rating)
    inferred = {domain: infer_scale(min(given), max(given)) for domain, given in ratings.items()}
    scales = ensure_domains(connection, {domain for domain, _ in distinct}, inferred, inferred=True)
    wrong = {
        (d, rating): scale for d in ratings if (scale := scales[d]) for rating in ratings[d] if rating not in scale
    }
    for place, row in enumerate(rows if wrong else ()):
        if row.rating is not None and (scale := wrong.get((row.domain, row.rating))):
            raise InvalidInputError(off_scale(row.rating, row.domain, scale), field=f"events.{place}.rating")


def _check_ids(connection: Connection, rows: Sequence[EventRow]) -> None:
    if ids := {row.event_id for row in rows} - {None}:
        found = select(*events.c["event_id", *CONTENT]).where(among(connection, events.c.event_id, ids))
        stored = {row[0]: row[1:] for row in connection.execute(found)}
        if places := [n for n, row in enumerate(rows) if stored.get(row.event_id, row.content) != row.content]:
            raise EventIdConflictError(places, str(rows[places[0]].event_id))


_OF_USER = events.c.user_id == users.account_of(bindparam("user_id"))
# The sum keeps the planner off the primary key, which it would walk from end to end for a rare user.
_SEQ = events.c.seq + literal_column("0", Integer)
_HISTORY = select(*PAST_EVENT).where(_OF_USER, bindparam("after_seq", type_=BigInteger) < _SEQ)
_SEQ_SUM = select(func.sum(events.c.seq)).where(_OF_USER)


def read_history(database: Database, user_id: str, after_seq: int = 0) -> list[tuple[Any, ...]]:
    """PAST_EVENT of each of a user's events, in no order."""
    return database.fetch(_HISTORY, user_id=user_id, after_seq=after_seq)


def read_short_histories(database: Database, user_ids: Sequence[str | None]) -> list[list[tuple[Any, ...]] | None]:
    """The same for a few users in one query. None for a history that is long."""
    found: list[list[tuple[Any, ...]]] = [[] for _ in user_ids]
    if any(user_ids):
        for row in database.fetch(
            _short_histories(len(user_ids)), **{f"user_{n}": each for n, each in enumerate(user_ids)}
        ):
            found[row[0]].append(row[1:])
    return [rows if len(rows) < LONG_HISTORY else None for rows in found]


@cache
def _short_histories(count: int) -> ClauseElement:
    parts = (
        select(literal_column(str(n)).label("place"), *PAST_EVENT)
        .where(events.c.user_id == users.account_of(bindparam(f"user_{n}")))
        .suffix_with(f"LIMIT {LONG_HISTORY}")
        for n in range(count)
    )
    return union_all(*(select(literal_column("*")).select_from(each.subquery()) for each in parts))


def has_long_history(connection: Connection, user_id: str) -> bool:
    beyond = select(events.c.user_id).where(_OF_USER).offset(LONG_HISTORY - 1).limit(1)
    return connection.scalar(beyond, {"user_id": user_id}) is not None


def count_by_domain(connection: Connection, user_id: str) -> dict[str, int]:
    counts = select(events.c.domain, func.count()).where(_OF_USER).group_by(events.c.domain).order_by(events.c.domain)
    return dict(connection.execute(counts, {"user_id": user_id}).all())


def read_latest(connection: Connection, user_id: str, domain: str, count: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """(item_id, type, rating, time) of a user's last events in a domain, the latest first."""
    latest = select(*events.c["item_id", "type", "rating"], EVENT_TIME).where(_OF_USER, events.c.domain == domain)
    return connection.execute(latest.order_by(EVENT_TIME.desc(), _SEQ.desc()).limit(count), {"user_id": user_id}).all()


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


def count_events_after(connection: Connection, seq: int, at_most: int | None) -> int:
    later = select(events.c.seq).where(events.c.seq > seq).limit(at_most).subquery()
    return connection.execute(select(func.count()).select_from(later)).scalar_one()
