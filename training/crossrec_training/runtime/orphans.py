"""Keeps a child process from outliving its parent."""

import multiprocessing
import threading
from collections.abc import Callable


def when_orphaned(action: Callable[[], None]) -> None:
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            action()

        threading.Thread(target=watch, daemon=True).start()
