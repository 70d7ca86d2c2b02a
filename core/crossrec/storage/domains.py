"""Domains and their rating scales."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, func, select, update

from crossrec import limits
from crossrec.errors import ConflictError, InvalidInputError
from crossrec.scales import RatingScale
from crossrec.storage.changes import count_removal
from crossrec.storage.database import Lock, lock, upsert
from crossrec.storage.tables import domains, events

Scales = dict[str, RatingScale | None]

_ALL = select(domains).order_by(domains.c.name)


def read_domains(connection: Connection) -> Scales:
    return {name: None if low is None else RatingScale(low, high) for name, low, high in connection.execute(_ALL)}


def ensure_domains(
    connection: Connection, names: Collection[str], first_scales: Mapping[str, RatingScale] | None = None
) -> Scales:
    """Adds the domains that are new, gives `first_scales` to those that have none, and returns all domains."""
    known = read_domains(connection)
    new = sorted(set(names) - known.keys())
    unscaled = sorted((name, scale) for name, scale in (first_scales or {}).items() if known.get(name) is None)
    if len(known) + len(new) > limits.DOMAINS:
        raise InvalidInputError(f"there can be at most {limits.DOMAINS} domains; {new[-1]!r} is one too many")
    if new:
        connection.execute(upsert(connection, domains).on_conflict_do_nothing(), [{"name": name} for name in new])
    for name, scale in unscaled:
        still_unscaled = update(domains).where(domains.c.name == name, domains.c.rating_low.is_(None))
        connection.execute(still_unscaled.values(rating_low=scale.low, rating_high=scale.high))
    return read_domains(connection) if new or unscaled else known


def set_scale(connection: Connection, name: str, scale: RatingScale | None) -> None:
    """Declares a domain's scale, which must hold the ratings that are stored."""
    lock(connection, Lock.EVENTS)
    old = ensure_domains(connection, [name])[name]
    # Only a narrower scale can cut off ratings, and finding out reads the whole log.
    if old and not (scale and old.low in scale and old.high in scale):
        extremes = select(func.min(events.c.rating), func.max(events.c.rating)).where(events.c.domain == name)
        lowest, highest = connection.execute(extremes).one()
        if lowest is not None and not (scale and lowest in scale and highest in scale):
            raise ConflictError(
                f"domain {name!r} has ratings from {lowest:g} to {highest:g}, which its scale must hold"
            )
    bounds = {"rating_low": scale and scale.low, "rating_high": scale and scale.high}
    connection.execute(update(domains).where(domains.c.name == name).values(bounds))
    count_removal(connection)
