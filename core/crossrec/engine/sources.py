"""Where a list's items come from: one domain or several, each with its filters and boosts applied."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from crossrec.arrays import Floats, Ints, offsets
from crossrec.data.item_index import UNKNOWN
from crossrec.engine.boosts import log_factors, tiers
from crossrec.engine.candidates import Candidates, Strategy
from crossrec.engine.conditions import All
from crossrec.engine.controls import Controls, Pin
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.engine.odds import OddsScale
from crossrec.engine.retrieval import retrieve
from crossrec.engine.scoring import Scorer
from crossrec.models.allowed import Allowed, ItemSet
from crossrec.models.base import NOTHING

Barred = Mapping[str, Collection[Any]]  # for some columns, the keys that no further item may have
_MOST_PERSONAL: tuple[Strategy, ...] = ("personalized", "cross_domain", "popular")


@dataclass(frozen=True)
class Source:
    """One domain's part in some users' lists."""

    scorer: Scorer
    allowed: Allowed
    controls: Controls
    given: Candidates | None = None  # the only candidates, with their scores, where there is no retrieval
    given_chances: bool = False  # whether those scores are chances, and not the scorer's
    log_prior: Floats | None = None  # (users, 1) among several domains: of the chance that the next like is in this one

    @property
    def items(self) -> DomainCatalog:
        return self.scorer.items

    def best(self, k: int, blocked: Ints | None, barred: Barred, new: bool) -> Candidates:
        """Each user's best k, less their row of `blocked` positions. With `new`, of items that the model lacks."""
        if self.given:
            return self._among_given(self._narrowed(self.allowed, blocked, barred), new).padded(k).best(k)
        allowed, *higher = (self._narrowed(each, blocked, barred) for each in (self.allowed, *self._tiers))
        return self.score(retrieve(self.scorer, allowed, k, higher, new=new)).best(k)

    def score(self, positions: Ints) -> Candidates:
        """The final scores of each user's row of `positions`. With given candidates, any other becomes NOTHING."""
        if self.given is None:
            return self._adjusted(self.scorer.score(positions))
        hits = (positions[..., None] == self.given.positions[:, None]) & (positions != NOTHING)[..., None]
        return self._adjusted(self.given.take(hits.argmax(axis=2)).keeping(hits.any(axis=2)))

    def _among_given(self, allowed: Allowed, new: bool) -> Candidates:
        assert self.given
        positions = allowed.distinct(self.given.positions)
        return self._adjusted(self.given.keeping(positions >= (self.items.trained if new else 0)))

    def _adjusted(self, found: Candidates) -> Candidates:
        scores = found.scores
        if self.controls.boosts:
            scores = self._scale.boosted(scores, log_factors(self.items, self.controls.boosts, found.positions))
        if self.log_prior is not None:
            scores = self._scale.log_chances(scores) + self.log_prior
        return Candidates(found.positions, scores, found.strategies)

    @cached_property
    def _scale(self) -> OddsScale:
        return OddsScale.of_chances(len(self.scorer.strategies)) if self.given_chances else OddsScale.of(self.scorer)

    @cached_property
    def _tiers(self) -> list[Allowed]:
        if not self.controls.boosts:
            return []
        admission = self.controls.admission()
        sets = (self.items.matching(All((admission, each))) for each in tiers(self.items, self.controls.boosts))
        return [self.allowed._replace(admitted=each) for each in sets if 0 < each.count < self.allowed.admitted.count]

    def _narrowed(self, allowed: Allowed, blocked: Ints | None, barred: Barred) -> Allowed:
        for name, keys in barred.items():
            having = self.items.column(name).having(keys, slice(0, self.items.size))
            allowed = allowed._replace(admitted=ItemSet(allowed.admitted.flags & ~having))
        return allowed if blocked is None else allowed.blocking(blocked)


class JoinedDomains:
    """Some domains' items as one run of positions, domain after domain."""

    def __init__(self, domains: Sequence[DomainCatalog]) -> None:
        self.domains = domains

    @cached_property
    def starts(self) -> list[int]:
        starts: list[int] = offsets([each.size for each in self.domains]).tolist()
        return starts

    def own(self, number: int, positions: Ints) -> Ints:
        """The positions in one of the domains; NOTHING for those of the others."""
        first, stop = self.starts[number : number + 2]
        return np.where((positions >= first) & (positions < stop), positions - first, NOTHING)

    def split(self, positions: Ints) -> Iterator[tuple[DomainCatalog, Ints, Ints]]:
        """Each domain, with the places of its items among some positions, and their positions in it."""
        if len(self.domains) == 1:
            yield self.domains[0], np.arange(len(positions)), positions
            return
        for number, items in enumerate(self.domains):
            own = self.own(number, positions)
            yield items, (own != NOTHING).nonzero()[0], own[own != NOTHING]

    def keys_of(self, name: str, positions: Ints) -> list[Collection[Any]]:
        """Each item's keys in a column."""
        found: list[Collection[Any]] = [()] * len(positions)
        for items, places, own in self.split(positions):
            column = items.column(name)
            for place, position in zip(places.tolist(), own.tolist(), strict=True):
                found[place] = column.keys_of(position)
        return found

    def find(self, pin: Pin) -> int:
        for items, first in zip(self.domains, self.starts, strict=False):
            if pin.domain in (None, items.domain) and (position := items.positions([pin.item_id])[0]) != UNKNOWN:
                return first + int(position)
        return NOTHING


class Sources:
    """Several sources as one, with the positions of their joined domains."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources, self.items = sources, JoinedDomains([each.items for each in sources])
        self.users = len(sources[0].scorer.strategies)

    def best(
        self, k: int, blocked: Ints | None = None, barred: Barred | None = None, *, new: bool = False
    ) -> Candidates:
        if len(self._sources) == 1:
            return self._sources[0].best(k, blocked, barred or {}, new)
        parts = [
            each.best(k, None if blocked is None else self.items.own(n, blocked), barred or {}, new)
            for n, each in enumerate(self._sources)
        ]
        moved = (each.shifted(first) for each, first in zip(parts, self.items.starts, strict=False))
        return reduce(Candidates.joined, moved).best(k)._replace(strategies=_most_personal(parts))

    def score(self, positions: Ints, *, only_allowed: bool = False) -> Candidates:
        """Keeps the order of each user's row of `positions`."""
        parts = []
        for n, each in enumerate(self._sources):
            own = self.items.own(n, positions)
            parts.append(each.score(each.allowed.distinct(own) if only_allowed else own).shifted(self.items.starts[n]))
        positions, scores = (
            np.max([each.positions for each in parts], axis=0),
            np.max([each.scores for each in parts], axis=0),
        )
        return Candidates(positions, scores, _most_personal(parts))


def _most_personal(parts: list[Candidates]) -> list[Strategy]:
    if len(parts) == 1:
        return parts[0].strategies
    return [min(own, key=_MOST_PERSONAL.index) for own in zip(*(each.strategies for each in parts), strict=True)]
