"""Scores a model on some cases, beside simple baselines and beside models that had only one domain to learn from."""

from collections.abc import Mapping

from crossrec.data.dataset import Dataset
from crossrec.models.blend import UserGroup
from crossrec.models.model import Model, empty_model
from crossrec.reports import RankingEntry, RatingEntry
from crossrec_training.evaluation.cases import END_OF_TIME, Cases, Segment
from crossrec_training.evaluation.metrics import ranking_entry, rating_entry
from crossrec_training.evaluation.replay import Replay, rating_errors


def report_ranking(
    replay: Replay, cases: Mapping[Segment, Cases], single_domain: Model | None = None
) -> list[RankingEntry]:
    bestsellers, entries = Replay(replay.timeline, empty_model()), []
    alone = Replay(replay.timeline, single_domain or empty_model())
    for (domain, group), each in cases.items():
        ranked = {"model": replay.recommend(domain, each), "popularity": bestsellers.recommend(domain, each)}
        if each.targets.times[0] != END_OF_TIME:
            ranked["live_bestsellers"] = bestsellers.recommend(domain, each, "recent")
        if single_domain and group == UserGroup.COLD:
            ranked["single_domain"] = ranked["popularity"]
        elif group == UserGroup.WARM and domain in alone.model.rankers:
            ranked["single_domain"] = alone.recommend(domain, each)
        entries.append(ranking_entry(Segment(domain, group), each, ranked, blend=_weights(replay.model, domain, group)))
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


def report_ratings(
    model: Model, dataset: Dataset, cases: Mapping[Segment, Cases], single_domain: Mapping[str, Model] | None = None
) -> list[RatingEntry]:
    entries = []
    for (domain, group), each in cases.items():
        errors = {
            "model": rating_errors(model, dataset, domain, each),
            "item_average": rating_errors(model, dataset, domain, each.with_events(each.histories.items < 0)),
        }
        if single_domain is not None and group == UserGroup.COLD:
            errors["single_domain"] = errors["item_average"]
        elif single_domain and group == UserGroup.WARM and domain in single_domain:
            own = each.with_events(each.histories.within(dataset.items.span_of(domain)))
            errors["single_domain"] = rating_errors(single_domain[domain], dataset, domain, own)
        entries.append(rating_entry(Segment(domain, group), each, errors))
    return entries


def _weights(model: Model, domain: str, group: UserGroup) -> dict[str, list[float]]:
    weights = ranker.blend.weights if (ranker := model.rankers.get(domain)) else {}
    return {name: rows[group].tolist() for name, rows in weights.items() if rows[group].any()}
