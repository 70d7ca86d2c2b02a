"""Repeats steps in the background."""

import logging
import threading
from collections.abc import Callable

from crossrec.errors import UnavailableError

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


def keep_polling(stop: threading.Event, *steps: Callable[[], None], seconds: float = _POLL_SECONDS) -> None:
    """Each step has its own thread, so that loading a large model delays no catalog change."""
    for step in steps:
        threading.Thread(target=_repeat, args=(step, stop, seconds), daemon=True).start()


def _repeat(step: Callable[[], None], stop: threading.Event, seconds: float) -> None:
    failing = False
    while not stop.wait(seconds):
        try:
            step()
            failing = False
        except Exception as error:
            if not failing:
                _log.error("%s", error, exc_info=not isinstance(error, UnavailableError))
            failing = True
