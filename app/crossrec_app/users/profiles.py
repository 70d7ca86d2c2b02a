"""Users as a person would look at them: some to pick from, and what one of them did last."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from crossrec import clock
from crossrec.storage import events, items
from crossrec_app.service import Service

_PROBES, _SAMPLES = 200, 5
_USUAL_EVENTS = 12  # a history that says enough, and can still be taken in at a glance


class SampleUser(BaseModel):
    user_id: str
    events: dict[str, int] = Field(description="By domain.")


class SampleUsers(BaseModel):
    users: list[SampleUser]


class PastEvent(BaseModel):
    domain: str
    item_id: str
    title: str | None
    attributes: dict[str, Any] = Field(description="Those asked for that the item has.")
    type: str | None
    rating: float | None
    time: datetime = Field(description="The event's own, or else its arrival.")


class DomainHistory(BaseModel):
    domain: str
    events: int
    latest: list[PastEvent]


class History(BaseModel):
    domains: list[DomainHistory]


def sample_users(connection: Connection) -> SampleUsers:
    """First a user of just one domain, if any turns up, and then users of different sets of domains."""
    found = [
        SampleUser(user_id=user, events=counts) for user, counts in events.probe_users(connection, _PROBES).items()
    ]
    found.sort(key=lambda user: (abs(sum(user.events.values()) / len(user.events) - _USUAL_EVENTS), user.user_id))
    seen, turns = Counter[tuple[str, ...]](), {}
    for user in found:
        seen[tuple(user.events)] += 1
        turns[user.user_id] = seen[tuple(user.events)]
    single = [user for user in found if len(user.events) == 1][:1]
    others = sorted((user for user in found if user not in single), key=lambda u: (turns[u.user_id], -len(u.events)))
    return SampleUsers(users=(single + others)[:_SAMPLES])


def read_latest(service: Service, user_id: str, count: int, attributes: Sequence[str]) -> History:
    with service.database.read() as connection:
        totals = events.count_by_domain(connection, user_id)
        found = {domain: events.read_latest(connection, user_id, domain, count) for domain in totals}
    domains = []
    for domain, latest in found.items():
        details = items.read_details(service.database, domain, [row.item_id for row in latest])
        described = [
            PastEvent(
                domain=domain,
                item_id=item,
                title=details[item].title,
                attributes=details[item].chosen(attributes),
                type=kind,
                rating=rating,
                time=clock.to_datetime(time),
            )
            for item, kind, rating, time in latest
        ]
        domains.append(DomainHistory(domain=domain, events=totals[domain], latest=described))
    return History(domains=domains)
