"""Has a user's records follow a merge, and go with an erasure. The caller holds the lock on events alone."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select, update

from crossrec.results.assignment import stays_in
from crossrec.storage.bulk import among
from crossrec.storage.results.experiments import read_experiments
from crossrec.storage.results.pending import add_pending
from crossrec.storage.results.totals import CREDITED_LISTS, LIST_KEY, TotalChanges
from crossrec.storage.tables import assignments, credits, lists, pending_users


def move_records(connection: Connection, guest_id: str, account: str) -> None:
    """In each experiment, the account has the arm of whichever id was there first."""
    both = select(assignments).where(assignments.c.user_id.in_([guest_id, account])).order_by(assignments.c.since)
    first = {}
    for row in connection.execute(both).all():
        if row.experiment not in first:
            first[row.experiment] = row
            continue
        kept, experiment = (
            first[row.experiment],
            next(e for e in read_experiments(connection) if e.name == row.experiment),
        )
        left_out = kept.left_out or row.left_out or not stays_in(experiment, kept.arm, row.arm, guest_id)
        of_experiment = assignments.c.experiment == row.experiment
        connection.execute(delete(assignments).where(of_experiment, assignments.c.user_id == row.user_id))
        remaining = update(assignments).where(of_experiment, assignments.c.user_id == kept.user_id)
        connection.execute(remaining.values(left_out=left_out))
    for table in (lists, credits, assignments):
        connection.execute(update(table).where(table.c.user_id == guest_id).values(user_id=account))
    connection.execute(delete(pending_users).where(pending_users.c.user_id == guest_id))
    add_pending(connection, [account])


def erase_records(connection: Connection, user_ids: Collection[str]) -> set[str]:
    """Takes them out of the totals too. Returns the texts that followed the ids in the deleted rows."""
    changes, following = TotalChanges(), set[str]()
    shown = select(lists.c.id).where(among(connection, lists.c.user_id, user_ids))
    for chosen in (among(connection, credits.c.user_id, user_ids), credits.c.list_id.in_(shown)):
        earned = select(credits.c.revenue, credits.c.list_id, *LIST_KEY).select_from(CREDITED_LISTS)
        for revenue, list_id, *key in connection.execute(earned.where(chosen)):
            changes.count_credit(key, revenue, -1)
            following.add(list_id[:6])
        connection.execute(delete(credits).where(chosen))
    for row in connection.execute(
        delete(lists).where(among(connection, lists.c.user_id, user_ids)).returning(*LIST_KEY)
    ):
        changes.count_list(row, -1)
        following.add('[["')
    theirs = delete(assignments).where(among(connection, assignments.c.user_id, user_ids))
    following.update(connection.scalars(theirs.returning(assignments.c.experiment)))
    connection.execute(delete(pending_users).where(among(connection, pending_users.c.user_id, user_ids)))
    changes.write(connection)
    return following
