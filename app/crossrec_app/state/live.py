"""What a request works with."""

from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import Connection

from crossrec.checkpoint.contents import Provenance
from crossrec.engine.engine import Engine
from crossrec.rules import Rulebook
from crossrec.storage.attributes import read_attribute_types
from crossrec.storage.changes import Changes
from crossrec.storage.domains import Scales, read_domains
from crossrec.storage.items import read_changed_items, read_texts
from crossrec.storage.placements import read_placements
from crossrec.storage.results.experiments import read_running
from crossrec_app.state.details import DetailCache
from crossrec_app.state.likes import CountedLikes, LogCursor


@dataclass(frozen=True)
class Live:
    """A model version with the data as it stood at one moment. A request takes one, so no answer mixes two."""

    provenance: Provenance | None
    engine: Engine
    details: DetailCache
    rulebook: Rulebook
    scales: Scales
    changes: Changes  # the database's counters when the catalog was last read
    cursor: LogCursor

    @property
    def version(self) -> str | None:
        return self.provenance.version if self.provenance else None

    def with_catalog(self, connection: Connection, changes: Changes) -> Self:
        """With the domains and rules as they are now, and the items that were added or changed. None is removed."""
        engine, rulebook, revision = self.engine, self.rulebook, self.changes.catalog_revision
        if changes.rules_revision != self.changes.rules_revision:
            rulebook = Rulebook(read_attribute_types(connection), read_placements(connection), read_running(connection))
        for domain, groups, changed in (
            read_changed_items(connection, revision) if changes.catalog_revision > revision else ()
        ):
            engine = engine.with_items(domain, groups)
            if domain in rulebook.types or engine.catalog[domain].attributes:
                engine = engine.with_attributes(domain, changed, rulebook.types.get(domain, {}))
            if engine.model.vocabulary and (new := changed.keys() & engine.catalog[domain].new_positions.keys()):
                engine = engine.with_texts(domain, read_texts(connection, domain, new))
            self.details.forget(domain, changed)
        return replace(self, engine=engine, rulebook=rulebook, scales=read_domains(connection), changes=changes)

    def with_likes(self, counted: CountedLikes | None) -> Self:
        return replace(self, engine=counted.applied_to(self.engine), cursor=counted.cursor) if counted else self
