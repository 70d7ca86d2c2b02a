"""Reads exported events and items as a data set, for training where there is no database."""

import json
from collections.abc import Sequence
from pathlib import Path

from crossrec import clock
from crossrec.data.dataset import EVERYONE, Dataset, Shard
from crossrec.data.event_types import EventTypes
from crossrec.data.events import PLACEHOLDER_TIME
from crossrec.files.reading.event_rows import stage_events
from crossrec.files.reading.item_rows import stage_items
from crossrec.files.reading.ratings import settle_scales
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.snapshot import ITEM_TYPES, build_dataset, in_shard
from crossrec.files.workspace import Workspace, open_workspace


def read_dataset(
    paths: Sequence[Path], types: EventTypes, item_paths: Sequence[Path] = (), shard: Shard = EVERYONE
) -> Dataset:
    """Of several shards, only the first gets the catalog."""
    with open_workspace() as workspace:
        if item_paths and shard.number == 0:
            _load_catalog(workspace, item_paths)
        staging = stage_events(workspace, paths, ReadOptions())
        scales = settle_scales(staging, {}, None)
        staging.refuse_bad_rows(advice="")
        workspace.duck.execute(f"""
            CREATE VIEW events AS
            SELECT * REPLACE (coalesce(received_at, {clock.now()}) AS received_at),
                   coalesce(occurred_at, received_at, {PLACEHOLDER_TIME}) AS stated_time,
                   (file::BIGINT << 40) + record AS seq
            FROM staged WHERE {in_shard(shard)}
        """)
        return build_dataset(workspace, scales, types)


def _load_catalog(workspace: Workspace, paths: Sequence[Path]) -> None:
    """As in an import, each field has the value from the last file that gives it one."""
    stage_items(workspace, paths, ReadOptions()).refuse_bad_rows(advice="")
    fields = (f"arg_max(given.{name}, (file, record)) AS {name}" for name in ITEM_TYPES if name != "attributes")
    attributes = "list(given.attributes ORDER BY file, record) FILTER (given.attributes NOT NULL)"
    workspace.rows(
        f"CREATE TABLE catalog AS SELECT {', '.join(fields)}, "
        f"list_reduce({attributes}, lambda old, new: json_merge_patch(old, new), '{{}}'::JSON) AS attributes "
        "FROM (SELECT *, json_transform(change, ?) AS given FROM staged WHERE change NOT NULL) "
        "GROUP BY given.domain, given.item_id",
        json.dumps(ITEM_TYPES),
    )
    workspace.duck.execute("DROP TABLE staged")
