"""The engine's entry points. Routes, export, the report, the release gate and `evaluate` all get their lists here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats, Ints, offsets
from crossrec.data.histories import Histories
from crossrec.data.item_features import ItemGroup
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.engine.candidates import Candidates, Strategy
from crossrec.engine.catalog import Catalog
from crossrec.engine.controls import Controls
from crossrec.engine.live_counts import LikeChanges, LiveCounts
from crossrec.engine.reasons import Reason, find_reasons
from crossrec.engine.scoring import Scorer
from crossrec.engine.selection import select
from crossrec.models.blend import UserGroup
from crossrec.models.model import Model

RECENT_DAYS = 7.0
_STRATEGIES: dict[int, Strategy] = {UserGroup.WARM: "personalized", UserGroup.COLD: "cross_domain"}
_STAND_INS = 32  # trained items from each category that speak for a new one
_NO_LIKES = LiveCounts(np.empty(0))
_PLAIN = Controls()


@dataclass(frozen=True)
class Engine:
    """A model with the catalog and the live counts at one moment. It never changes: an update gives a new engine.

    Histories hold the item numbers of `catalog`, and lists hold positions in a domain.
    """

    catalog: Catalog
    counts: dict[str, LiveCounts]
    recent_days: float = RECENT_DAYS  # what `popularity="recent"` covers

    @classmethod
    def of(cls, model: Model, recent_days: float = RECENT_DAYS) -> Self:
        """An engine that knows of no new item and of no like yet."""
        return cls(Catalog.of(model), {}, recent_days)

    @property
    def model(self) -> Model:
        return self.catalog.model

    def recent_from(self, at: int | None = None) -> int:
        return (clock.now() if at is None else at) - int(self.recent_days * clock.DAY)

    def with_items(self, domain: str, changed: Sequence[ItemGroup]) -> Self:
        return replace(self, catalog=self.catalog.with_domain(self.catalog[domain].with_items(changed)))

    def with_likes(self, index: ItemIndex, changes: LikeChanges, at: int | None = None) -> Self:
        """Counts likes of items that `index` numbers, and adds those of its items that the catalog lacks."""
        catalog, counts = self.catalog, dict(self.counts)
        for number, domain in enumerate(index.domains):
            span = index.span(number)
            items, positions = catalog[domain].including(index.ids(np.arange(span.start, span.stop)))
            own = changes.take(((changes.items >= span.start) & (changes.items < span.stop)).nonzero()[0])
            own = own._replace(items=positions[own.items - span.start])
            counts[domain] = counts.get(domain, _NO_LIKES).with_changes(own, self.recent_from(at))
            catalog = catalog.with_domain(items)
        return replace(self, catalog=catalog, counts=counts)

    def with_trained_likes(self) -> Self:
        """With no item below its likes at training. That stands in where a log is too large to count anew."""
        counts = dict(self.counts)
        for number, domain in enumerate(self.model.items.domains):
            counts[domain] = counts.get(domain, _NO_LIKES).at_least(self.model.likes[self.model.items.span(number)])
        return replace(self, counts=counts)

    def recommend(self, domain: str, histories: Histories, controls: Controls = _PLAIN) -> Candidates:
        """Each user's best items. What they have rejected stays out, and so does what they have unless asked for."""
        rows = histories.interactions
        hidden = (rows.rejected if controls.include_seen else rows.rejected | rows.owned).nonzero()[0]
        positions = self.catalog.positions(domain, rows.items[hidden])
        return select(self._scorer(domain, histories, controls), hidden.searchsorted(rows.starts), positions, controls)

    def similar(self, source: str, positions: Ints, domain: str, controls: Controls = _PLAIN) -> Candidates:
        """For each of some items in the domain `source`, the items of `domain` that a like of it raises most."""
        stand_ins = [self.catalog.numbers(source, self._stand_ins(source, position)) for position in positions.tolist()]
        histories = Histories.of_likes(offsets([len(each) for each in stand_ins]), np.concatenate(stand_ins))
        itself = positions if source == domain else np.full_like(positions, UNKNOWN)
        scorer = self._scorer(domain, histories, controls, similar=True)
        return select(scorer, np.arange(len(positions) + 1), itself, controls)

    def rerank(self, domain: str, history: Histories, ids: Sequence[str]) -> tuple[Candidates, list[str]]:
        """Orders some distinct ids for one user, without the unavailable ones. Also returns those that are unknown."""
        items = self.catalog[domain]
        positions = items.positions(ids)
        known = positions[positions != UNKNOWN]
        available = known[items.groups.available[items.group_at[known]]]
        ranked = self._scorer(domain, history).score(available[None]).best(len(available))
        return ranked, [ids[n] for n in (positions == UNKNOWN).nonzero()[0].tolist()]

    def explain(self, domain: str, history: Histories, listed: Candidates, controls: Controls) -> list[list[Reason]]:
        """The reasons for each item in one user's list."""
        positions, ranker = listed.of_user(0)[0], self.catalog[domain].ranker
        if ranker is None or listed.strategies[0] == "popular" or not len(positions):
            return [[] for _ in positions]

        def score(histories: Histories) -> Floats:
            return self._scorer(domain, histories, controls).score(np.tile(positions, (len(histories), 1))).scores

        return find_reasons(score, history, ranker.blend.prepare(history).likes)

    def predict(self, histories: Histories, starts: Ints, items: Ints) -> Floats:
        """Unclipped ratings, NaN where the model has none. User u is asked about `items[starts[u]:starts[u + 1]]`."""
        ratings, trained = np.full(len(items), np.nan, np.float32), len(self.model.items)
        if self.model.ratings:
            known, rows = ((items != UNKNOWN) & (items < trained)).nonzero()[0], histories.interactions
            rows = rows.where(rows.items < trained)
            ratings[known] = self.model.ratings.predict(rows, known.searchsorted(starts), items[known].astype(np.int64))
        return ratings

    def _scorer(
        self, domain: str, histories: Histories, controls: Controls = _PLAIN, *, similar: bool = False
    ) -> Scorer:
        items, queries = self.catalog[domain], None
        strategies: list[Strategy] = ["popular"] * len(histories)
        if items.ranker and len(histories.items):
            blend = items.ranker.blend
            queries = blend.affinities(histories) if similar else blend.queries(histories)
            for user, group in enumerate(queries.groups.tolist()):
                if blend.personal[group]:
                    strategies[user] = "similar" if similar else _STRATEGIES[group]
        since = self.recent_from(controls.at) if controls.popularity == "recent" else None
        is_personal = strategies.count("popular") < len(strategies)
        return Scorer(items, strategies, queries if is_personal else None, self.counts.get(domain, _NO_LIKES), since)

    def _stand_ins(self, domain: str, position: int) -> Ints:
        """The item itself, or for a new one, trained items from its categories."""
        items = self.catalog[domain]
        if position < items.trained:
            return np.array([position])
        samples = map(items.new_items.sample, items.groups.categories[items.group_at[position]])
        return np.concatenate([np.empty(0, int), *(each[:: len(each) // _STAND_INS + 1] for each in samples)])
