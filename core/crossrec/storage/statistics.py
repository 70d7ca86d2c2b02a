"""Reads the counts that `counting` keeps."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import Connection, func, literal, select

from crossrec.storage.counting import COUNTED_SEQ
from crossrec.storage.tables import HEAVY_USER, events, tallies, user_counts

DomainTallies = defaultdict[str, Counter[str]]  # by name and key

_MOST_UNCOUNTED = 50_000  # events that an average takes in beside the counted ones


def read_tallies(connection: Connection, *names: str) -> defaultdict[str, DomainTallies]:
    """By domain: those of some names, or all."""
    found = defaultdict[str, DomainTallies](lambda: defaultdict(Counter))
    chosen = select(tallies).where(tallies.c.name.in_(names)) if names else select(tallies)
    for domain, name, key, amount in connection.execute(chosen.order_by(*tallies.primary_key)):
        found[domain][name][key] = round(amount)
    return found


def find_heaviest_users(connection: Connection, fewest_events: int, most: int) -> dict[str, int]:
    """By their events other than purchases, since a wholesaler is no bot. None has under HEAVY_USER of those."""
    unpaid = user_counts.c.unpaid
    is_indexed = unpaid >= literal(HEAVY_USER, literal_execute=True)
    heavy = select(user_counts.c.user_id, unpaid).where(is_indexed, unpaid >= fewest_events)
    return dict(connection.execute(heavy.order_by(unpaid.desc()).limit(most)).all())


def first_uncounted_arrival(connection: Connection) -> int | None:
    first = select(events.c.received_at).where(events.c.seq > COUNTED_SEQ).order_by(events.c.seq).limit(1)
    arrival: int | None = connection.scalar(first)
    return arrival


def average_rating(connection: Connection, domain: str) -> float | None:
    def counted(name: str) -> Any:
        amounts = select(func.coalesce(func.sum(tallies.c.amount), 0))
        return amounts.where(tallies.c.domain == domain, tallies.c.name == name).scalar_subquery()

    later = select(*events.c["domain", "rating"]).where(events.c.seq > COUNTED_SEQ)
    rest = later.order_by(events.c.seq).limit(_MOST_UNCOUNTED).subquery().c
    sums = select(
        counted("rating_sum") + func.coalesce(func.sum(rest.rating), 0), counted("ratings") + func.count(rest.rating)
    )
    total, count = connection.execute(sums.where(rest.domain == domain)).one()
    return total / count if count else None
