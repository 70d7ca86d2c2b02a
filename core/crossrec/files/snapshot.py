"""Brings the event log into a workspace as the table `events`, and reduces that table to a data set."""

import numpy as np

from crossrec.arrays import offsets
from crossrec.dataset import EVERYONE, Dataset, Share
from crossrec.event_types import EventTypes, meaning
from crossrec.files.workspace import Workspace, open_workspace
from crossrec.scoring.histories import summarize
from crossrec.scoring.ids import ItemIndex
from crossrec.storage import dump
from crossrec.storage.database import Database
from crossrec.storage.domains import Scales, read_domains


def build_dataset(workspace: Workspace, scales: Scales, types: EventTypes, share: Share = EVERYONE) -> Dataset:
    """Also leaves the table `users` (user_id, number), for those who need the ids."""
    duck = workspace.duck
    duck.execute(f"""
        CREATE OR REPLACE TABLE users AS
            SELECT user_id, (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS number
            FROM (SELECT DISTINCT user_id FROM events)
            WHERE md5_number_lower(user_id) % {share.of:d} = {share.number:d};
        CREATE TABLE IF NOT EXISTS items AS
            SELECT domain, item_id, (row_number() OVER (ORDER BY domain, item_id) - 1)::INTEGER AS number
            FROM (SELECT DISTINCT domain, item_id FROM events)
    """)
    ids: dict[str, list[str]] = {}
    for domain, item_id in workspace.rows("SELECT domain, item_id FROM items ORDER BY number"):
        ids.setdefault(domain, []).append(item_id)
    index = ItemIndex.of(ids)
    names = [name for (name,) in workspace.rows("SELECT DISTINCT type FROM events")]
    columns = duck.execute(
        """
        SELECT users.number AS users, items.number AS items, (list_position(?::VARCHAR[], type) - 1)::INTEGER AS types,
               coalesce(rating::FLOAT, 'nan') AS ratings, coalesce(occurred_at, received_at) AS times, received_at
        FROM events JOIN users USING (user_id) JOIN items USING (domain, item_id)
        ORDER BY users, items, times, seq
        """,
        [names],
    ).fetchnumpy()
    users, items, kinds, ratings, times, arrivals = (np.asarray(values) for values in columns.values())
    known = {domain: scale for domain in index.domains if (scale := scales.get(domain))}
    middles = np.array([known[domain].middle if domain in known else -np.inf for domain in index.domains], np.float32)
    histories, first_events = summarize(
        offsets(np.bincount(users)),
        items,
        np.array([meaning(name, types).weight for name in names], np.float32)[kinds],
        np.array([meaning(name, types).hides for name in names], bool)[kinds],
        ratings,
        middles.repeat(np.diff(index.starts))[items],
        times,
    )
    first_arrivals = np.minimum.reduceat(arrivals, first_events) if len(arrivals) else arrivals
    ((last_arrival, events),) = workspace.rows("SELECT coalesce(max(received_at), 0), count(*) FROM events")
    return Dataset(index, known, histories, first_arrivals, last_arrival, events)


def read_log(database: Database, types: EventTypes) -> Dataset:
    with open_workspace() as workspace:
        return build_dataset(workspace, take_snapshot(workspace, database), types)


def take_snapshot(workspace: Workspace, database: Database) -> Scales:
    """The events as they stood at one moment, however many arrive meanwhile. Returns that moment's domains."""
    path = workspace.folder / "events.csv"
    with database.snapshot() as connection:
        scales = read_domains(connection)
        dump.dump_events(connection, path)
    workspace.duck.execute(
        """CREATE TABLE events AS FROM read_csv(
            ?, columns = ?, auto_detect = false, header = false,
            delim = ',', quote = '"', escape = '"', new_line = '\\n'
        )""",
        [str(path), dump.TYPES],
    )
    path.unlink()
    return scales
