"""The engine's entry points. Routes, export, the report, the release gate and `evaluate` all get their lists here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats, Ints, offsets
from crossrec.data.histories import NO_TIME, Histories
from crossrec.data.item_features import ItemGroup
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.data.words import NO_WORDS, ItemText
from crossrec.engine.buy_again import select_repeats
from crossrec.engine.candidates import Candidates, Strategy
from crossrec.engine.catalog import Catalog
from crossrec.engine.controls import Controls
from crossrec.engine.live_counts import LikeChanges, LiveCounts
from crossrec.engine.reasons import Reason, find_reasons
from crossrec.engine.retrieval import pool_for_reranker
from crossrec.engine.scoring import Scorer
from crossrec.engine.selection import allowed_by, select
from crossrec.models.blend import UserGroup
from crossrec.models.inputs import LiveItems
from crossrec.models.model import Model
from crossrec.models.scan import Filter

RECENT_DAYS = 7.0
Task = Literal["recommend", "similar", "baskets"]
_STRATEGIES: dict[Task, Strategy | None] = {"recommend": None, "similar": "similar", "baskets": "bought_together"}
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

    def with_texts(self, domain: str, texts: Mapping[str, ItemText]) -> Self:
        """Takes the texts of items that are new to the model, by id."""
        return replace(self, catalog=self.catalog.with_domain(self.catalog[domain].with_texts(texts)))

    def with_likes(self, index: ItemIndex, changes: LikeChanges) -> Self:
        """Counts likes of items that `index` numbers, and adds those of its items that the catalog lacks."""
        catalog = self.catalog
        for number, domain in enumerate(index.domains):
            span = index.span(number)
            catalog = catalog.with_domain(catalog[domain].including(index.ids(np.arange(span.start, span.stop)))[0])
        return replace(self, catalog=catalog).counting(
            changes._replace(items=catalog.renumbering(index)[changes.items])
        )

    def counting(self, changes: LikeChanges, at: int | None = None) -> Self:
        """Counts likes of items that the catalog numbers."""
        counts = dict(self.counts)
        for domain in self.catalog.domains:
            positions = self.catalog.positions(domain, changes.items)
            if len(own := (positions != UNKNOWN).nonzero()[0]):
                before = counts.get(domain, _NO_LIKES)
                counts[domain] = before.with_changes(changes._replace(items=positions).take(own), self.recent_from(at))
        return replace(self, counts=counts)

    def with_trained_likes(self) -> Self:
        """With no item below its likes at training. That stands in where a log is too large to count anew."""
        counts = dict(self.counts)
        for number, domain in enumerate(self.model.items.domains):
            counts[domain] = counts.get(domain, _NO_LIKES).at_least(self.model.likes[self.model.items.span(number)])
        return replace(self, counts=counts)

    def recommend(self, domain: str, histories: Histories, controls: Controls = _PLAIN) -> Candidates:
        """Each user's best items. What they have rejected stays out, and so does what they have unless asked for."""
        scorer = self._scorer(domain, histories, controls)
        allowed = self._allowed(scorer, histories, controls)
        if not controls.only_repeats:
            return select(scorer, allowed, controls)
        positions = self.catalog.positions(domain, histories.items)
        return select_repeats(scorer, allowed, histories, positions, controls.moments(len(histories)), controls)

    def bought_together(self, domain: str, carts: Histories, controls: Controls = _PLAIN) -> Candidates:
        """What goes into the same order as each cart's items. A rejection in a cart only keeps that item out."""
        scorer = self._scorer(domain, carts.where(carts.weights > 0), controls, "baskets")
        return select(scorer, self._allowed(scorer, carts, controls._replace(include_seen=False)), controls)

    def similar(self, source: str, positions: Ints, domain: str, controls: Controls = _PLAIN) -> Candidates:
        """For each of some items in the domain `source`, the items of `domain` that a like of it raises most."""
        stand_ins = [self.catalog.numbers(source, self._stand_ins(source, position)) for position in positions.tolist()]
        starts, now = offsets([len(each) for each in stand_ins]), controls.earliest_moment()
        scorer = self._scorer(domain, Histories.of_likes(starts, np.concatenate(stand_ins), now), controls, "similar")
        itself = positions if source == domain else np.full_like(positions, UNKNOWN)
        return select(scorer, allowed_by(scorer, np.arange(len(positions) + 1), itself, controls), controls)

    def examples(
        self, domain: str, histories: Histories, extra: Ints, controls: Controls, *, baskets: bool
    ) -> Candidates:
        """What a re-ranker learns from: the pool that it would get, and then the allowed `extra` positions.

        The scores are the first stage's.
        """
        scorer = self._scorer(domain, histories, controls, "baskets" if baskets else "recommend")
        allowed = self._allowed(scorer, histories, controls)
        positions = allowed.distinct(np.hstack([pool_for_reranker(scorer, allowed, controls.k), extra]))
        return scorer.first_stage(positions)._replace(signals=scorer.signals(positions))

    def rerank(
        self, domain: str, history: Histories, ids: Sequence[str], controls: Controls = _PLAIN
    ) -> tuple[Candidates, list[str]]:
        """Orders some distinct ids for one user, without the unavailable ones. Also returns those that are unknown."""
        items = self.catalog[domain]
        positions = items.positions(ids)
        known = positions[positions != UNKNOWN]
        available = known[items.groups.available[items.group_at[known]]]
        ranked = self._scorer(domain, history, controls).score(available[None]).best(len(available))
        return ranked, [ids[n] for n in (positions == UNKNOWN).nonzero()[0].tolist()]

    def explain(self, domain: str, history: Histories, listed: Candidates, controls: Controls) -> list[list[Reason]]:
        """The reasons for each item in one user's list."""
        positions, ranker = listed.of_user(0)[0], self.catalog[domain].ranker
        if ranker is None or listed.strategies[0] == "popular" or controls.only_repeats or not len(positions):
            return [[] for _ in positions]

        def score(histories: Histories) -> Floats:
            scorer = self._scorer(domain, histories, controls._replace(popularity=None))
            return scorer.score(np.tile(positions, (len(histories), 1))).scores

        return find_reasons(score, history, controls.earliest_moment())

    def predict(self, histories: Histories, starts: Ints, items: Ints) -> Floats:
        """Unclipped ratings, NaN where the model has none. User u is asked about `items[starts[u]:starts[u + 1]]`."""
        model, rows, ratings = self.model, histories.interactions, np.full(len(items), np.nan, np.float32)
        if model.ratings and model.rating_context:
            known = (items != UNKNOWN).nonzero()[0]
            asked = (known.searchsorted(starts), items[known].astype(np.int64))
            ratings[known] = model.rating_context.predict(model.ratings, rows, *asked, self.catalog.new_words)
        elif model.ratings:
            known = ((items != UNKNOWN) & (items < len(model.items))).nonzero()[0]
            asked = (known.searchsorted(starts), items[known].astype(np.int64))
            ratings[known] = model.ratings.predict(rows.where(rows.items < len(model.items)), *asked)
        return ratings

    @cached_property
    def _standstill(self) -> int:
        """When the default moment stops. A log that stays silent is not being fed, and its last trends still hold."""
        latest = max((counts.busy_until for counts in self.counts.values()), default=NO_TIME)
        return clock.LATEST if latest == NO_TIME else latest + clock.DAY

    def _scorer(self, domain: str, histories: Histories, controls: Controls, task: Task = "recommend") -> Scorer:
        items, counts = self.catalog[domain], self.counts.get(domain, _NO_LIKES)
        strategies, period = list[Strategy](["popular"] * len(histories)), None
        if controls.popularity == "recent":
            period = (self.recent_from(controls.earliest_moment()), controls.earliest_moment())
        ranker = items.ranker
        if ranker is None:
            return Scorer(items, strategies, counts, period)
        reranker = {"recommend": ranker.reranker, "baskets": ranker.basket_reranker}.get(task)
        at = min(clock.now(), self._standstill) if controls.at is None else controls.earliest_moment()
        moments = np.full(len(histories), at if controls.at is None else controls.at)
        trends = partial(counts.trends, items.size, at, with_later=controls.at is None)
        live = LiveItems(self.catalog.new_span(domain), self.catalog.new_words, trends)
        blend, users = ranker.blend, ranker.blend.prepare(histories, moments, live)
        queries = blend.affinities(users) if task == "similar" else blend.queries(users, baskets=task == "baskets")
        reranked = []
        for user, group in enumerate(queries.groups.tolist()):
            if blend.personal[group]:
                strategies[user] = _STRATEGIES[task] or ("personalized" if group == UserGroup.WARM else "cross_domain")
            if reranker and reranker.groups[group] and (blend.personal[group] or controls.popularity is None):
                reranked.append(user)
        personal = queries if strategies.count("popular") < len(strategies) else None
        return Scorer(items, strategies, counts, period, users, personal, reranker if reranked else None, reranked)

    def _allowed(self, scorer: Scorer, histories: Histories, controls: Controls) -> Filter:
        rows, keeps_owned = histories.interactions, controls.include_seen or controls.only_repeats
        hidden = (rows.rejected if keeps_owned else rows.rejected | rows.owned).nonzero()[0]
        positions = self.catalog.positions(scorer.items.domain, rows.items[hidden])
        return allowed_by(scorer, hidden.searchsorted(rows.starts), positions, controls)

    def _stand_ins(self, domain: str, position: int) -> Ints:
        """The item itself, or for a new one with no known word, trained items from its categories."""
        items = self.catalog[domain]
        if position < items.trained or len(items.new_words.get(items.new_ids[position - items.trained], NO_WORDS)[0]):
            return np.array([position])
        samples = map(items.new_items.sample, items.groups.categories[items.group_at[position]])
        return np.concatenate([np.empty(0, int), *(each[:: len(each) // _STAND_INS + 1] for each in samples)])
