"""Brings the log and the catalog into a workspace as the tables `events` and `catalog`, and makes a data set."""

import json

import numpy as np

from crossrec.data.dataset import EVERYONE, Dataset, Shard
from crossrec.data.event_types import EventTypes, meaning
from crossrec.data.events import EventColumns, EventRules, to_histories
from crossrec.data.histories import NO_ORDER
from crossrec.data.item_features import ItemFeatures
from crossrec.data.item_index import ItemIndex
from crossrec.data.words import DESCRIPTION_READ, ItemText
from crossrec.files.workspace import Workspace, open_workspace
from crossrec.storage import dump
from crossrec.storage.database import Database
from crossrec.storage.domains import Scales, read_domains
from crossrec.storage.items import read_items

ITEM_TYPES = dict.fromkeys(("domain", "item_id", "title"), "VARCHAR") | {
    "categories": "VARCHAR[]",
    "available": "BOOLEAN",
    "description": "VARCHAR",
    "attributes": "JSON",
}
_EMPTY_CATALOG = f"CREATE TABLE IF NOT EXISTS catalog ({', '.join(map(' '.join, ITEM_TYPES.items()))})"


def read_log(database: Database, types: EventTypes, shard: Shard = EVERYONE) -> Dataset:
    """Of several shards, only the first gets the catalog."""
    with open_workspace() as workspace:
        scales = take_snapshot(workspace, database, shard)
        if shard.number == 0:
            load_catalog(workspace, database, list(scales))
        return build_dataset(workspace, scales, types)


def in_shard(shard: Shard) -> str:
    """The condition on a `user_id` in a workspace."""
    return f"('0x' || left(md5(user_id), 7))::INT % {shard.of:d} = {shard.number:d}" if shard.of > 1 else "true"


def take_snapshot(workspace: Workspace, database: Database, shard: Shard = EVERYONE) -> Scales:
    """The events as they stood at one moment, however many arrive meanwhile. Returns that moment's domains."""
    path = workspace.folder / "events.csv"
    with database.snapshot() as connection:
        scales = read_domains(connection)
        dump.dump_events(database, connection, path, shard)
    workspace.duck.execute(
        """CREATE TABLE events AS FROM read_csv(
            ?, columns = ?, auto_detect = false, header = false,
            delim = ',', quote = '"', escape = '"', new_line = '\\n'
        )""",
        [str(path), dump.TYPES],
    )
    path.unlink()
    return scales


def load_catalog(workspace: Workspace, database: Database, domains: list[str], *, with_deleted: bool = True) -> None:
    """A deleted item is one that is unavailable and has nothing else."""
    path = workspace.folder / "catalog.jsonl"
    with database.snapshot() as connection, path.open("w", encoding="utf-8") as file:
        for name in domains:
            after = ""
            while page := read_items(connection, name, after, 20_000, with_deleted=with_deleted):
                file.writelines(json.dumps(item) + "\n" for item in page)
                after = page[-1]["item_id"]
    workspace.rows("CREATE OR REPLACE TABLE catalog AS FROM read_ndjson(?, columns = ?)", str(path), ITEM_TYPES)


def build_dataset(workspace: Workspace, scales: Scales, types: EventTypes, users_from: str = "events") -> Dataset:
    """Also leaves the tables `users` and `items`, which give each one's `number`, for those who need the ids.

    Its users are those in the table `users_from`.
    """
    workspace.duck.execute(f"""
        {_EMPTY_CATALOG};
        CREATE OR REPLACE TABLE users AS
            SELECT user_id, (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS number
            FROM (SELECT DISTINCT user_id FROM {users_from});
        CREATE TABLE IF NOT EXISTS items AS
            SELECT domain, item_id, (row_number() OVER (ORDER BY domain, item_id) - 1)::INTEGER AS number
            FROM (SELECT domain, item_id FROM events UNION SELECT domain, item_id FROM catalog)
    """)
    index, features = _read_items(workspace)
    rules = EventRules(types, scales)
    names = [name for (name,) in workspace.rows("SELECT DISTINCT type FROM events")]
    columns = workspace.duck.execute(
        f"""
        SELECT users.number AS users, items.number AS items, (list_position(?::VARCHAR[], type) - 1)::INTEGER AS types,
               coalesce(rating::FLOAT, 'nan') AS ratings, stated_time, received_at, seq,
               coalesce(quantity::FLOAT, 'nan') AS quantities,
               CASE WHEN order_id IS NULL THEN {NO_ORDER} ELSE (hash(order_id) >> 33 | 1)::INTEGER END AS orders
        FROM events JOIN users USING (user_id) JOIN items USING (domain, item_id)
        """,
        [names],
    ).fetchnumpy()
    users, items, type_numbers, ratings, *rest = (np.asarray(values) for values in columns.values())
    events = EventColumns(
        items,
        np.array([meaning(name, types).weight for name in names], np.float32)[type_numbers],
        np.array([meaning(name, types).hides for name in names], bool)[type_numbers],
        ratings,
        np.array(list(map(rules.middle, index.domains)), np.float32).repeat(np.diff(index.starts))[items],
        *rest,
    )
    histories, kept = to_histories(events, users, workspace.value("SELECT count(*) FROM users"))
    ((last_arrival, count),) = workspace.rows("SELECT coalesce(max(received_at), 0), count(*) FROM events")
    known = {domain: scale for domain in index.domains if (scale := scales.get(domain))}
    return Dataset(index, features, known, histories, events.arrivals[kept], last_arrival, count)


def _read_items(workspace: Workspace) -> tuple[ItemIndex, ItemFeatures]:
    rows = workspace.rows(f"""
        SELECT domain, item_id, title, coalesce(categories, []), left(description, {DESCRIPTION_READ}),
               nullif(attributes::VARCHAR, '{{}}'), coalesce(available, true)
        FROM items LEFT JOIN catalog USING (domain, item_id) ORDER BY number
    """)
    ids: dict[str, list[str]] = {}
    for domain, item_id, *_ in rows:
        ids.setdefault(domain, []).append(item_id)
    texts = [ItemText(title, tuple(categories), *rest) for _, _, title, categories, *rest, _ in rows]
    return ItemIndex.of(ids), ItemFeatures(texts, np.array([row[-1] for row in rows], bool))
