"""The release gate: reasons to keep a new model from going live.

A candidate has seen less data than the live version did, and validation is noisy. So only a loss that is both
large and beyond chance refuses one.
"""

from collections.abc import Iterator

import numpy as np

from crossrec.arrays import Flags, Floats, Ints
from crossrec.checkpoint.format import Checkpoint
from crossrec.scoring.model import Model
from crossrec.scoring.ranker import Group
from crossrec_training.evaluation import as_seen_by, predict_cases, rank_cases, rating_errors
from crossrec_training.figures import Entry
from crossrec_training.ranking import RankingCandidate
from crossrec_training.rating import RatingCandidate, case_errors
from crossrec_training.splits import Cases, Segment, Split
from crossrec_training.statistics import estimate

_TOLERATED_NDCG_LOSS, _TOLERATED_RMSE_RISE = 0.2, 0.03
_ERRORS = 3


def against_baselines(ranking: list[Entry], ratings: list[Entry]) -> Iterator[str]:
    for entry in (entry for entry in ranking if entry["versus_baseline"] == "worse"):
        ours, theirs = (entry[name]["ndcg"]["value"] for name in ("model", "popularity"))
        if ours < (1 - _TOLERATED_NDCG_LOSS) * theirs:
            yield (
                f"in {entry['domain']}, NDCG@10 for {entry['group']} users is {ours:.4f}, "
                f"and popularity's is {theirs:.4f}"
            )
    for entry in (entry for entry in ratings if entry["versus_baseline"] == "worse"):
        ours, theirs = (entry[name]["rmse"]["value"] for name in ("model", "item_average"))
        if ours > (1 + _TOLERATED_RMSE_RISE) * theirs:
            yield (
                f"in {entry['domain']}, RMSE for {entry['group']} users is {ours:.4f}, "
                f"and the item average's is {theirs:.4f}"
            )


def candidate_gains(candidate: RankingCandidate) -> dict[Segment, Floats]:
    """The NDCG of each warm case, which is all that the gate needs of the candidate."""
    split = candidate.split
    return {
        segment: rank_cases(
            candidate.ranker(candidate.plan, segment.domain), Cases.of(split, rows), split.dataset.histories.items[rows]
        ).ndcg
        for segment, rows in split.held_out.items()
        if segment.group == Group.WARM
    }


def against_ranking(split: Split, gains: dict[Segment, Floats], refit: Model, live: Checkpoint) -> Iterator[str]:
    index = split.dataset.items
    for segment, ours in gains.items():
        rows = split.held_out[segment]
        name, cases, items = index.domains[segment.domain], Cases.of(split, rows), split.dataset.histories.items[rows]
        # The refit has seen these likes, so it should do at least as well.
        if loss := _ndcg_loss(rank_cases(refit.rankers[name], cases, items).ndcg, ours, cases.owners):
            yield f"in {name}, the refit disagrees with its candidate: {loss}"
        if (fresh := _fresh(split, rows, name, refit, live)).any():
            cases = Cases.of(split, rows[fresh])
            theirs = rank_cases(live.model.rankers[name], *as_seen_by(live.model, index, cases, items[fresh])).ndcg
            if loss := _ndcg_loss(ours[fresh], theirs, cases.owners):
                yield f"in {name}, it ranks recent events worse than the live version: {loss}"


def against_ratings(candidate: RatingCandidate, refit: Model, live: Checkpoint) -> Iterator[str]:
    split = candidate.split
    index = split.dataset.items
    for segment, rows in split.held_out.items():
        if segment.group != Group.WARM or refit.ratings is None:
            continue
        name, cases = index.domains[segment.domain], Cases.of(split, rows)
        ours = case_errors(candidate.model, split, segment, cases)
        if rise := _rmse_rise(case_errors(refit.ratings, split, segment, cases), ours, cases.owners):
            yield f"in {name}, the refit disagrees with its candidate: {rise}"
        if live.model.ratings:
            items = index.numbers_in(live.model.items)[split.dataset.histories.items[rows]]
            if (fresh := _fresh(split, rows, name, refit, live) & (items >= 0)).any():
                cases, _ = as_seen_by(live.model, index, Cases.of(split, rows[fresh]), items[:0])
                theirs = rating_errors(
                    predict_cases(live.model.ratings, cases, items[fresh]), split.dataset, segment.domain, cases.rows
                )
                if rise := _rmse_rise(ours[fresh], theirs, cases.owners):
                    yield f"in {name}, it predicts recent ratings worse than the live version: {rise}"


def _fresh(split: Split, rows: Ints, domain: str, refit: Model, live: Checkpoint) -> Flags:
    """The held-out rows that the live version has not seen either.

    If the likes that it was trained on have gone from the log, they may be among the later ones, as after an import
    was undone and repeated. It would then be tested on its own training data, so no row counts.
    """
    dataset, ranker = split.dataset, live.model.rankers.get(domain)
    span, histories = dataset.items.span(dataset.items.domain_numbers[domain]), dataset.histories
    fresh = dataset.arrivals > live.provenance.snapshot_at
    weights = histories.weights * ((histories.items >= span.start) & (histories.items < span.stop))
    # Scaled up to all the users, of whom the leader of a team has only some.
    remaining = refit.likes[span].sum() * weights[~fresh].sum() / max(weights.sum(), 1e-9)
    return fresh[rows] & bool(ranker and remaining >= 0.9 * live.model.likes[ranker.blend.target].sum())


def _ndcg_loss(ours: Floats, theirs: Floats, owners: Ints) -> str | None:
    clear = ours.mean() < (1 - _TOLERATED_NDCG_LOSS) * theirs.mean() and estimate(theirs - ours, owners).exceeds(
        0, _ERRORS
    )
    return f"NDCG@10 {ours.mean():.4f} against {theirs.mean():.4f}" if clear else None


def _rmse_rise(ours: Floats, theirs: Floats, owners: Ints) -> str | None:
    our_rmse, their_rmse = (np.sqrt(np.mean(errors**2)) for errors in (ours, theirs))
    clear = our_rmse > (1 + _TOLERATED_RMSE_RISE) * their_rmse and estimate(ours**2 - theirs**2, owners).exceeds(
        0, _ERRORS
    )
    return f"RMSE {our_rmse:.4f} against {their_rmse:.4f}" if clear else None
