"""Reads exported events as a data set, for training where there is no database."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from crossrec import clock
from crossrec.data.dataset import EVERYONE, Dataset, Shard
from crossrec.data.event_types import EventTypes
from crossrec.data.events import PLACEHOLDER_TIME
from crossrec.files.reading.event_rows import settle_scales, stage_events
from crossrec.files.reading.sources import ReadOptions
from crossrec.files.snapshot import build_dataset
from crossrec.files.workspace import open_workspace


def read_dataset(paths: Sequence[Path], types: EventTypes) -> Dataset:
    with open_events(paths, types) as build:
        return build(EVERYONE)


@contextmanager
def open_events(paths: Sequence[Path], types: EventTypes) -> Iterator[Callable[[Shard], Dataset]]:
    with open_workspace() as workspace:
        staging = stage_events(workspace, paths, ReadOptions())
        scales = settle_scales(staging, {}, None)
        staging.refuse_bad_rows(advice="")
        workspace.duck.execute(f"""
            CREATE VIEW events AS
            SELECT * REPLACE (coalesce(received_at, {clock.now()}) AS received_at),
                   coalesce(occurred_at, received_at, {PLACEHOLDER_TIME}) AS stated_time,
                   (file::BIGINT << 40) + record AS seq
            FROM staged
        """)
        yield partial(build_dataset, workspace, scales, types)
