"""Reads a file's content as an import would, with no database."""

import json
from pathlib import Path

import duckdb

from crossrec.files.reading.event_rows import stage_events
from crossrec.files.reading.item_rows import stage_items
from crossrec.files.reading.ratings import settle_scales
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.workspace import open_workspace


def _staged(stage, workspace, content, options):
    path = Path("input [*].txt")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return stage(workspace, [path], ReadOptions(**{"domain": "books"} | options))


def read_events(content, fields="user_id, item_id, rating, occurred_at / 1e6", **options):
    with open_workspace() as workspace:
        staging = _staged(stage_events, workspace, content, options)
        settle_scales(staging, {}, None)
        staging.refuse_bad_rows()
        return workspace.rows(f"SELECT {fields} FROM staged ORDER BY record, item_id")


def read_items(content, **options):
    """By id, the fields that the file sets."""
    with open_workspace() as workspace:
        _staged(stage_items, workspace, content, options).refuse_bad_rows()
        rows = workspace.rows("SELECT item_id, change FROM staged WHERE change NOT NULL ORDER BY 1")
        return {item_id: json.loads(change) for item_id, change in rows}


def parquet(query):
    duckdb.sql(f"COPY ({query}) TO 'made.parquet'")
    return Path("made.parquet").read_bytes()
