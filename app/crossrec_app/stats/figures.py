"""Counts of what is stored."""

from collections import Counter
from contextlib import suppress
from datetime import date, datetime

from pydantic import BaseModel, Field

from crossrec import clock
from crossrec.engine.engine import Engine
from crossrec.errors import UnavailableError
from crossrec.storage import statistics
from crossrec.storage.counting import count_events_in_passing
from crossrec.storage.database import Database
from crossrec_app.service import Service

COUNT_EVERY_SECONDS = 3
_COUNTED_IN_BACKGROUND, _COUNTED_FOR_A_REQUEST = 100_000, 20_000  # events, at most
_MISSING_IDS = _BOTS = 10
_BOT_FACTOR = 15  # a likely bot has at least so many times the mean number of events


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
    computed_at: datetime = Field(description="Now, or else when the first event that is not yet counted arrived.")
    is_current: bool = Field(description="False while events are waiting to be counted, as during an import.")
    events: int
    domains: list[DomainStats]
    unknown_types: dict[str, int] = Field(description="Types that are stored but have no weight.")
    likely_bots: dict[str, int] = Field(description="Users with far more events than is usual, not counting purchases.")


def count_new_events(database: Database, most: int = _COUNTED_IN_BACKGROUND) -> None:
    """If the database is busy or takes no writes, they wait for a later call."""
    with suppress(UnavailableError):
        count_events_in_passing(database, most)


def read_stats(service: Service) -> Stats:
    service.follow_catalog()
    count_new_events(service.database, _COUNTED_FOR_A_REQUEST)
    live = service.current()
    with service.database.snapshot() as connection:
        tallies, waiting_since = statistics.read_tallies(connection), statistics.first_uncounted_arrival(connection)
        with_events = list(tallies)
        described = (_describe(name, tallies[name], with_events, live.engine) for name in live.scales)
        domains = [each for each in described if each.events or each.catalog_items]
        usual = sum(each.events / max(each.users, 1) for each in domains)
        bots = statistics.find_heaviest_users(connection, int(_BOT_FACTOR * usual), _BOTS)
    types = sum((each["unrated_types"] for each in tallies.values()), Counter[str]())
    return Stats(
        computed_at=clock.to_datetime(waiting_since or clock.now()),
        is_current=waiting_since is None,
        likely_bots=bots,
        events=sum(domain.events for domain in domains),
        domains=domains,
        unknown_types={name: count for name, count in types.items() if name not in service.settings.event_types},
    )


def _describe(domain: str, tallies: statistics.DomainTallies, with_events: list[str], engine: Engine) -> DomainStats:
    days = sorted((int(day), count) for day, count in tallies["days"].items())
    return DomainStats(
        domain=domain,
        events=tallies["times"].total(),
        users=tallies["users"][domain],
        items=tallies["items"].total(),
        catalog_items=int(engine.catalog[domain].listed.sum()),
        missing_from_catalog=engine.most_liked_unlisted(domain, _MISSING_IDS),
        shared_users={other: tallies["users"][other] for other in with_events if other != domain},
        types=tallies["types"],
        ratings={float(rating): count for rating, count in tallies["ratings"].items()},
        days={clock.to_datetime(day * clock.DAY).date(): count for day, count in days},
        future_times=tallies["times"]["future"],
        placeholder_times=tallies["times"]["placeholder"],
    )
