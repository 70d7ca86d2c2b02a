"""Merging a guest into an account, and erasing a user."""

import hmac
from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, literal, select, update

from crossrec import clock
from crossrec.errors import ConflictError
from crossrec.storage.bulk import among
from crossrec.storage.changes import count_removal
from crossrec.storage.database import Lock, lock, upsert
from crossrec.storage.tables import aliases, erasures, events, installation

_KEY_IF_ANY_ERASED = select(installation.c.erasure_key).where(exists(erasures.select()))


def account_of(user_id: ColumnElement[str]) -> ColumnElement[str]:
    """The id that a user's events are stored under: their own, unless they were merged into an account."""
    return func.coalesce(select(aliases.c.user_id).where(aliases.c.guest_id == user_id).scalar_subquery(), user_id)


def find_accounts(connection: Connection, user_ids: Collection[str]) -> dict[str, str]:
    """The accounts of those among the users who were merged."""
    merged = select(aliases).where(among(connection, aliases.c.guest_id, user_ids))
    return {row.guest_id: row.user_id for row in connection.execute(merged)}


def find_erasures(connection: Connection, user_ids: Collection[str]) -> dict[str, int]:
    """When those among the users who were erased, were."""
    key = connection.scalar(_KEY_IF_ANY_ERASED)
    if key is None:
        return {}
    by_digest = {_digest(key, user_id): user_id for user_id in user_ids}
    found = select(erasures).where(among(connection, erasures.c.digest, by_digest))
    return {by_digest[row.digest]: row.erased_at for row in connection.execute(found)}


def merge_users(connection: Connection, guest_id: str, user_id: str) -> int:
    """Moves a guest's events, and all later ones, to an account. Returns how many moved."""
    lock(connection, Lock.EVENTS)
    accounts = find_accounts(connection, [guest_id, user_id])
    account = accounts.get(user_id, user_id)
    if accounts.get(guest_id, guest_id) == account:
        return 0
    if guest_id in accounts:
        raise ConflictError("this guest was merged into another account", field="guest_id")
    twin = events.alias()
    alike = [twin.c[name].is_not_distinct_from(events.c[name]) for name in ("type", "rating", "occurred_at")]
    has_twin = exists().where(
        *(twin.c.user_id == account, twin.c.domain == events.c.domain, twin.c.item_id == events.c.item_id),
        *(twin.c.event_id.is_(None), events.c.event_id.is_(None), *alike),
    )
    connection.execute(delete(events).where(events.c.user_id == guest_id, has_twin))
    moved = connection.execute(update(events).where(events.c.user_id == guest_id).values(user_id=account)).rowcount
    connection.execute(update(aliases).where(aliases.c.user_id == guest_id).values(user_id=account))
    connection.execute(insert(aliases).values(guest_id=guest_id, user_id=account))
    return moved


def erase_user(connection: Connection, user_id: str) -> None:
    """Removes a user's events and aliases. A keyed hash of each id stays, to keep their old events from returning."""
    lock(connection, Lock.EVENTS)
    account = connection.execute(select(account_of(literal(user_id)))).scalar_one()
    connection.execute(delete(events).where(events.c.user_id == account))
    guests = connection.scalars(delete(aliases).where(aliases.c.user_id == account).returning(aliases.c.guest_id)).all()
    key, now = connection.execute(select(installation.c.erasure_key)).scalar_one(), clock.now()
    connection.execute(
        upsert(connection, erasures).on_conflict_do_update(index_elements=["digest"], set_={"erased_at": now}),
        [{"digest": _digest(key, name), "erased_at": now} for name in (account, *guests)],
    )
    count_removal(connection)


def _digest(key: str, user_id: str) -> str:
    return hmac.digest(key.encode(), user_id.encode(), "sha256").hex()
