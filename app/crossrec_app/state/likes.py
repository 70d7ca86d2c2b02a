"""Counts the likes in the log: all at once when a model is loaded, and from then on only what is new."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
from sqlalchemy import Connection

from crossrec import clock
from crossrec.data.event_types import EventTypes
from crossrec.data.events import EventRules, to_histories
from crossrec.data.item_index import ItemIndex
from crossrec.engine.engine import Engine
from crossrec.engine.live_counts import TREND_HORIZON, LikeChanges
from crossrec.storage import likes
from crossrec.storage.changes import read_changes
from crossrec.storage.database import is_postgres
from crossrec.storage.domains import read_domains

LARGE_LOG = 300_000  # events; reading this many takes a second or two, so beyond it only the recent ones are read
_LONGEST_STEP = 50_000  # new events; after more, as during an import, counting afresh is as quick
_GAP_SECONDS = 60  # after which no transaction can still be holding a number


@dataclass(frozen=True)
class LogCursor:
    """Which events are counted: all up to `last_seq`, but for the gaps. On Postgres, numbers commit out of order."""

    last_seq: int = 0
    removals: int = -1
    gaps: dict[int, float] = field(default_factory=dict)  # each with the time at which it is given up

    def past(self, connection: Connection, seqs: Collection[int]) -> "LogCursor":
        """With these events counted too."""
        now, last_seq = time.monotonic(), max(self.last_seq, max(seqs, default=0))
        skipped = range(self.last_seq + 1, last_seq) if is_postgres(connection) else ()
        gaps = self.gaps | dict.fromkeys(skipped[-_LONGEST_STEP:], now + _GAP_SECONDS)
        waiting = sorted(seq for seq in gaps.keys() - seqs if gaps[seq] > now)[-_LONGEST_STEP:]
        return replace(self, last_seq=last_seq, gaps={seq: gaps[seq] for seq in waiting})


@dataclass(frozen=True)
class CountedLikes:
    """What a reading of the log found. It can be applied to an engine whose catalog has changed meanwhile."""

    cursor: LogCursor
    index: ItemIndex
    changes: LikeChanges
    afresh: bool  # whether it replaces the earlier counts
    partial: bool = False  # whether older events were left unread

    def applied_to(self, engine: Engine) -> Engine:
        engine = (replace(engine, counts={}) if self.afresh else engine).with_likes(self.index, self.changes)
        return engine.with_trained_likes() if self.partial else engine


def count_likes(
    connection: Connection, engine: Engine, cursor: LogCursor, types: EventTypes, only_if_quick: bool
) -> CountedLikes | None:
    """What has happened since the cursor, or None if nothing has. `connection` is a snapshot.

    With `only_if_quick`, it is None too where more than a small log would have to be read afresh.
    """
    changes = read_changes(connection)
    if changes.removals == cursor.removals and changes.last_seq <= cursor.last_seq and not cursor.gaps:
        return None
    rules = EventRules(types, read_domains(connection))
    if changes.removals == cursor.removals and changes.last_seq - cursor.last_seq <= _LONGEST_STEP:
        rows = likes.read_touched_pairs(connection, cursor.last_seq, cursor.gaps)
        index, changed, seqs = _changes(rows, rules, cursor)
        return CountedLikes(cursor.past(connection, seqs), index, changed, afresh=False)
    if only_if_quick and changes.last_seq > _LONGEST_STEP:
        return None
    if partial := changes.last_seq > LARGE_LOG:
        untrained = rules.scales.keys() - engine.model.items.domains
        since = min(engine.recent_from(), (engine.model.latest_event or clock.now()) - TREND_HORIZON)
        rows = likes.read_recent(connection, LARGE_LOG, since, untrained)
    else:
        rows = likes.read_all(connection, LARGE_LOG)
    index, changed, _ = _changes(rows, rules, LogCursor())
    settled = LogCursor(max(changes.last_seq - _LONGEST_STEP, 0), changes.removals)
    cursor = settled.past(connection, likes.read_seqs(connection, settled.last_seq))
    return CountedLikes(cursor, index, changed, afresh=True, partial=partial)


def _changes(rows: likes.Rows, rules: EventRules, counted: LogCursor) -> tuple[ItemIndex, LikeChanges, list[int]]:
    """The items of the rows, what the rows that are not counted yet do to their likes, and all the rows' seqs."""
    ids: dict[str, set[str]] = {}
    for _, domain, item_id, *_ in rows:
        ids.setdefault(domain, set()).add(item_id)
    index = ItemIndex.of({domain: sorted(each) for domain, each in sorted(ids.items())})
    numbers: dict[str, int] = {}
    users = np.array([numbers.setdefault(row[0], len(numbers)) for row in rows], np.int32)
    items = index.find([row[1] for row in rows], [row[2] for row in rows])
    columns = rules.columns([row[1:] for row in rows], items)
    after, kept = to_histories(columns, users, len(numbers))
    # An item whose only events mean nothing is not added to the catalog.
    meant = np.bincount(after.items, minlength=len(index)) > 0
    after, seqs = after.renumbered(meant.cumsum() - 1), columns.seqs[kept]
    before = after.where((seqs <= counted.last_seq) & ~np.isin(seqs, list(counted.gaps)))
    return index.subset(meant), LikeChanges.between(before.interactions, after.interactions), columns.seqs.tolist()
