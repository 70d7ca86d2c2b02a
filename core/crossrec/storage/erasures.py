"""Erasing a user, and keeping their old events from coming back.

What stays of an erased user is keyed hashes: one of each of their ids, with the time, and one of each event that
its own time would not show to be old.
"""

import hmac
import time
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, delete, exists, literal, select

from crossrec import clock
from crossrec.errors import UnavailableError
from crossrec.storage import sqlite
from crossrec.storage.bulk import among, insert_rows
from crossrec.storage.changes import count_removal
from crossrec.storage.counting import lock_for_removal, remove_events
from crossrec.storage.database import Database
from crossrec.storage.domains import read_domains
from crossrec.storage.results.users import erase_records
from crossrec.storage.rows import COLUMNS, EventRow
from crossrec.storage.tables import aliases, erasures, events, installation
from crossrec.storage.users import account_of

_KEY = select(installation.c.erasure_key)
_KEY_IF_ANY_ERASED = _KEY.where(exists(erasures.select()))
_TELLING_LENGTH = 12  # an id this long is unlikely to be in the database file by chance
_WAL_WAIT_SECONDS = 20


def erase_user(database: Database, user_id: str) -> None:
    """Removes a user's events, lists and guest ids. On SQLite, it also clears them out of the database's files."""
    traces = database.commit(_erase, user_id)
    if database.file:
        _empty_wal(database)
        # Moving rows between pages leaves stale copies that `secure_delete` misses, for about one user in fifty.
        if database.file.holds_any(traces):
            with database.turn_to_write(_WAL_WAIT_SECONDS), database.read() as connection:
                connection.exec_driver_sql("VACUUM")
            _empty_wal(database)


def without_erased(connection: Connection, rows: Sequence[EventRow], accounts: Mapping[str, str]) -> Sequence[EventRow]:
    """Leaves out the events from before an erasure, whether of the id that they were sent under or of its account."""
    key = connection.scalar(_KEY_IF_ANY_ERASED)
    erased_at = _find(connection, key, {row.user_id for row in rows} | set(accounts.values())) if key else {}
    if not key or not erased_at:
        return rows
    for guest_id, account in accounts.items():
        if account in erased_at:
            erased_at[guest_id] = max(erased_at[account], erased_at.get(guest_id, 0))
    rows = [row for row in rows if row.user_id not in erased_at or _looks_new(row, erased_at[row.user_id])]
    remembered = _find(connection, key, {_fingerprint(row) for row in rows if row.user_id in erased_at})
    return [row for row in rows if row.user_id not in erased_at or _fingerprint(row) not in remembered]


def erasure_times(connection: Connection, user_ids: Collection[str]) -> dict[str, int]:
    """Of those among some users who were erased."""
    key = connection.scalar(_KEY_IF_ANY_ERASED)
    return _find(connection, key, user_ids) if key else {}


def _erase(connection: Connection, user_id: str) -> list[str]:
    """Returns texts that would show a trace of the user in a file."""
    lock_for_removal(connection)
    now, account = clock.now(), connection.execute(select(account_of(literal(user_id)))).scalar_one()
    theirs = events.c.user_id == account
    undatable = (events.c.occurred_at > now) | (events.c.occurred_at.is_(None) & events.c.event_id.is_not(None))
    remembered = {
        _fingerprint(EventRow(*row)) for row in connection.execute(select(*events.c[COLUMNS]).where(theirs, undatable))
    }
    remove_events(connection, theirs)
    guests = connection.scalars(delete(aliases).where(aliases.c.user_id == account).returning(aliases.c.guest_id)).all()
    key = connection.execute(_KEY).scalar_one()
    digests = [(_digest(key, text), now) for text in {account, *guests, *remembered}]
    insert_rows(
        connection, erasures, ("digest", "erased_at"), digests, "(digest) DO UPDATE SET erased_at = excluded.erased_at"
    )
    count_removal(connection)
    # In a stored event, the domain follows the user's id, and in their counts, a JSON object.
    following = ['{"', *read_domains(connection), *erase_records(connection, [account, *guests])]
    return [name + end for name in (account, *guests) for end in (following if len(name) < _TELLING_LENGTH else [""])]


def _looks_new(row: EventRow, erased_at: int) -> bool:
    from_file, occurred_at = row.import_id is not None, row.occurred_at
    if occurred_at is None:
        return not from_file  # a request brings news, and a file may be the old one again
    # An export tells when each event first arrived, and a time that is still to come tells nothing.
    return bool(erased_at < occurred_at and (not from_file or occurred_at <= row.received_at > erased_at))


def _fingerprint(row: EventRow) -> str:
    """Without the user, whose id a merge may have changed. No id holds a NUL, so this is never taken for one."""
    return f"{row.domain}\0{row.item_id}\0{row.event_id if row.occurred_at is None else row.occurred_at}"


def _find(connection: Connection, key: str, texts: Collection[str]) -> dict[str, int]:
    """When those among some ids or fingerprints that were erased, were."""
    by_digest = {_digest(key, text): text for text in texts}
    found = select(erasures).where(among(connection, erasures.c.digest, by_digest))
    return {by_digest[row.digest]: row.erased_at for row in connection.execute(found)}


def _digest(key: str, text: str) -> str:
    return hmac.digest(key.encode(), text.encode(), "sha256").hex()


def _empty_wal(database: Database) -> None:
    deadline = time.monotonic() + _WAL_WAIT_SECONDS
    while time.monotonic() < deadline:
        with database.turn_to_write(_WAL_WAIT_SECONDS), database.read() as connection:
            if sqlite.empty_wal(connection):
                return
        time.sleep(0.2)
    raise UnavailableError(
        "the user is erased, but a long read keeps their old rows in SQLite's write-ahead log; send this again"
    )
