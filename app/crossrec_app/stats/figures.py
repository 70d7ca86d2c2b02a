"""Counts of what is stored."""

import threading
from collections import Counter
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from crossrec import clock
from crossrec.storage import items, statistics
from crossrec.storage.changes import read_changes
from crossrec.storage.erasures import erasure_times
from crossrec_app.service import Service

_SLOW_TO_COUNT = 100_000  # events
_MISSING_IDS = _BOTS = 10
_BOT_EVENTS, _BOT_FACTOR = 500, 15  # a likely bot has at least so many events, and so many times the mean


class DomainStats(BaseModel):
    domain: str
    events: int
    users: int
    items: int = Field(description="Items that have events.")
    catalog_items: int
    missing_from_catalog: dict[str, float] = Field(
        description="The most liked ids that the catalog lacks, with their likes. None in a domain with no catalog."
    )
    shared_users: dict[str, int] = Field(description="For each other domain, the users with events in both.")
    types: dict[str, int]
    ratings: dict[float, int] = Field(description="Ratings are rounded to a tenth.")
    days: dict[date, int] = Field(description="An event with no usable time counts on the day that it arrived.")
    future_times: int = Field(description="Events that are dated more than a day after their arrival.")
    placeholder_times: int = Field(description="Events from a file with no time, and those dated 1970 or before.")


class Stats(BaseModel):
    computed_at: datetime = Field(description="On a large log, the figures are some minutes old.")
    is_current: bool = Field(description="False if the log has changed since. The catalog is always counted anew.")
    events: int
    domains: list[DomainStats]
    unknown_types: dict[str, int] = Field(description="Types that are stored but have no weight.")
    likely_bots: dict[str, int] = Field(description="Users with far more events than is usual, not counting purchases.")


def read_stats(service: Service) -> Stats:
    service.follow_catalog()
    counted = service.summaries.get("stats", count_everything)
    assert counted
    live = service.follower.current()
    with service.database.read() as connection:
        catalog, changes = items.count_items(connection), read_changes(connection)
        erased = erasure_times(connection, counted["bots"])
    bots = {user: count for user, count in counted["bots"].items() if erased.get(user, 0) < counted["computed_at"]}
    entries = {entry["domain"]: entry for entry in counted["domains"]}
    domains = [
        DomainStats(
            **entries.get(name) or _blank_entry(name),
            catalog_items=catalog.get(name, 0),
            missing_from_catalog=live.engine.most_liked_unlisted(name, _MISSING_IDS),
        )
        for name in live.scales
        if name in entries or name in catalog
    ]
    types = sum((Counter(entry["unrated_types"]) for entry in counted["domains"]), Counter[str]())
    return Stats(
        computed_at=clock.to_datetime(counted["computed_at"]),
        is_current=counted["log"] == [changes.last_seq, changes.removals],
        likely_bots=bots,
        events=sum(domain.events for domain in domains),
        domains=domains,
        unknown_types={name: count for name, count in types.items() if name not in service.settings.event_types},
    )


def count_ahead(service: Service) -> None:
    """Begins a large log's first count, so that requests wait less for it. A slow count is stored for later starts."""
    if service.live.changes.last_seq <= _SLOW_TO_COUNT:
        return
    with service.database.read() as connection:
        if statistics.read_statistic(connection, "stats"):
            return
    threading.Thread(
        target=service.summaries.get, args=("stats", count_everything), kwargs={"required": False}, daemon=True
    ).start()


def count_everything(connection: Connection) -> dict[str, Any]:
    """As JSON, since it may be kept in the database."""
    began, changes, shared = clock.now(), read_changes(connection), statistics.count_shared_users(connection)
    with_events, counts = statistics.count_event_items(connection), statistics.count_events(connection)
    entries = {name: _blank_entry(name) for name in sorted(with_events.keys() | {row[0] for row in counts})}
    for domain, kind, rating, fault, day, count in sorted(counts, key=lambda row: row[4]):
        keys = {"types": kind, "ratings": rating, "days": clock.to_datetime(day * clock.DAY).date()}
        for name, key in (keys | {"unrated_types": kind if rating is None else None}).items():
            entries[domain][name].update({} if key is None else {str(key): count})
        for name in filter(None, ("events", fault)):
            entries[domain][name] += count
    for name, entry in entries.items():
        with_others = {other: shared.get(name, {}).get(other, 0) for other in entries}
        entry.update(users=with_others.pop(name), items=with_events.get(name, 0), shared_users=with_others)
    usual = sum(each["events"] / max(each["users"], 1) for each in entries.values())
    bots = statistics.find_heaviest_users(connection, max(_BOT_EVENTS, int(_BOT_FACTOR * usual)), _BOTS)
    log = [changes.last_seq, changes.removals]
    return {"computed_at": began, "log": log, "domains": list(entries.values()), "bots": bots}


def _blank_entry(domain: str) -> dict[str, Any]:
    tallies = {name: Counter[str]() for name in ("types", "unrated_types", "ratings", "days", "shared_users")}
    return (
        {"domain": domain}
        | dict.fromkeys(("events", "users", "items", "future_times", "placeholder_times"), 0)
        | tallies
    )
