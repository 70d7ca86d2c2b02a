"""Trains on a snapshot of the database, stores the checkpoint, and makes it live if it may be."""

import logging
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from crossrec.checkpoint.contents import Checkpoint
from crossrec.data.dataset import Dataset, Shard
from crossrec.data.event_types import EventTypes
from crossrec.errors import CheckpointError, ConflictError, UnavailableError
from crossrec.files.snapshot import read_log
from crossrec.releases import Releases
from crossrec.reports import as_json
from crossrec.settings import Settings
from crossrec.storage import jobs, versions
from crossrec.storage.database import Database
from crossrec.storage.events import count_events_after
from crossrec_training.options import Options
from crossrec_training.release.pipeline import Trained, judge_stored, train
from crossrec_training.run import Run
from crossrec_training.runtime.processes import Processes
from crossrec_training.runtime.progress import Progress

_log = logging.getLogger(__name__)

_EVENTS_TO_JUDGE_ON = 500_000  # for a version from elsewhere, since this host may be too small to train on them all


class Outcome(NamedTuple):
    trained: Trained
    activated: bool


def train_and_release(
    releases: Releases,
    settings: Settings,
    options: Options,
    processes: Processes,
    progress: Progress,
    lease: jobs.Lease | None = None,
) -> Outcome:
    """With a `lease`, the version is registered together with the job's success, and only if the lease still holds."""
    progress.part(0, 0.03, "reading events")
    dataset = processes.read_shards(partial(_read_shard, settings.resolved_database_url(), settings.event_types))
    live, obstacle = _live_checkpoint(releases)
    trained = train(Run(dataset, options, processes, live), progress.part(0.03, 0.98))
    trained = trained._replace(refusal=trained.refusal or obstacle)

    progress.part(0.98, 1, "exporting")
    releases.save(trained.checkpoint)
    try:
        activated = releases.database.commit(_register, trained, lease)
    except ConflictError:
        releases.store.delete(trained.checkpoint.provenance.version)
        raise
    try:
        releases.prune(settings.keep_versions)
    except UnavailableError as error:
        _log.warning("old versions were not pruned: %s", error)
    return Outcome(trained, activated)


def judge_added_version(releases: Releases, settings: Settings, version: str, progress: Progress) -> str | None:
    """Why the gate would keep a registered version from replacing the live one, or None."""
    live, obstacle = _live_checkpoint(releases)
    if live is None or live.provenance.version == version:
        return obstacle
    progress.part(0, 0.1, "reading events")
    with releases.database.read() as connection:
        events = count_events_after(connection, 0, at_most=None)
    shard = Shard(0, events // _EVENTS_TO_JUDGE_ON + 1)
    dataset = replace(read_log(releases.database, settings.event_types, shard), events=events)
    run = Run(dataset, Options(settings.device), Processes.on(settings.device), live)
    return judge_stored(run, releases.store.load(version), progress.part(0.1, 1, "checking"))


def _read_shard(url: str, types: EventTypes, shard: Shard) -> Dataset:
    with Database(url) as database:
        return read_log(database, types, shard)


def _register(connection: Connection, trained: Trained, lease: jobs.Lease | None) -> bool:
    """Returns whether the version is live."""
    provenance = trained.checkpoint.provenance
    if versions.is_registered(connection, provenance.version):  # by an attempt whose answer was lost
        return versions.live_and_previous(connection)[:1] == [provenance.version]
    if lease and not jobs.finish_job(connection, lease, model_version=provenance.version):
        raise ConflictError("the job was cancelled, or went to another worker")
    versions.register_version(connection, as_json(provenance), trained.refusal)
    if trained.refusal or (lease and lease.scheduled and versions.releases_held(connection)):
        return False
    versions.activate_version(connection, provenance.version)
    return True


def _live_checkpoint(releases: Releases) -> tuple[Checkpoint | None, str | None]:
    """The version that is being served: the live one, or the one before. If neither can be read, the gate's refusal."""
    with releases.database.read() as connection:
        stack = versions.live_and_previous(connection)
    for version in stack:
        try:
            return releases.store.load(version), None
        except CheckpointError as error:
            _log.warning("the new version cannot be compared with %s: %s", version, error)
    return (
        None,
        f"it cannot be compared with the live version {stack[0]}, whose checkpoint cannot be read" if stack else None,
    )
