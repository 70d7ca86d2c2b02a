"""Joins a file of test events to the log, for an evaluation."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from crossrec import clock
from crossrec.arrays import Flags
from crossrec.data.dataset import Dataset
from crossrec.data.event_types import EventTypes
from crossrec.data.events import PLACEHOLDER_TIME
from crossrec.errors import InvalidInputError
from crossrec.files.reading.event_rows import stage_events
from crossrec.files.reading.ratings import settle_scales
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.snapshot import build_dataset, load_catalog, take_snapshot
from crossrec.files.workspace import open_workspace
from crossrec.storage.database import Database


class Tested(NamedTuple):
    dataset: Dataset
    events: Flags  # those of its histories that come from the files
    seen: int  # pairs of a user and an item in the files that the log had too, when the model was trained


def read_test_rows(
    database: Database, paths: Sequence[Path], options: ReadOptions, types: EventTypes, trained_at: int
) -> Tested:
    """The log's own events for the files' pairs are left out, so that no history holds an answer."""
    with open_workspace() as workspace:
        staging = stage_events(workspace, paths, options)
        stored = take_snapshot(workspace, database)
        scales = stored | settle_scales(staging, stored, None)
        staging.refuse_bad_rows(advice="")
        if not workspace.value("SELECT count(*) FROM staged"):
            raise InvalidInputError("the test files hold no events")
        pair = "user_id, domain, item_id"
        seen = workspace.value(
            f"SELECT count(DISTINCT ({pair})) FROM events SEMI JOIN staged USING ({pair}) WHERE received_at <= ?",
            trained_at,
        )
        workspace.duck.execute(f"""
            DELETE FROM events WHERE ({pair}) IN (SELECT {pair} FROM staged);
            INSERT INTO events BY NAME
            SELECT {pair}, type, rating, quantity, {clock.LATEST} AS received_at,
                   coalesce(occurred_at, {PLACEHOLDER_TIME}) AS stated_time,
                   (file::BIGINT << 40) + record AS seq
            FROM staged
        """)
        load_catalog(workspace, database, list(stored))
        dataset = build_dataset(workspace, scales, types)
    return Tested(dataset, dataset.arrivals == clock.LATEST, seen)
