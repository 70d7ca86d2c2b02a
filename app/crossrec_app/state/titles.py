"""Items' titles, which are read from the database when they are first shown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from crossrec.storage.database import Database
from crossrec.storage.items import read_titles

_CACHED_TITLES = 100_000  # in each domain


@dataclass(frozen=True)
class Titles:
    database: Database
    caches: dict[str, dict[str, str | None]] = field(default_factory=dict)  # for each domain that has a catalog

    def of(self, domain: str, ids: Sequence[str]) -> list[str | None]:
        cache = self.caches.get(domain)
        if cache is None:
            return [None] * len(ids)
        titles: list[Any] = [cache.get(item_id, ...) for item_id in ids]
        if missing := [item_id for item_id, title in zip(ids, titles, strict=True) if title is ...]:
            found = read_titles(self.database, domain, missing)
            if len(cache) > _CACHED_TITLES:
                cache.clear()
            cache.update(found)
            titles = [found[item_id] if title is ... else title for item_id, title in zip(ids, titles, strict=True)]
        return titles

    def forgetting(self, domain: str, changed: Collection[str]) -> Self:
        # A copy, because a request that is under way may be about to cache an old title.
        cache = dict(self.caches.get(domain, {}))
        for item_id in cache.keys() & changed if cache else ():
            del cache[item_id]
        return replace(self, caches=self.caches | {domain: cache})
