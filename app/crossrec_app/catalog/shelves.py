"""Keeps the shelves of one model version in step with the catalog in the database."""

import threading
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from crossrec.scoring.model import Model
from crossrec.storage import items
from crossrec.storage.changes import Changes, read_changes
from crossrec.storage.database import Database
from crossrec_app.catalog.shelf import Shelf

_CACHED_TITLES = 100_000  # in each domain


class Shelves:
    def __init__(self, database: Database, model: Model) -> None:
        self._database, self._model = database, model
        self._lock = threading.RLock()
        self._shelves: dict[str, Shelf] = {}
        self._likes: dict[str, object] = {}  # the counts that each shelf holds
        self._revision = -1

    def __getitem__(self, domain: str) -> Shelf:
        if domain not in self._shelves:
            with self._lock, self._database.read() as connection:
                if domain not in self._shelves:
                    if self._revision < 0:
                        self._revision = read_changes(connection).catalog_revision
                    groups = items.read_item_groups(connection, domain)
                    self._shelves[domain] = Shelf.of(domain, self._model).with_items(groups)
        return self._shelves[domain]

    def with_likes(self, domain: str, likes: dict[str, list[Any]] | None) -> Shelf:
        """The shelf with its popularity from `count_likes`, and with the new items that those counts name."""
        with self._lock:
            if likes is not None and likes is not self._likes.get(domain):
                self._shelves[domain], self._likes[domain] = self[domain].with_likes(likes), likes
        return self[domain]

    def catch_up(self, connection: Connection, changes: Changes) -> None:
        """Applies what changed in the catalog. After a reset, which removed items, it starts afresh."""
        with self._lock:
            if changes.catalog_revision <= self._revision:
                return
            afresh = changes.catalog_reset > self._revision
            for domain, shelf in self._shelves.items():
                groups = items.read_item_groups(connection, domain, 0 if afresh else self._revision)
                self._shelves[domain] = (Shelf.of(domain, self._model) if afresh else shelf).with_items(groups)
            if afresh:
                self._likes.clear()
            self._revision = changes.catalog_revision

    def titles(self, shelf: Shelf, ids: Sequence[str]) -> list[str | None]:
        cache = shelf.titles
        if cache is None:
            return [None] * len(ids)
        titles: list[Any] = [cache.get(item_id, ...) for item_id in ids]
        if missing := [item_id for item_id, title in zip(ids, titles, strict=True) if title is ...]:
            found = items.read_titles(self._database, shelf.domain, missing)
            if len(cache) > _CACHED_TITLES:
                cache.clear()
            cache.update(found)
            titles = [found[item_id] if title is ... else title for item_id, title in zip(ids, titles, strict=True)]
        return titles
