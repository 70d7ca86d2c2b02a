"""Which arm each user of an experiment is in, since when, and what they have bought since."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select

from crossrec import clock
from crossrec.results.attribution import SaleEvent, net_revenues
from crossrec.results.statistics import Moments
from crossrec.results.verdicts import ArmTotals
from crossrec.storage.bulk import among, as_json, in_json, insert_rows
from crossrec.storage.database import Database
from crossrec.storage.results.pending import add_pending
from crossrec.storage.tables import aliases, assignments, experiments

_KEY = "(user_id, experiment)"
_OUTCOME = ("purchases", "revenue", "first_clicks", "second_clicks")
_EXPOSURES = select(*assignments.c["experiment", "user_id", "arm", "since"])


class Exposure(NamedTuple):
    experiment: str
    user_id: str
    arm: int
    since: int


def _stored_arms(postgres: bool) -> Any:
    def of(user_id: Any) -> Any:
        return select(user_id, *assignments.c["experiment", "arm"]).where(in_json(postgres, user_id, bindparam("ids")))

    merged = of(aliases.c.guest_id).join_from(aliases, assignments, aliases.c.user_id == assignments.c.user_id)
    return of(assignments.c.user_id).union_all(merged)


_STORED_ARMS = {postgres: _stored_arms(postgres) for postgres in (True, False)}


def read_arms(database: Database, user_ids: Sequence[str]) -> dict[tuple[str, str], int]:
    """By user and experiment. A merged guest has the account's."""
    return {
        (user, name): arm
        for user, name, arm in database.fetch(_STORED_ARMS[database.is_postgres], ids=as_json(user_ids))
    }


def add_exposures(connection: Connection, exposures: Sequence[Exposure]) -> None:
    """A user who is shown a second arm, as can happen in the moment of signing in, is left out."""
    if not exposures:
        return
    stored = _EXPOSURES.where(among(connection, assignments.c.user_id, {each.user_id for each in exposures}))
    first = {(row.experiment, row.user_id): Exposure(*row) for row in connection.execute(stored)}
    changed: dict[tuple[str, str], bool] = {}
    for exposure in exposures:
        earlier = first.get(key := exposure[:2])
        if earlier is None or exposure.since < earlier.since or exposure.arm != earlier.arm:
            first[key] = earlier._replace(since=min(earlier.since, exposure.since)) if earlier else exposure
            changed[key] = changed.get(key, False) or exposure.arm != first[key].arm
    rows = [(*first[key], left_out) for key, left_out in changed.items()]
    update = "since = excluded.since, left_out = assignments.left_out OR excluded.left_out"
    insert_rows(connection, assignments, (*Exposure._fields, "left_out"), rows, f"{_KEY} DO UPDATE SET {update}")
    add_pending(connection, {user for _, user in changed})


def update_outcomes(
    connection: Connection, sales: Mapping[str, Sequence[SaleEvent]], clicks: Counter[tuple[str, str, str]]
) -> None:
    """`clicks` goes by experiment, user and team."""
    own = _EXPOSURES.add_columns(experiments.c.stopped_at, *assignments.c[_OUTCOME])
    own = own.join_from(assignments, experiments, assignments.c.experiment == experiments.c.name)
    rows = []
    for name, user, arm, since, until, *old in connection.execute(
        own.where(among(connection, assignments.c.user_id, sales))
    ):
        revenues = [
            revenue
            for purchase, revenue in net_revenues(sales[user]).items()
            if purchase.is_after(since) and since <= purchase.received_at
            if min(purchase.time, purchase.received_at) < (until or clock.LATEST)
        ]
        if old != (new := [len(revenues), float(sum(revenues)), clicks[name, user, "0"], clicks[name, user, "1"]]):
            rows.append((name, user, arm, since, *new))
    update = ", ".join(f"{column} = excluded.{column}" for column in _OUTCOME)
    insert_rows(connection, assignments, (*Exposure._fields, *_OUTCOME), rows, f"{_KEY} DO UPDATE SET {update}")


def read_arm_totals(connection: Connection, name: str, arms: int) -> tuple[list[ArmTotals], int]:
    """Also returns how many users are left out."""
    columns = assignments.c
    sums = [
        func.sum(each)
        for outcome in (columns.purchases * 1.0, columns.revenue)
        for each in (case((outcome > 0, 1), else_=0), outcome, outcome * outcome)
    ]
    grouped = select(columns.left_out, columns.arm, func.count(), *sums).where(columns.experiment == name)
    totals, left_out = [ArmTotals(*[Moments(0, 0, 0, 0)] * 2)] * arms, 0
    for is_left_out, arm, users, *found in connection.execute(grouped.group_by(columns.left_out, columns.arm)):
        if is_left_out:
            left_out += users
        else:
            totals[arm] = ArmTotals(*(Moments(users, int(n), float(a), float(b)) for n, a, b in (found[:3], found[3:])))
    return totals, left_out


def read_team_clicks(connection: Connection, name: str) -> dict[tuple[int, int], int]:
    """How many users have made each pair of counts of clicks."""
    pair = assignments.c["first_clicks", "second_clicks"]
    counts = select(*pair, func.count()).where(assignments.c.experiment == name).group_by(*pair)
    return {(row[0], row[1]): row[2] for row in connection.execute(counts)}
