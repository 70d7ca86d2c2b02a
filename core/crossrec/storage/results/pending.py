"""The queue of users whose credits and outcomes are out of date. The change that makes them so writes to it."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, delete, exists, select

from crossrec.storage.bulk import among, insert_rows
from crossrec.storage.tables import daily_results, pending_users

_IN_USE = select(exists(daily_results.select()))


def add_pending(connection: Connection, user_ids: Collection[str], due_at: int = 0) -> None:
    insert_rows(connection, pending_users, ("user_id", "due_at"), [(each, due_at) for each in user_ids], "DO NOTHING")


def note_changed_sales(connection: Connection, user_ids: Iterable[str]) -> None:
    """Costs a shop that has recorded no list only one small query."""
    if connection.scalar(_IN_USE):
        add_pending(connection, set(user_ids))


def has_pending(connection: Connection, at: int) -> bool:
    return bool(connection.scalar(select(exists().where(pending_users.c.due_at <= at))))


def take_pending(connection: Connection, most: int, at: int) -> set[str]:
    """Removes some of those who are due, which the end of the transaction makes final."""
    due = select(pending_users.c.id).where(pending_users.c.due_at <= at).order_by(pending_users.c.id)
    chosen = among(connection, pending_users.c.id, connection.scalars(due.limit(most)).all())
    return set(connection.scalars(delete(pending_users).where(chosen).returning(pending_users.c.user_id)))
