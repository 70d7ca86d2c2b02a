"""What a request works with."""

from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import Connection

from crossrec.checkpoint.contents import Provenance
from crossrec.engine.engine import Engine
from crossrec.storage.changes import Changes
from crossrec.storage.domains import Scales, read_domains
from crossrec.storage.items import read_item_groups, read_texts
from crossrec_app.state.likes import CountedLikes, LogCursor
from crossrec_app.state.titles import Titles


@dataclass(frozen=True)
class Live:
    """A model version with the data as it stood at one moment. A request takes one, so no answer mixes two."""

    provenance: Provenance | None
    engine: Engine
    titles: Titles
    scales: Scales
    changes: Changes  # the database's counters when the catalog was last read
    cursor: LogCursor

    @property
    def version(self) -> str | None:
        return self.provenance.version if self.provenance else None

    def with_catalog(self, connection: Connection, changes: Changes) -> Self:
        """With the domains as they are now, and the items that were added or changed. None is removed."""
        engine, titles, scales = self.engine, self.titles, read_domains(connection)
        for domain in scales if changes.catalog_revision > self.changes.catalog_revision else ():
            if groups := read_item_groups(connection, domain, self.changes.catalog_revision):
                changed = [item_id for group in groups for item_id in group.item_ids]
                engine, titles = engine.with_items(domain, groups), titles.forgetting(domain, changed)
                if engine.model.vocabulary and (new := engine.catalog[domain].new_positions.keys() & changed):
                    engine = engine.with_texts(domain, read_texts(connection, domain, new))
        return replace(self, engine=engine, titles=titles, scales=scales, changes=changes)

    def with_likes(self, counted: CountedLikes | None) -> Self:
        return replace(self, engine=counted.applied_to(self.engine), cursor=counted.cursor) if counted else self
