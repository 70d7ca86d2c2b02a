"""Scores a model on some cases, beside simple baselines and beside models that had only one domain to learn from."""

from collections.abc import Mapping
from dataclasses import replace

from crossrec.data.dataset import Dataset
from crossrec.engine.controls import Controls
from crossrec.models.blend import UserGroup
from crossrec.models.model import Model, empty_model
from crossrec.reports import RankingEntry, RatingEntry
from crossrec_training.evaluation.cases import END_OF_TIME, MANY_REPEATS, Cases, Segment
from crossrec_training.evaluation.metrics import ranking_entry, rating_entry
from crossrec_training.evaluation.replay import RatingReplay, Replay
from crossrec_training.evaluation.splits import Timed

_REQUESTS_FOR_GAINS = 1_000


def report_ranking(
    replay: Replay, cases: Mapping[Segment, Cases], single_domain: Model | None = None
) -> list[RankingEntry]:
    bestsellers, entries = Replay(replay.timeline, empty_model()), []
    alone = Replay(replay.timeline, single_domain or empty_model())
    for (domain, group), each in cases.items():
        ranked = {"model": replay.recommend(domain, each), "popularity": bestsellers.recommend(domain, each)}
        if each.targets.times[0] != END_OF_TIME:
            ranked["live_bestsellers"] = bestsellers.recommend(domain, each, Controls(popularity="recent"))
        if single_domain and group == UserGroup.COLD:
            ranked["single_domain"] = ranked["popularity"]
        elif group == UserGroup.WARM and domain in alone.model.rankers:
            ranked["single_domain"] = alone.recommend(domain, each)
        more = {"blend": _weights(replay.model, domain, group), "reranked": _is_reranked(replay.model, domain, group)}
        entries.append(ranking_entry(Segment(domain, group), each, ranked, **more))
    return entries


def report_similar_items(replay: Replay, cases: Mapping[Segment, Cases]) -> list[RankingEntry]:
    """Whether what a user liked next is among the items that are similar to what they liked last."""
    bestsellers, index, entries = Replay(replay.timeline, empty_model()), replay.timeline.dataset.items, []
    for (domain, group), warm in cases.items():
        if group == UserGroup.WARM and len(each := warm.with_latest_like_only(index.span_of(domain))):
            ranked = {
                "model": replay.similar_items(domain, each),
                "popularity": bestsellers.similar_items(domain, each),
            }
            weights = _weights(replay.model, domain, UserGroup.SINGLE)
            entries.append(ranking_entry(Segment(domain, UserGroup.SINGLE), each, ranked, blend=weights))
    return entries


def report_carts(replay: Replay, timed: Mapping[str, Timed]) -> list[RankingEntry]:
    """Whether a line of an order is among the items that are bought together with a few of its others."""
    bestsellers, entries = Replay(replay.timeline, empty_model()), []
    for domain, each in ((domain, own.carts[1]) for domain, own in timed.items() if len(own.carts[1])):
        ranked = {
            "model": replay.bought_together(domain, each),
            "popularity": bestsellers.bought_together(domain, each),
        }
        more = {
            "blend": _weights(replay.model, domain, UserGroup.BASKET),
            "reranked": _is_reranked(replay.model, domain, UserGroup.BASKET),
        }
        entries.append(ranking_entry(Segment(domain, UserGroup.BASKET), each, ranked, **more))
    return entries


def note_repeats(timed: Mapping[str, Timed]) -> list[str]:
    shares = [f"{own.repeat_share:.0%} in {name}" for name, own in timed.items() if own.repeat_share >= MANY_REPEATS]
    note = (
        f"Much of what users choose is something that they have had before: {', '.join(shares)}. Lists leave that out "
        "by default: ask with include_seen to mix it in, or with only_repeats for a buy-again row."
    )
    return [note] if shares else []


def note_lone_domains(dataset: Dataset) -> list[str]:
    likes, domains = dataset.interactions.likes, dataset.items.domains
    liked = [name for name in domains if likes.within(dataset.items.span_of(name)).any()]
    return [
        f"No user of {name} has likes in another domain, so only words link it to them. Are the user ids the same?"
        for name in liked
        if len(liked) > 1 and not dataset.shared_users(name)
    ]


def report_model_gains(replay: Replay, cases: Mapping[Segment, Cases]) -> dict[str, dict[str, float]]:
    """For each domain and model, how far warm users' NDCG falls when that model is silenced, with no new tuning."""
    found = {}
    for (domain, group), warm in cases.items():
        if group == UserGroup.WARM and (ranker := replay.model.rankers.get(domain)) and len(ranker.blend.models) > 1:
            each = warm.some(_REQUESTS_FOR_GAINS)
            variants = {name: ranker.without(name) for name in ranker.blend.models} | {"": ranker}
            variants |= {"reranker": replace(ranker, reranker=None)} if ranker.reranker else {}
            figures = {}
            for name, variant in variants.items():
                model = replace(replay.model, rankers=replay.model.rankers | {domain: variant})
                figures[name] = each.mean(replay.with_variant(domain, model).recommend(domain, each).ndcg).mean
            found[domain] = {name: figures[""] - figure for name, figure in figures.items() if name}
    return found


def report_ratings(
    model: Model, dataset: Dataset, cases: Mapping[Segment, Cases], single_domain: Mapping[str, Model] | None = None
) -> list[RatingEntry]:
    replay, entries = RatingReplay.of(model, dataset), []
    for (domain, group), each in cases.items():
        errors = {
            "model": replay.errors(domain, each),
            "item_average": replay.errors(domain, each.with_events(each.histories.items < 0)),
        }
        if single_domain is not None and group == UserGroup.COLD:
            errors["single_domain"] = errors["item_average"]
        elif single_domain and group == UserGroup.WARM and domain in single_domain:
            own = each.with_events(each.histories.within(dataset.items.span_of(domain)))
            errors["single_domain"] = RatingReplay.of(single_domain[domain], dataset).errors(domain, own)
        entries.append(rating_entry(Segment(domain, group), each, errors))
    return entries


def _weights(model: Model, domain: str, group: UserGroup) -> dict[str, list[float]]:
    weights = ranker.blend.weights if (ranker := model.rankers.get(domain)) else {}
    return {name: rows[group].tolist() for name, rows in weights.items() if rows[group].any()}


def _is_reranked(model: Model, domain: str, group: UserGroup) -> bool:
    ranker = model.rankers.get(domain)
    reranker = ranker and (ranker.basket_reranker if group == UserGroup.BASKET else ranker.reranker)
    return bool(reranker and reranker.groups[group])
