"""Reads whom an export of recommendations is for, and what earlier exports have shown them."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crossrec.data.dataset import Shard
from crossrec.data.user_rows import UserRows
from crossrec.engine.catalog import Catalog
from crossrec.errors import InvalidInputError
from crossrec.files.reading.layouts import LISTS, USERS, Layout
from crossrec.files.reading.sources import ReadOptions, name_of
from crossrec.files.reading.staging import load_raw
from crossrec.files.snapshot import in_shard
from crossrec.files.workspace import Workspace
from crossrec.storage.database import Database
from crossrec.storage.users import find_accounts

_IDS_AT_ONCE = 50_000


def load_recipients(workspace: Workspace, database: Database, path: Path | None, shard: Shard) -> None:
    """Makes the table `recipients`: each `given_id`, and the `user_id` that its events are under."""
    if path is None:
        workspace.duck.execute("CREATE TABLE recipients AS SELECT DISTINCT user_id AS given_id, user_id FROM events")
        return
    _load(workspace, database, path, USERS)
    workspace.duck.execute(
        "CREATE TABLE recipients AS FROM (SELECT DISTINCT user_id AS given_id, account AS user_id FROM loaded) "
        f"WHERE {in_shard(shard)}"
    )


def read_shown(workspace: Workspace, database: Database, paths: Sequence[Path], catalog: Catalog) -> UserRows:
    """By the numbers in the table `users`, and in the catalog."""
    workspace.duck.execute("CREATE TABLE shown (reader INTEGER, domain TEXT, item_id TEXT)")
    for path in paths:
        if path.is_file() and not path.stat().st_size:
            continue  # an export of no rows, as JSON Lines
        _load(workspace, database, path, LISTS)
        workspace.duck.execute("""
            INSERT INTO shown SELECT number, domain, item_id FROM loaded JOIN users ON users.user_id = account
            WHERE NOT contains(domain || item_id, chr(0))
        """)
    workspace.duck.execute("""
        CREATE TABLE shown_items AS
        SELECT *, row_number() OVER () - 1 AS place FROM (SELECT DISTINCT domain, item_id FROM shown)
    """)
    keys = workspace.rows("SELECT domain, item_id FROM shown_items ORDER BY place")
    numbers = catalog.find([domain for domain, _ in keys], [item_id for _, item_id in keys])
    pairs = "SELECT reader, place FROM shown JOIN shown_items USING (domain, item_id) ORDER BY reader"
    readers, places = map(np.asarray, workspace.duck.execute(pairs).fetchnumpy().values())
    users = workspace.value("SELECT count(*) FROM users")
    return UserRows(readers.searchsorted(np.arange(users + 1)), numbers[places])


def _load(workspace: Workspace, database: Database, path: Path, layout: Layout) -> None:
    """Makes the table `loaded`, with each row's `account`."""
    table = load_raw(workspace, path, layout, ReadOptions())
    for record, cause in workspace.rows(
        "SELECT record, malformed FROM raw WHERE malformed NOT NULL ORDER BY 1 LIMIT 1"
    ):
        raise InvalidInputError(f"{name_of(path)}, {next(table.locate([record]))[0]}: {cause}")
    accounts, ids = dict[str, str](), workspace.duck.execute("SELECT DISTINCT user_id FROM raw WHERE user_id NOT NULL")
    with database.read() as connection:
        while rows := ids.fetchmany(_IDS_AT_ONCE):
            accounts |= find_accounts(connection, [user_id for (user_id,) in rows if "\0" not in user_id])
    workspace.rows(
        """CREATE OR REPLACE TABLE loaded AS
           SELECT raw.*, coalesce(merged.account, user_id) AS account
           FROM raw LEFT JOIN (SELECT unnest(?::JSON::TEXT[]) AS user_id, unnest(?::JSON::TEXT[]) AS account) AS merged
                USING (user_id)
           WHERE user_id NOT NULL""",
        json.dumps(list(accounts)),
        json.dumps(list(accounts.values())),
    )
