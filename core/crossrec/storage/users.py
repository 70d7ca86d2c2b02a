"""Merging a guest into an account."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from crossrec.errors import ConflictError
from crossrec.storage.bulk import among
from crossrec.storage.claims import add_claims, find_claims
from crossrec.storage.counting import changing_events, lock_for_removal
from crossrec.storage.results.users import move_records
from crossrec.storage.tables import aliases, content_key, events


def account_of(user_id: ColumnElement[str]) -> ColumnElement[str]:
    """The id that a user's events are stored under: their own, unless they were merged into an account."""
    return func.coalesce(select(aliases.c.user_id).where(aliases.c.guest_id == user_id).scalar_subquery(), user_id)


def find_accounts(connection: Connection, user_ids: Collection[str]) -> dict[str, str]:
    """The accounts of those among the users who were merged."""
    merged = select(aliases).where(among(connection, aliases.c.guest_id, user_ids))
    return {row.guest_id: row.user_id for row in connection.execute(merged)}


def merge_users(connection: Connection, guest_id: str, user_id: str) -> int:
    """Moves a guest's events, and all later ones, to an account. Returns how many moved."""
    lock_for_removal(connection)
    accounts = find_accounts(connection, [guest_id, user_id])
    account = accounts.get(user_id, user_id)
    if accounts.get(guest_id, guest_id) == account:
        return 0
    if guest_id in accounts:
        raise ConflictError("this guest was merged into another account", field="guest_id")
    if connection.scalar(select(exists().where(aliases.c.user_id == guest_id))):
        raise ConflictError("this is an account with guests of its own, and not a guest", field="guest_id")
    of_guest = events.c.user_id == guest_id
    with changing_events(connection, connection.scalars(select(events.c.seq).where(of_guest)).all()):
        _drop_shared_events(connection, guest_id, account)
        moved = connection.execute(update(events).where(of_guest).values(user_id=account)).rowcount
    connection.execute(insert(aliases).values(guest_id=guest_id, user_id=account))
    move_records(connection, guest_id, account)
    return moved


def _drop_shared_events(connection: Connection, guest_id: str, account: str) -> None:
    """Deletes the guest's copy of each event that the account has too. Whoever brought it gets a claim on the other."""
    theirs = events.alias()
    alike = (one == other for one, other in zip(content_key(theirs.c), content_key(events.c), strict=True))
    twin = select(theirs.c.seq).where(theirs.c.user_id == account, theirs.c.event_id.is_(None), *alike)
    copies = select(events.c.seq, events.c.import_id, twin.scalar_subquery()).where(
        events.c.user_id == guest_id, events.c.event_id.is_(None)
    )
    shared = [row for row in connection.execute(copies) if row[2] is not None]
    if not shared:
        return
    twins = {seq: twin_seq for seq, _, twin_seq in shared}
    claimed = find_claims(connection, sorted(twins))
    for seq, import_id, _ in shared:
        claimed.setdefault(import_id, []).append(seq)
    for claimant, seqs in claimed.items():
        add_claims(connection, claimant, (twins[seq] for seq in seqs))
    connection.execute(delete(events).where(among(connection, events.c.seq, twins)))
