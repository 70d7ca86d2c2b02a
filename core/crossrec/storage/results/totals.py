"""Lists, clicks, purchases and revenue for each day, placement, version and strategy, kept as the records change."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BigInteger, Connection, Select, case, func, literal, select, union_all

from crossrec import clock
from crossrec.results.schemas import Figures, Performance, PerformanceQuery, PlacementFigures
from crossrec.storage.bulk import insert_rows
from crossrec.storage.tables import credits, daily_results, lists, placements

KEY = ("day", "placement", "model_version", "strategy")
AMOUNTS = ("lists", "clicks", "purchases", "revenue")
LIST_KEY = lists.c["created_at", "placement", "model_version", "strategy"]
CREDITED_LISTS = credits.join(lists, credits.c.list_id == lists.c.id)
ID_TIME_DIGITS = 14  # a list's id begins with its time in hex, so that ids sort by time


def first_id_at(time: int) -> str:
    return f"{max(time, 0):0{ID_TIME_DIGITS}x}"


class TotalChanges:
    """Each method takes the values of LIST_KEY, and 1 to add or -1 to take away."""

    def __init__(self) -> None:
        self._amounts: dict[tuple[Any, ...], list[Any]] = defaultdict(lambda: [0, 0, 0, 0.0])

    def count_list(self, key: Sequence[Any], sign: int) -> None:
        self._of(key)[0] += sign

    def count_credit(self, key: Sequence[Any], revenue: float | None, sign: int) -> None:
        amounts = self._of(key)
        amounts[1 if revenue is None else 2] += sign
        amounts[3] += sign * (revenue or 0)

    def write(self, connection: Connection) -> None:
        add_to_totals(connection, [(*key, *amounts) for key, amounts in self._amounts.items() if any(amounts)])

    def _of(self, key: Sequence[Any]) -> list[Any]:
        return self._amounts[key[0] // clock.DAY, *key[1:]]


def add_to_totals(connection: Connection, rows: Iterable[tuple[Any, ...]]) -> None:
    """Each row has KEY and AMOUNTS."""
    sums = ", ".join(f"{name} = daily_results.{name} + excluded.{name}" for name in AMOUNTS)
    insert_rows(connection, daily_results, KEY + AMOUNTS, sorted(rows), f"({', '.join(KEY)}) DO UPDATE SET {sums}")


def read_totals(connection: Connection, query: PerformanceQuery, by: Sequence[str] = KEY) -> list[tuple[Any, ...]]:
    """The values of `by` and the AMOUNTS. A part of a day is counted from the records, as far as they are kept."""
    start, end = (clock.from_datetime(each) if each else None for each in (query.since, query.until))
    start, end = max(start or 0, 0), clock.LATEST if end is None else end
    first_day, stop_day = -(-start // clock.DAY), end // clock.DAY
    parts: list[Any] = [select(daily_results).where(daily_results.c.day >= first_day, daily_results.c.day < stop_day)]
    edges = [(start, end)] if first_day > stop_day else [(start, first_day * clock.DAY), (stop_day * clock.DAY, end)]
    rows = union_all(*parts, *(part for edge in edges if edge[0] < edge[1] for part in _from_records(*edge))).subquery()
    sums = select(*rows.c[tuple(by)], *(func.sum(rows.c[name]) for name in AMOUNTS)).group_by(*rows.c[tuple(by)])
    sums = sums.where(rows.c.placement == query.placement) if query.placement else sums
    found = connection.execute(sums.having(func.sum(rows.c.lists) > 0).order_by(*rows.c[tuple(by)]))
    return [
        (*key, int(shown), int(clicks), int(bought), round(revenue, 4) + 0.0)
        for *key, shown, clicks, bought, revenue in found
    ]


def read_performance(connection: Connection, query: PerformanceQuery) -> Performance:
    """Saved placements are there even with no list, and deleted ones as long as they have some."""
    saved = [name for name in connection.scalars(select(placements.c.name)) if query.placement in (None, name)]
    found = {name: PlacementFigures(name=name) for name in saved}
    for name, *amounts in read_totals(connection, query, ["placement"]):
        found[name] = PlacementFigures(**_figures(name, amounts))
    for field, column in (("versions", "model_version"), ("strategies", "strategy"), ("days", "day")):
        for name, value, *amounts in read_totals(connection, query, ["placement", column]):
            getattr(found[name], field).append(
                Figures(**_figures(day_name(value) if column == "day" else value, amounts))
            )
    return Performance(placements=[found[name] for name in sorted(found)])


def day_name(day: int) -> str:
    return clock.to_datetime(day * clock.DAY).date().isoformat()


def _figures(name: str, amounts: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(AMOUNTS, amounts, strict=True)) | {"name": name or None, "click_rate": amounts[1] / amounts[0]}


def _from_records(start: int, end: int) -> list[Select[*tuple[Any, ...]]]:
    """For a period within one day."""
    key, zero = (literal(start // clock.DAY, BigInteger), *list(LIST_KEY)[1:]), literal(0)
    earned = (case((credits.c.revenue.is_(None), 1), else_=0), case((credits.c.revenue.is_(None), 0), else_=1))
    return [
        select(*key, literal(1), zero, zero, zero).where(
            lists.c.id >= first_id_at(start), lists.c.id < first_id_at(end)
        ),
        select(*key, zero, *earned, func.coalesce(credits.c.revenue, 0))
        .select_from(CREDITED_LISTS)
        .where(credits.c.list_id >= first_id_at(start), credits.c.list_id < first_id_at(end)),
    ]
