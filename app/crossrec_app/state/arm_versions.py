"""Keeps the model versions that running experiments name loaded, each with the catalog and the live counts."""

import logging
import threading
import time

from crossrec.errors import CrossrecError
from crossrec.releases import Releases
from crossrec.settings import Settings
from crossrec_app.state.follower import Follower
from crossrec_app.state.versions import RETRY_SECONDS, serve_version

_log = logging.getLogger(__name__)


class ArmVersions:
    """The live version is among them if an arm names it, since another may go live at any moment."""

    def __init__(self, settings: Settings, releases: Releases, main: Follower) -> None:
        self._settings, self._releases, self._main = settings, releases, main
        self.followers: dict[str, Follower] = {}
        self._loading, self._retry_at = threading.Lock(), dict[str, float]()

    def follow(self) -> None:
        with self._loading:
            running = self._main.live.rulebook.experiments.values()
            wanted = {arm.model_version for each in running for arm in each.arms if arm.model_version}
            self.followers = {version: each for version, each in self.followers.items() if version in wanted}
            for version in wanted - self.followers.keys():
                if time.monotonic() >= self._retry_at.get(version, 0):
                    self._load(version)
        for follower in self.followers.values():
            follower.follow_log()

    def _load(self, version: str) -> None:
        follower = Follower(self._settings, self._releases.database)
        try:
            serve_version(self._releases, follower, version)
            self.followers = self.followers | {version: follower}
        except CrossrecError as error:
            self._retry_at[version] = time.monotonic() + RETRY_SECONDS
            _log.error("version %s cannot be loaded, so its experiments are paused: %s", version, error)
