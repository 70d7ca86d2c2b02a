"""Opens what a command works on."""

from collections.abc import Iterator
from contextlib import contextmanager

from crossrec.checkpoint.store import open_store
from crossrec.releases import Releases
from crossrec.settings import Settings, load_settings
from crossrec.storage.database import Database
from crossrec.storage.schema import open_database


def open_configured_database() -> Database:
    return open_database(load_settings())


@contextmanager
def open_releases(settings: Settings | None = None) -> Iterator[Releases]:
    settings = settings or load_settings()
    with open_database(settings) as database:
        yield Releases(database, open_store(settings))
