"""Has a process serve the model version that the database says is live."""

import logging
import threading
import time

import numpy as np

from crossrec.data.histories import Histories
from crossrec.errors import CrossrecError
from crossrec.models.model import empty_model
from crossrec.releases import Releases
from crossrec.storage.versions import live_and_previous
from crossrec_app.state.follower import Follower
from crossrec_app.state.live import Live

_log = logging.getLogger(__name__)

RETRY_SECONDS = 10
_PRELOADED_ITEMS = 80_000  # whose titles are read ahead, which takes about a third of a second


class VersionLoader:
    def __init__(self, releases: Releases, follower: Follower) -> None:
        self._releases, self._follower = releases, follower
        self.error: str | None = None  # why the live version is not the one being served
        self._loading = threading.Lock()
        self._tried: list[str] = []
        self._retry_at = 0.0

    def start(self) -> None:
        self.follow()
        if self._follower.live.version is None:
            self._follower.serve(self._follower.load(None, empty_model()))

    def follow(self) -> None:
        """Switches to the live version. If that cannot be loaded, it serves the one before."""
        with self._loading:
            with self._releases.database.read() as connection:
                stack = live_and_previous(connection)
            if stack == self._tried and time.monotonic() < self._retry_at:
                return
            errors = []
            for version in stack:
                try:
                    if version != self._follower.live.version:
                        serve_version(self._releases, self._follower, version)
                    break
                except CrossrecError as error:
                    errors.append(f"version {version} cannot be loaded: {error}")
            self.error = "; ".join(errors) or None
            self._tried, self._retry_at = stack, time.monotonic() + RETRY_SECONDS * bool(errors)
            if errors:
                _log.error("%s; serving %s", self.error, self._follower.live.version or "popularity")


def serve_version(releases: Releases, follower: Follower, version: str) -> None:
    checkpoint = releases.store.load(version)
    live = follower.load(checkpoint.provenance, checkpoint.model)
    _warm_up(live)
    follower.serve(live)
    _log.info("serving model version %s", version)


def _warm_up(live: Live) -> None:
    """Loads the compiled code and fills the caches, so that no request waits for them."""
    engine, items = live.engine, live.engine.model.items
    for number, domain in enumerate(items.domains):
        span = items.span(number)
        one_user_with_a_like_and_one_without = Histories.of_likes(np.array([0, 1, 1]), np.array([span.start]))
        engine.recommend(domain, one_user_with_a_like_and_one_without)
        engine.predict(one_user_with_a_like_and_one_without, np.array([0, 1, 1]), np.array([span.start]))
        most_liked = np.argsort(-engine.model.likes[span])[: _PRELOADED_ITEMS // len(items.domains)]
        live.details.of(domain, items.ids(span.start + most_liked))
