"""Holds the versions that experiments name or that someone is trying out, each with the catalog and live counts."""

import logging
import threading
import time

from cachetools import TTLCache

from crossrec.errors import CrossrecError
from crossrec.releases import Releases
from crossrec.settings import Settings
from crossrec.storage.versions import read_version
from crossrec_app.state.follower import Follower
from crossrec_app.state.versions import RETRY_SECONDS, serve_version

_log = logging.getLogger(__name__)

_BORROWED_SECONDS, _MOST_BORROWED = 300, 2


class OtherVersions:
    """The live version is among them if an arm names it, since another may go live at any moment."""

    def __init__(self, settings: Settings, releases: Releases, main: Follower) -> None:
        self._settings, self._releases, self._main = settings, releases, main
        self.followers: dict[str, Follower] = {}
        self._loading, self._retry_at = threading.Lock(), dict[str, float]()
        self._borrowed: TTLCache[str, bool] = TTLCache(_MOST_BORROWED, _BORROWED_SECONDS)

    def borrow(self, version: str) -> None:
        """Has a version among `followers` for a while, or raises why it cannot be loaded."""
        with self._releases.database.read() as connection:
            read_version(connection, version)
        with self._loading:
            if version not in self.followers:
                self._load(version)
            self._borrowed[version] = True

    def follow(self) -> None:
        with self._loading:
            running = self._main.live.rulebook.experiments.values()
            wanted = {arm.model_version for each in running for arm in each.arms if arm.model_version}
            kept = wanted | set(self._borrowed)
            self.followers = {version: each for version, each in self.followers.items() if version in kept}
            for version in wanted - self.followers.keys():
                try:
                    if time.monotonic() >= self._retry_at.get(version, 0):
                        self._load(version)
                except CrossrecError as error:
                    self._retry_at[version] = time.monotonic() + RETRY_SECONDS
                    _log.error("version %s cannot be loaded, so its experiments are paused: %s", version, error)
        for follower in self.followers.values():
            follower.follow_log()

    def _load(self, version: str) -> None:
        serve_version(self._releases, follower := Follower(self._settings, self._releases.database), version)
        self.followers = self.followers | {version: follower}
