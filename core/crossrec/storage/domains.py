"""Domains and their rating scales."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, Row, func, select, update

from crossrec import limits
from crossrec.data.scales import THUMBS, RatingScale, infer_scale
from crossrec.errors import ConflictError, InvalidInputError
from crossrec.storage.changes import count_removal
from crossrec.storage.database import Lock, lock, upsert
from crossrec.storage.tables import domains, events

Scales = dict[str, RatingScale | None]

_ALL = select(*domains.c["name", "rating_low", "rating_high"]).order_by(domains.c.name)


def read_domains(connection: Connection) -> Scales:
    return {name: None if low is None else RatingScale(low, high) for name, low, high in connection.execute(_ALL)}


def ensure_domains(
    connection: Connection,
    names: Collection[str],
    first_scales: Mapping[str, RatingScale] | None = None,
    *,
    inferred: bool = False,
) -> Scales:
    """Adds the domains that are new, gives `first_scales` to those that have none, and returns all domains."""
    known = read_domains(connection)
    new = sorted(set(names) - known.keys())
    unscaled = sorted((name, scale) for name, scale in (first_scales or {}).items() if known.get(name) is None)
    if new and len(known) + len(new) > limits.DOMAINS:
        raise InvalidInputError(
            f"there can be at most {limits.DOMAINS} domains, and {new[-1]!r} is one too many; "
            "DELETE /v1/admin/domains removes one"
        )
    if new:
        connection.execute(upsert(connection, domains).on_conflict_do_nothing(), [{"name": name} for name in new])
    for name, scale in unscaled:
        still_unscaled = update(domains).where(domains.c.name == name, domains.c.rating_low.is_(None))
        connection.execute(still_unscaled.values(rating_low=scale.low, rating_high=scale.high, scale_inferred=inferred))
    outgrown = {name: scale for name, scale in (first_scales or {}).items() if known.get(name) == THUMBS != scale}
    for name in sorted(outgrown.keys() & provisional_thumbs(connection) if outgrown and inferred else ()):
        lowest = _extremes(connection, name)[0]
        scale = infer_scale(min(outgrown[name].low, 1 if lowest is None else lowest), outgrown[name].high)
        _write_scale(connection, name, scale, inferred=True)
    return read_domains(connection) if new or unscaled or outgrown else known


def provisional_thumbs(connection: Connection) -> set[str]:
    """The domains whose ratings are taken for thumbs only until a higher one arrives. A first star is a 1 too."""
    is_thumbs = domains.c.scale_inferred & (domains.c.rating_high == THUMBS.high)
    return set(connection.scalars(select(domains.c.name).where(is_thumbs)))


def set_scale(connection: Connection, name: str, scale: RatingScale | None) -> None:
    """Declares a domain's scale, which must hold the ratings that are stored."""
    lock(connection, Lock.EVENTS)
    old = ensure_domains(connection, [name])[name]
    if old and not (scale and old.low in scale and old.high in scale):
        lowest, highest = _extremes(connection, name)
        if lowest is not None and not (scale and lowest in scale and highest in scale):
            raise ConflictError(
                f"domain {name!r} has ratings from {lowest:g} to {highest:g}, which its scale must hold"
            )
    _write_scale(connection, name, scale, inferred=False)


def infer_scale_again(connection: Connection, name: str) -> None:
    """After ratings were deleted: a scale that was never declared becomes the smallest that fits the rest."""
    if connection.scalar(select(domains.c.scale_inferred).where(domains.c.name == name)):
        lowest, highest = _extremes(connection, name)
        _write_scale(connection, name, None if lowest is None else infer_scale(lowest, highest), inferred=True)


def _extremes(connection: Connection, name: str) -> Row[Any, Any]:
    is_rated = (events.c.domain == name) & events.c.rating.is_not(None)
    extremes = select(*(select(end(events.c.rating)).where(is_rated).scalar_subquery() for end in (func.min, func.max)))
    return connection.execute(extremes).one()


def _write_scale(connection: Connection, name: str, scale: RatingScale | None, *, inferred: bool) -> None:
    bounds = {"rating_low": scale and scale.low, "rating_high": scale and scale.high, "scale_inferred": inferred}
    connection.execute(update(domains).where(domains.c.name == name).values(bounds))
    count_removal(connection)
