"""The record of each list that was served for a placement."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, select

from crossrec import clock
from crossrec.storage.bulk import among, insert_new_rows
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.erasures import erasure_times
from crossrec.storage.jobs import read_clock
from crossrec.storage.results.assignments import Exposure, add_exposures
from crossrec.storage.results.experiments import close_old_experiments
from crossrec.storage.results.totals import TotalChanges, first_id_at
from crossrec.storage.tables import credits, experiments, lists
from crossrec.storage.users import find_accounts

_SLICE = 20_000  # lists that are deleted in one transaction


class ListRecord(NamedTuple):
    id: str
    created_at: int
    placement: str
    model_version: str  # empty if no model was live
    strategy: str
    user_id: str | None
    items: str  # a JSON array of [domain, item_id]
    experiment: str | None = None
    arm: int | None = None  # its number; None with interleaving
    teams: str | None = None  # with interleaving, a character for each item


def new_list_id(time: int) -> str:
    return first_id_at(time) + os.urandom(9).hex()


def add_lists(connection: Connection, records: Sequence[ListRecord]) -> None:
    """Under their users' accounts, and without those of users who were erased meanwhile. It can be sent again."""
    lock(connection, Lock.EVENTS, shared=True)
    accounts = find_accounts(connection, users := {record.user_id for record in records if record.user_id})
    if erased := erasure_times(connection, users | set(accounts.values())):
        records = [each for each in records if each.created_at > erased.get(each.user_id or "", 0)]
    if accounts:
        records = [each._replace(user_id=accounts.get(each.user_id or "", each.user_id)) for each in records]
    if not insert_new_rows(connection, lists, ListRecord._fields, records):
        return
    changes = TotalChanges()
    for record in records:
        changes.count_list(record[1:5], 1)
    lock(connection, Lock.RESULTS)
    add_exposures(
        connection,
        [Exposure(e.experiment, e.user_id, e.arm or 0, e.created_at) for e in records if e.experiment and e.user_id],
    )
    changes.write(connection)


def delete_old_lists(database: Database, days: float) -> int:
    """With their credits, and the users of experiments that ended as long ago. Totals and results stay."""
    with database.read() as connection:
        before = read_clock(connection) - int(days * clock.DAY)
    database.commit(close_old_experiments, before)
    # An interleaving's clicks are counted from its lists.
    needed = exists().where(experiments.c.name == lists.c.experiment, experiments.c.result.is_(None))
    old = select(lists.c.id).where(lists.c.id < first_id_at(before), lists.c.teams.is_(None) | ~needed)

    def delete_slice(connection: Connection, after: str) -> Sequence[str]:
        lock(connection, Lock.EVENTS, shared=True)
        lock(connection, Lock.RESULTS)
        ids = connection.scalars(old.where(lists.c.id > after).order_by(lists.c.id).limit(_SLICE)).all()
        connection.execute(delete(credits).where(among(connection, credits.c.list_id, ids)))
        connection.execute(delete(lists).where(among(connection, lists.c.id, ids)))
        return ids

    count, last = 0, ""
    while ids := database.commit(delete_slice, last):
        count, last = count + len(ids), ids[-1]
    return count
