"""Counts of what is stored."""

import threading
from collections import Counter
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from crossrec import clock
from crossrec.storage import items, statistics
from crossrec_app.service import Service

_SLOW_TO_COUNT = 100_000  # events
_MISSING_IDS = 10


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
    days: dict[date, int] = Field(description="An event with no time counts on the day that it arrived.")


class Stats(BaseModel):
    computed_at: datetime = Field(description="On a large log, the figures are some minutes old.")
    events: int
    domains: list[DomainStats]
    unknown_types: dict[str, int] = Field(description="Types that are stored but have no weight.")


def read_stats(service: Service) -> Stats:
    counted = service.summaries.get("stats", count_everything)
    assert counted
    live = service.follower.current()
    domains = [
        DomainStats(**entry, missing_from_catalog=live.engine.most_liked_unlisted(entry["domain"], _MISSING_IDS))
        for entry in counted["domains"]
        if entry["domain"] in live.scales
    ]
    types = sum((Counter(entry.get("unrated_types")) for entry in counted["domains"]), Counter[str]())
    return Stats(
        computed_at=clock.to_datetime(counted["computed_at"]),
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
    shared, catalog = statistics.count_shared_users(connection), items.count_items(connection)
    with_events, counts = statistics.count_event_items(connection), statistics.count_events(connection)
    names = sorted({*catalog, *(row[0] for row in counts)})
    tallies = {name: {key: Counter[str]() for key in ("types", "unrated_types", "ratings", "days")} for name in names}
    for domain, kind, rating, day, count in sorted(counts, key=lambda row: row[3]):
        keys = {"types": kind, "ratings": rating, "days": clock.to_datetime(day * clock.DAY).date()}
        for name, key in (keys | {"unrated_types": kind if rating is None else None}).items():
            if key is not None:
                tallies[domain][name][str(key)] += count
    domains = [
        {
            "domain": name,
            "events": tallies[name]["days"].total(),
            "users": shared.get(name, {}).get(name, 0),
            "items": with_events.get(name, 0),
            "catalog_items": catalog.get(name, 0),
            "shared_users": {other: shared.get(name, {}).get(other, 0) for other in names if other != name},
            **tallies[name],
        }
        for name in names
    ]
    return {"computed_at": clock.now(), "domains": domains}
