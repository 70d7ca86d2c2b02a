"""Private temporary folders that do not outlive their process, however it ends. They hold copies of users' events."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "crossrec-scratch-"
# Its input ends when the owner closes the pipe or dies.
_JANITOR = 'trap "" HUP INT TERM; read -r _; rm -rf -- "$0"'


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A second process removes the folder if this one is killed. If both are, the next to make a folder does."""
    remove_abandoned_folders()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, _locked(Path(name), fcntl.LOCK_EX):
        command = ["/bin/sh", "-c", _JANITOR, name]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
            yield Path(name)


def remove_abandoned_folders() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            # An empty one may be brand new, and about to be locked.
            if folder.stat().st_uid == os.getuid() and any(folder.iterdir()):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
