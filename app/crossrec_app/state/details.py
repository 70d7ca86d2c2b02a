"""Items' titles and attributes, which are read from the database when they are first needed."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from crossrec.storage.database import Database
from crossrec.storage.items import Details, read_details

_CACHED_ITEMS = 100_000  # in each domain


class DetailCache:
    def __init__(self, database: Database) -> None:
        self._database, self._lock, self._changes = database, threading.Lock(), 0
        self._caches: dict[str, dict[str, Details]] = {}  # for each domain that has a catalog

    def of(self, domain: str, ids: Sequence[str]) -> list[Details]:
        cache = self._caches.get(domain)
        if cache is None:
            return [Details()] * len(ids)
        details: list[Any] = [cache.get(item_id) for item_id in ids]
        if missing := [item_id for item_id, each in zip(ids, details, strict=True) if each is None]:
            changes = self._changes
            found = read_details(self._database, domain, missing)
            with self._lock:
                if len(cache) > _CACHED_ITEMS:
                    cache.clear()
                if changes == self._changes:  # or else what was read may be out of date already
                    cache.update(found)
            details = [each or found[item_id] for item_id, each in zip(ids, details, strict=True)]
        return details

    def forget(self, domain: str, changed: Iterable[str]) -> None:
        with self._lock:
            self._changes += 1
            cache = self._caches.setdefault(domain, {})
            for item_id in changed if cache else ():
                cache.pop(item_id, None)
