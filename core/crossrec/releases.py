"""Changes which model version is live, keeping the register and the model store in step."""

from dataclasses import dataclass
from pathlib import Path

from crossrec.checkpoint.contents import Checkpoint, is_finite
from crossrec.checkpoint.format import read_checkpoint
from crossrec.checkpoint.store import FolderStore
from crossrec.errors import CheckpointError, ConflictError
from crossrec.reports import as_json
from crossrec.results.schemas import Experiment, ExperimentPlan
from crossrec.storage import domains, versions
from crossrec.storage.database import Database
from crossrec.storage.results import experiments


@dataclass(frozen=True)
class Releases:
    database: Database
    store: FolderStore

    def add(self, folder: Path) -> str:
        """Verifies a checkpoint that was made elsewhere, copies it to the store and registers it."""
        checkpoint = read_checkpoint(folder)
        version, model = checkpoint.provenance.version, checkpoint.model
        try:
            self.store.load(version)
        except CheckpointError:
            self.store.delete(version)
            self.save(checkpoint)
        with self.database.write() as connection:
            domains.ensure_domains(connection, model.items.domains, model.scales)
            versions.register_version(connection, as_json(checkpoint.provenance))
        return version

    def save(self, checkpoint: Checkpoint) -> None:
        """Writes a checkpoint to the store and reads it back. It is left to the caller to register it."""
        version = checkpoint.provenance.version
        self.database.commit(versions.announce_checkpoint, version)
        try:
            self.store.save(checkpoint)
            self.store.load(version)
        except BaseException:
            self.store.delete(version)
            raise

    def activate(self, version: str) -> None:
        self._verify_registered(version)
        self.database.commit(versions.activate_version, version)

    def roll_back(self, expected: str | None = None) -> str:
        """Returns the version that is live afterwards, which must be the `expected` one if that is given."""
        with self.database.read() as connection:
            stack = versions.live_and_previous(connection)
        if len(stack) < 2:
            raise ConflictError("there is no earlier live version to roll back to")
        if expected not in (None, stack[1]):
            raise ConflictError(
                f"nothing was changed: {stack[0]} is live now, so a rollback would serve {stack[1]} and not {expected}"
            )
        self._verify(stack[1])
        self.database.commit(versions.roll_back_to, stack[1])
        return stack[1]

    def start_experiment(self, plan: ExperimentPlan) -> Experiment:
        """Once the versions that its arms name are known to load."""
        for version in {arm.model_version for arm in plan.arms if arm.model_version}:
            self._verify_registered(version)
        return self.database.commit(experiments.start_experiment, plan)

    def prune(self, keep: int) -> list[str]:
        forgotten = self.database.commit(versions.prune_versions, keep)
        for version in (*forgotten, *self.database.commit(versions.forget_abandoned_checkpoints)):
            self.store.delete(version)
        return forgotten

    def _verify_registered(self, version: str) -> None:
        with self.database.read() as connection:
            versions.read_version(connection, version)
        self._verify(version)

    def _verify(self, version: str) -> None:
        if not is_finite(self.store.load(version).model):
            raise CheckpointError(f"version {version} has weights that are not finite")
