"""Reads the events that live counts are made from. Each row is a user's id, and then PAST_EVENT."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, and_, func, literal, select, true, union

from crossrec.storage.bulk import among
from crossrec.storage.events import PAST_EVENT
from crossrec.storage.tables import STATED_TIME, events

Rows = Sequence[tuple[Any, ...]]
_EVENTS = select(events.c.user_id, *PAST_EVENT)
_PAIR = ("user_id", "domain", "item_id")


def read_all(connection: Connection, limit: int, chosen: ColumnElement[bool] | None = None) -> list[tuple[Any, ...]]:
    """At most the `limit` that arrived last."""
    latest = _EVENTS.where(true() if chosen is None else chosen).order_by(events.c.seq.desc()).limit(limit)
    return list(map(tuple, connection.execute(latest)))


def read_recent(connection: Connection, limit: int, since: int, whole_domains: Collection[str]) -> Rows:
    """The events from a time on, and those of some domains from any time. A large domain crowds out no other."""
    of_whole = among(connection, events.c.domain, whole_domains)
    sizes = select(events.c.domain, func.count()).where(of_whole).group_by(events.c.domain)
    share = limit // max(len(whole_domains), 1)
    large = [name for name, size in connection.execute(sizes) if size > share] if whole_domains else []
    rows = read_all(connection, limit, (literal(since, BigInteger) <= STATED_TIME) & ~of_whole)
    if small := set(whole_domains) - set(large):
        rows += read_all(connection, limit, among(connection, events.c.domain, small))
    return rows + [row for name in large for row in read_all(connection, share, events.c.domain == name)]


def read_touched_pairs(connection: Connection, after_seq: int, late_seqs: Collection[int]) -> Rows:
    """Every event of each user and item that has one after `after_seq`, or among `late_seqs`."""
    pairs = select(*events.c[_PAIR])
    late = pairs.where(among(connection, events.c.seq, late_seqs))
    touched = union(pairs.where(events.c.seq > after_seq), late).subquery()
    found = _EVENTS.select_from(touched).join(events, and_(*(events.c[name] == touched.c[name] for name in _PAIR)))
    return list(map(tuple, connection.execute(found)))


def read_seqs(connection: Connection, after_seq: int) -> Sequence[int]:
    return connection.scalars(select(events.c.seq).where(events.c.seq > after_seq)).all()
