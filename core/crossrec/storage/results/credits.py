"""Works out anew what pending users' events have earned: their lists' credits, and their outcomes in experiments."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, delete, select, union

from crossrec import clock
from crossrec.data.event_types import SALES
from crossrec.results.attribution import Credit, SaleEvent, find_credits
from crossrec.storage.bulk import among, insert_new_rows
from crossrec.storage.database import Database, Lock, lock
from crossrec.storage.results.assignments import update_outcomes
from crossrec.storage.results.pending import add_pending, has_pending, take_pending
from crossrec.storage.results.totals import CREDITED_LISTS, ID_TIME_DIGITS, LIST_KEY, TotalChanges
from crossrec.storage.tables import STATED_TIME, assignments, credits, events, lists

ListRow = Row[*tuple[Any, ...]]

_USERS_AT_ONCE = 500
# A click can be stored before its list is. Its user is then tried again, for as long as the list may still come.
_RETRY_AFTER, _LONGEST_DELAY = clock.SECOND, 15 * 60 * clock.SECOND


def settle_credits(database: Database, most_batches: int, *, with_retries: bool = False) -> None:
    """`with_retries` also takes the users who are waiting for a list to be recorded."""
    at = clock.now() + with_retries * _RETRY_AFTER
    for _ in range(most_batches):
        with database.read() as connection:
            if not has_pending(connection, at):
                return
        database.commit(_settle_some, at)


def _settle_some(connection: Connection, at: int) -> None:
    lock(connection, Lock.EVENTS, shared=True)
    lock(connection, Lock.RESULTS)
    sales = _read_sales(connection, take_pending(connection, _USERS_AT_ONCE, at))
    named = {user: {each.recommendation_id for each in own if each.recommendation_id} for user, own in sales.items()}
    found = select(*LIST_KEY, *lists.c["id", "items", "experiment", "teams"])
    shown = {
        row.id: row
        for row in connection.execute(found.where(among(connection, lists.c.id, set().union(*named.values()))))
    }
    waiting = [user for user, ids in named.items() if any(map(_may_still_come, ids - shown.keys()))]
    add_pending(connection, waiting, max(clock.now(), at) + _RETRY_AFTER)

    items = {
        list_id: [(domain, item_id) for domain, item_id in json.loads(row.items)] for list_id, row in shown.items()
    }
    earned = {user: list(find_credits(own, items)) for user, own in sales.items()}
    clicks = Counter(
        (row.experiment, user, row.teams[credit.position])
        for user, own in earned.items()
        for credit in own
        if credit.revenue is None and (row := shown[credit.list_id]).teams
    )
    update_outcomes(connection, sales, clicks)
    _replace_credits(connection, earned, shown)


def _read_sales(connection: Connection, user_ids: Collection[str]) -> dict[str, list[SaleEvent]]:
    """Of those users who have ever named a list or been in an experiment."""
    names_list = events.c.recommendation_id.is_not(None)
    involved = union(
        select(events.c.user_id).where(among(connection, events.c.user_id, user_ids), names_list),
        *(select(each.c.user_id).where(among(connection, each.c.user_id, user_ids)) for each in (credits, assignments)),
    )
    sales: dict[str, list[SaleEvent]] = {user: [] for user in connection.scalars(involved)}
    columns = (STATED_TIME if name == "time" else events.c[name] for name in SaleEvent._fields)
    is_sale = events.c.type.in_(SALES) | events.c.type.is_(None)
    chosen = select(events.c.user_id, *columns).where(among(connection, events.c.user_id, sales), names_list | is_sale)
    for user, *fields in connection.execute(chosen):
        sales[user].append(SaleEvent(*fields))
    return sales


def _replace_credits(
    connection: Connection, earned: Mapping[str, Sequence[Credit]], shown: Mapping[str, ListRow]
) -> None:
    new = {(c.key, user, c.list_id, c.revenue) for user, own in earned.items() for c in own}
    stored = select(*credits.c, *LIST_KEY).select_from(CREDITED_LISTS)
    old = {
        tuple(row[:4]): row[4:]
        for row in connection.execute(stored.where(among(connection, credits.c.user_id, earned)))
    }
    changes, gone = TotalChanges(), old.keys() - new
    for credit in gone:
        changes.count_credit(old[credit], credit[3], -1)
    connection.execute(delete(credits).where(among(connection, credits.c.key, [key for key, *_ in gone])))
    # Of two users who click the same item of one list, the first keeps the click.
    added = {credit[0]: credit for credit in sorted(new - old.keys(), key=lambda credit: credit[:2], reverse=True)}
    for key in connection.scalars(select(credits.c.key).where(among(connection, credits.c.key, added))).all():
        del added[key]
    for _, _, list_id, revenue in added.values():
        changes.count_credit(shown[list_id][:4], revenue, 1)
    insert_new_rows(connection, credits, credits.c.keys(), list(added.values()))
    changes.write(connection)


def _may_still_come(list_id: str) -> bool:
    with suppress(ValueError):
        return abs(clock.now() - int(list_id[:ID_TIME_DIGITS], 16)) < _LONGEST_DELAY
    return False
