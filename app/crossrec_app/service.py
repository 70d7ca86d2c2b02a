"""The parts of one API process that routes work with."""

from dataclasses import replace
from typing import NamedTuple

from crossrec.checkpoint.store import FolderStore
from crossrec.data.scales import RatingScale
from crossrec.errors import UnknownDomainError
from crossrec.releases import Releases
from crossrec.results.schemas import Arm, Experiment
from crossrec.settings import Settings
from crossrec.storage.database import Database
from crossrec_app.results.recorder import Recorder
from crossrec_app.state.follower import Follower
from crossrec_app.state.live import Live
from crossrec_app.state.long_histories import LongHistories
from crossrec_app.state.other_versions import OtherVersions
from crossrec_app.state.versions import VersionLoader


class Variant(NamedTuple):
    """A placement as one arm of its experiment has it, or with no placement, just another version."""

    placement: str | None
    arm: Arm


class Service:
    def __init__(self, settings: Settings, database: Database, store: FolderStore) -> None:
        """Loads the live version with the catalog and the live counts."""
        self.settings, self.database = settings, database
        self.releases = Releases(database, store)
        self.follower = Follower(settings, database)
        self.versions = VersionLoader(self.releases, self.follower)
        self.long_histories = LongHistories(database)
        self.other_versions, self.recorder = OtherVersions(settings, self.releases, self.follower), Recorder(database)
        self.versions.start()

    @property
    def live(self) -> Live:
        return self.follower.live

    def current(self, variant: Variant | None = None) -> Live:
        """What a list is made from. An arm's version is gone only if its experiment has just been stopped."""
        if variant is None:
            return self.follower.current()
        live = self.other_versions.followers.get(variant.arm.model_version or "", self.follower).current()
        return (
            replace(live, rulebook=self.live.rulebook.for_arm(variant.placement, variant.arm))
            if variant.placement
            else live
        )

    def running_experiment(self, placement: str) -> Experiment | None:
        """None too until this process can serve all of its arms, so that none of them loses users."""
        found, loaded = self.live.rulebook.experiments.get(placement), {None, *self.other_versions.followers}
        return found if found and all(arm.model_version in loaded for arm in found.arms) else None

    def note_write(self) -> None:
        for follower in (self.follower, *self.other_versions.followers.values()):
            follower.note_write()

    def require_domain(self, domain: str, field: str = "domain") -> RatingScale | None:
        """Raises if there is no such domain, and else returns its rating scale."""
        if domain not in self.live.scales:
            self.follower.follow_catalog()  # another process may have added it a moment ago
            self.follower.note_write()
        scales = self.live.scales
        if domain not in scales:
            raise UnknownDomainError(domain, scales, field=field)
        return scales[domain]

    def follow_catalog(self) -> None:
        """Catches up with the domains and their items, and lets go of histories that may have been erased."""
        removals = self.live.changes.removals
        for follower in (self.follower, *self.other_versions.followers.values()):
            follower.follow_catalog()
        if self.live.changes.removals != removals:
            self.long_histories.clear()
