"""Where checkpoints are kept: a folder, or an S3 bucket with a folder as its cache."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from crossrec.checkpoint.contents import Checkpoint
from crossrec.checkpoint.format import (
    MANIFEST,
    move_durably,
    read_checkpoint,
    read_manifest,
    write_checkpoint,
)
from crossrec.errors import CheckpointError, InvalidInputError, UnavailableError
from crossrec.settings import Settings

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_ABANDONED_AFTER_SECONDS = 86_400


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def save(self, checkpoint: Checkpoint) -> None:
        try:
            write_checkpoint(checkpoint, self.root / checkpoint.provenance.version)
        except OSError as error:
            raise UnavailableError(f"the checkpoint cannot be written to {self.root}: {error}") from None

    def load(self, version: str) -> Checkpoint:
        """Verified by hash."""
        return read_checkpoint(self.root / version)

    def delete(self, version: str) -> None:
        """Also clears away what killed writers left behind."""
        shutil.rmtree(self.root / version, ignore_errors=True)
        for partial in self.root.glob(".*.partial"):
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(partial)


class BucketStore(FolderStore):
    """Credentials, region and endpoint come from the usual `AWS_*` variables."""

    _CACHED_VERSIONS = 3
    _SILENCE_SECONDS = 60

    def __init__(self, url: str, cache: Path) -> None:
        try:
            from obstore.store import S3Store
        except ImportError:
            raise InvalidInputError("an s3:// model store needs the s3 extra: pip install '.[s3]'") from None
        super().__init__(cache)
        self._url = url
        with self._reaching():
            endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
            # The usual timeout covers a whole download, however large. Silence is what should end one.
            options: ClientConfig = {"timeout": "1day", "read_timeout": timedelta(seconds=self._SILENCE_SECONDS)}
            if (endpoint or os.environ.get("AWS_ENDPOINT", "")).lower().startswith("http://"):
                options["allow_http"] = True
            self._bucket = S3Store.from_url(url, client_options=options, retry_config={"max_retries": 3})

    def save(self, checkpoint: Checkpoint) -> None:
        super().save(checkpoint)
        folder = self.root / checkpoint.provenance.version
        with self._reaching():
            # The manifest goes last: until it is there, the version does not exist.
            for name in (*read_manifest(folder)["files"], MANIFEST):
                self._bucket.put(f"{folder.name}/{name}", folder / name, max_concurrency=2)

    def load(self, version: str) -> Checkpoint:
        with self._reaching():
            self._bucket.head(f"{version}/{MANIFEST}")
        try:
            return super().load(version)
        except CheckpointError:
            self._download(version)
        return super().load(version)

    def delete(self, version: str) -> None:
        super().delete(version)
        with self._reaching():
            self._bucket.delete([entry["path"] for entry in self._bucket.list(version).collect()])

    def _download(self, version: str) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".lock"), self._reaching():
            with suppress(CheckpointError):  # another process may have fetched it meanwhile
                super().load(version)
                return
            cached = sorted(self.root.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime, reverse=True)
            for stale in (version, *(folder.name for folder in cached[self._CACHED_VERSIONS - 1 :])):
                super().delete(stale)
            with tempfile.TemporaryDirectory(".partial", ".", self.root) as name:
                staging = Path(name) / version
                staging.mkdir()
                self._fetch(version, staging / MANIFEST)
                for file in read_manifest(staging)["files"]:
                    self._fetch(version, staging / file)
                move_durably(staging, self.root / version)

    def _fetch(self, version: str, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self._bucket.get(f"{version}/{path.name}"))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except FileNotFoundError as error:
            raise CheckpointError(f"{self._url} lacks a file: {str(error).splitlines()[0]}") from None
        except (BaseError, OSError) as error:
            raise UnavailableError(f"the model store {self._url} failed: {str(error).splitlines()[0]}") from None


def open_store(settings: Settings) -> FolderStore:
    location = settings.model_store
    if location is None:
        return FolderStore(settings.private_home() / "models")
    if location.startswith("s3://"):
        return BucketStore(location, settings.private_home() / "model-cache")
    if "://" in location:
        raise InvalidInputError(f"the model store is a folder or an s3:// URL, not {location.partition(':')[0]}://")
    return FolderStore(Path(location))
