"""The engine's entry points. Routes, export, the report, the release gate and `evaluate` all get their lists here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats, Ints, offsets
from crossrec.data.attributes import AttributeTypes
from crossrec.data.histories import NO_TIME, Histories
from crossrec.data.item_features import ItemGroup
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.data.user_rows import UserRows
from crossrec.data.words import ItemText
from crossrec.engine.buy_again import repeats_of
from crossrec.engine.candidates import Candidates, Strategy
from crossrec.engine.catalog import Catalog
from crossrec.engine.controls import Controls
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.engine.live_counts import LikeChanges, LiveCounts
from crossrec.engine.reasons import AppliedRule, Reason, find_reasons, find_rules
from crossrec.engine.retrieval import retrieve
from crossrec.engine.scoring import Scorer
from crossrec.engine.selection import select
from crossrec.engine.sources import JoinedDomains, Source, Sources
from crossrec.models.allowed import Allowed
from crossrec.models.base import NOTHING
from crossrec.models.blend import UserGroup
from crossrec.models.inputs import RECENT_EVENTS, LiveItems
from crossrec.models.model import Model, empty_model

RECENT_DAYS = 7.0
Task = Literal["recommend", "similar", "baskets"]
_STRATEGIES: dict[Task, Strategy | None] = {"recommend": None, "similar": "similar", "baskets": "bought_together"}
_STAND_INS = 32  # trained items from each category that speak for a new one
_PRIOR_LIKES = 4  # a user is taken to have so many more, spread over the domains as everyone's are
_NO_LIKES = LiveCounts(np.empty(0))
_PLAIN = Controls()


@dataclass(frozen=True)
class Engine:
    """A model with the catalog and the live counts at one moment. It never changes: an update gives a new engine.

    Histories hold the item numbers of `catalog`, and lists hold positions in a domain, or in several `joined` ones.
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

    def with_attributes(self, domain: str, given: Mapping[str, Mapping[str, Any]], types: AttributeTypes) -> Self:
        return replace(self, catalog=self.catalog.with_domain(self.catalog[domain].with_attributes(given, types)))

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

    def joined(self, domains: str | Sequence[str]) -> JoinedDomains:
        return JoinedDomains([self.catalog[name] for name in ([domains] if isinstance(domains, str) else domains)])

    def recommend(
        self,
        domains: str | Sequence[str],
        histories: Histories,
        controls: Controls = _PLAIN,
        shown: UserRows | None = None,
    ) -> Candidates:
        """Each user's best items. What they have rejected stays out, and so does what they have unless asked for.

        So do the items that each has been `shown` before.
        """
        if not controls.max_per or len(histories) == 1:
            return select(self._sources(domains, histories, controls, shown), controls)
        alone = []
        for user in np.arange(len(histories))[:, None]:
            own = controls._replace(at=controls.at[user]) if isinstance(controls.at, np.ndarray) else controls
            alone.append(self.recommend(domains, histories.of_users(user), own, shown and shown.of_users(user)))
        return Candidates.stacked(alone)

    def bought_together(self, domain: str, carts: Histories, controls: Controls = _PLAIN) -> Candidates:
        """What goes into the same order as each cart's items. A rejection in a cart only keeps that item out."""
        scorer = self._scorer(domain, carts.where(carts.weights > 0), controls, "baskets")
        return select(Sources([self._source(scorer, carts.interactions, controls)]), controls)

    def similar(self, source: str, positions: Ints, domain: str, controls: Controls = _PLAIN) -> Candidates:
        """For each of some items in the domain `source`, the items of `domain` that a like of it raises most."""
        stand_ins = [self.catalog.numbers(source, self._stand_ins(source, position)) for position in positions.tolist()]
        starts, now = offsets([len(each) for each in stand_ins]), controls.earliest_moment()
        scorer = self._scorer(domain, Histories.of_likes(starts, np.concatenate(stand_ins), now), controls, "similar")
        itself = UserRows(np.arange(len(positions) + 1), self.catalog.numbers(source, positions))
        return select(Sources([self._source(scorer, itself, controls)]), controls)

    def examples(
        self, domain: str, histories: Histories, extra: Ints, controls: Controls, *, baskets: bool
    ) -> Candidates:
        """What a re-ranker learns from: the pool that it would get, and then the allowed `extra` positions.

        The scores are the first stage's.
        """
        scorer = self._scorer(domain, histories, controls, "baskets" if baskets else "recommend")
        allowed = self._source(scorer, _hidden(histories, controls), controls).allowed
        positions = allowed.distinct(np.hstack([retrieve(scorer, allowed, controls.k, as_pool=True), extra]))
        return scorer.first_stage(positions)._replace(signals=scorer.signals(positions))

    def rerank(
        self, domain: str, history: Histories, ids: Sequence[str], controls: Controls = _PLAIN
    ) -> tuple[Candidates, list[str]]:
        """Orders those of some distinct ids that the rules admit, for one user. Also returns such unknown ones."""
        positions, scorer = self.catalog[domain].positions(ids), self._scorer(domain, history, controls)
        given = scorer.score(np.append(positions[positions != UNKNOWN], NOTHING)[None])
        source = replace(self._source(scorer, UserRows(np.zeros(2, np.int64), positions[:0]), controls), given=given)
        ranked = select(Sources([source]), controls._replace(k=max(len(ids), 1)))
        if unknown := [ids[n] for n in (positions == UNKNOWN).nonzero()[0].tolist()]:
            blank, own = DomainCatalog.of(domain, empty_model()).including(unknown)
            admitted, excluded = blank.matching(controls.admission()).flags[own], set(controls.exclude)
            unknown = [each for each, passes in zip(unknown, admitted, strict=True) if passes and each not in excluded]
        return ranked, unknown

    def explain(
        self, domains: str | Sequence[str], history: Histories, listed: Candidates, controls: Controls
    ) -> tuple[list[list[Reason]], list[list[AppliedRule]]]:
        """The reasons for each item in one user's list, and the rules that moved it."""
        positions = listed.of_user(0)[0]
        rules = find_rules(self._sources(domains, history, controls), positions, controls)
        if listed.strategies[0] == "popular" or controls.only_repeats or not len(positions):
            return [[] for _ in positions], rules

        def score(histories: Histories) -> Floats:
            sources = self._sources(domains, histories, controls._replace(popularity=None))
            return sources.score(np.tile(positions, (len(histories), 1))).scores

        return find_reasons(score, history, controls.earliest_moment()), rules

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

    def most_liked_unlisted(self, domain: str, count: int) -> dict[str, float]:
        """The ids with the most likes among those that a domain's catalog lacks, if it has one."""
        items, likes = self.catalog[domain], self.counts.get(domain, _NO_LIKES).totals
        lacking = ((items.available & ~items.listed)[: len(likes)] & (likes > 1e-3) & items.listed.any()).nonzero()[0]
        most = lacking[np.argsort(-likes[lacking], kind="stable")[:count]]
        return dict(zip(items.ids(most), likes[most].round(2).tolist(), strict=True))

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
        if ranker is None or controls.bestsellers_only:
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

    def _sources(
        self, domains: str | Sequence[str], histories: Histories, controls: Controls, shown: UserRows | None = None
    ) -> Sources:
        names, hidden, sources = [domains] if isinstance(domains, str) else domains, _hidden(histories, controls), []
        for domain in names:
            source = self._source(
                self._scorer(domain, histories, controls), hidden.beside(shown) if shown else hidden, controls
            )
            if controls.only_repeats:
                source = repeats_of(source, histories, self.catalog.positions(domain, histories.items))
            sources.append(source)
        if len(names) > 1:
            priors = np.log(self._domain_chances(names, histories), dtype=np.float32)
            sources = [replace(each, log_prior=prior[:, None]) for each, prior in zip(sources, priors, strict=True)]
        return Sources(sources)

    def _source(self, scorer: Scorer, hidden: UserRows, controls: Controls) -> Source:
        items = scorer.items
        positions = self.catalog.positions(items.domain, hidden.items)
        allowed = Allowed(items.matching(controls.admission()), hidden.starts, positions)
        if controls.exclude:
            allowed = allowed.blocking(np.tile(items.positions(controls.exclude), (len(hidden), 1)))
        return Source(scorer, allowed, controls)

    def _domain_chances(self, domains: Sequence[str], histories: Histories) -> Floats:
        """(domains, users) how likely each user's next like is to be in each, by their latest events."""
        recent, overall = (
            histories.still_liked().last(RECENT_EVENTS),
            np.array([self.counts.get(name, _NO_LIKES).total + 1 for name in domains]),
        )
        inside = (self.catalog.positions(name, recent.items) != UNKNOWN for name in domains)
        likes = np.array([np.bincount(recent.users, recent.weights * each, len(recent)) for each in inside])
        likes = likes + _PRIOR_LIKES * overall[:, None] / overall.sum()
        chances: Floats = likes / likes.sum(axis=0)
        return chances

    def _stand_ins(self, domain: str, position: int) -> Ints:
        """The item itself, or for a new one with no known word, trained items from its categories."""
        items = self.catalog[domain]
        if position < items.trained or len(items.new_words.row(position - items.trained)[0]):
            return np.array([position])
        samples = map(items.new_items.sample, items.groups.categories[items.group_at[position]])
        return np.concatenate([np.empty(0, int), *(each[:: len(each) // _STAND_INS + 1] for each in samples)])


def _hidden(histories: Histories, controls: Controls) -> UserRows:
    rows = histories.interactions
    kept = (rows.rejected if controls.include_seen or controls.only_repeats else rows.rejected | rows.owned).nonzero()[
        0
    ]
    return UserRows(kept.searchsorted(rows.starts), rows.items[kept])
