"""The parts of one API process that routes work with."""

from crossrec.checkpoint.store import FolderStore
from crossrec.data.scales import RatingScale
from crossrec.errors import UnknownDomainError
from crossrec.releases import Releases
from crossrec.settings import Settings
from crossrec.storage.database import Database
from crossrec_app.state.follower import Follower
from crossrec_app.state.live import Live
from crossrec_app.state.long_histories import LongHistories
from crossrec_app.state.summaries import Summaries
from crossrec_app.state.versions import VersionLoader


class Service:
    def __init__(self, settings: Settings, database: Database, store: FolderStore) -> None:
        """Loads the live version with the catalog and the live counts."""
        self.settings, self.database = settings, database
        self.releases = Releases(database, store)
        self.follower = Follower(settings, database)
        self.versions = VersionLoader(self.releases, self.follower)
        self.summaries = Summaries(database, self.follower)
        self.long_histories = LongHistories(database)
        self.versions.start()

    @property
    def live(self) -> Live:
        return self.follower.live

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
        self.follower.follow_catalog()
        if self.live.changes.removals != removals:
            self.long_histories.clear()
