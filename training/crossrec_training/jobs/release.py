"""Trains on a snapshot of the database, stores the checkpoint, and makes it live if it may be."""

import logging
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from crossrec.checkpoint.format import Checkpoint
from crossrec.errors import CheckpointError, ConflictError, UnavailableError
from crossrec.files.snapshot import build_dataset, take_snapshot
from crossrec.files.workspace import open_workspace
from crossrec.releases import Releases
from crossrec.settings import Settings
from crossrec.storage import jobs, versions
from crossrec_training.options import Options
from crossrec_training.pipeline import Trained, train
from crossrec_training.progress import Progress
from crossrec_training.run import Run
from crossrec_training.team import Team

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    trained: Trained
    activated: bool


def train_and_release(
    releases: Releases,
    settings: Settings,
    options: Options,
    team: Team,
    progress: Progress,
    lease: jobs.Lease | None = None,
) -> Outcome:
    """With a `lease`, the version is registered together with the job's success, and only if the lease still holds."""
    progress.part(0, 0.03, "reading events")
    with open_workspace() as workspace:
        scales = take_snapshot(workspace, releases.database)
        dataset = team.share_out(partial(build_dataset, workspace, scales, settings.event_types))
    trained = train(Run(dataset, options, team, _live_checkpoint(releases)), progress.part(0.03, 0.98))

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


def _register(connection: Connection, trained: Trained, lease: jobs.Lease | None) -> bool:
    """Returns whether the version is live."""
    provenance = trained.checkpoint.provenance
    if versions.is_registered(connection, provenance.version):  # by an attempt whose answer was lost
        return versions.live_and_previous(connection)[:1] == [provenance.version]
    if lease and not jobs.finish_job(connection, lease, model_version=provenance.version):
        raise ConflictError("the job was cancelled, or went to another worker")
    versions.register_version(connection, asdict(provenance), trained.refusal)
    if trained.refusal or (lease and lease.scheduled and versions.releases_held(connection)):
        return False
    versions.activate_version(connection, provenance.version)
    return True


def _live_checkpoint(releases: Releases) -> Checkpoint | None:
    """The version that is being served: the live one, or the one before if that cannot be read."""
    with releases.database.read() as connection:
        stack = versions.live_and_previous(connection)
    for version in stack:
        try:
            return releases.store.load(version)
        except CheckpointError as error:
            _log.warning("the new version cannot be compared with %s: %s", version, error)
    return None
