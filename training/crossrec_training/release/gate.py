"""The release gate: reasons to keep a new version from replacing the live one. In doubt, it refuses."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

from crossrec import clock
from crossrec.checkpoint.contents import Checkpoint, is_finite
from crossrec.models.model import Model
from crossrec.reports import Entry, Interval, Report
from crossrec_training.options import MODEL_OPTIONS
from crossrec_training.release.comparison import FEWEST_USERS, NDCG, RMSE, Comparison
from crossrec_training.run import Run

_MOST_OF_THE_LOG = 0.5
_NEARLY_ALL = 0.9
_MINOR_DOMAIN = 0.05  # the share of all likes below which a domain may shrink unremarked


def judge(run: Run, new: Checkpoint, comparisons: Sequence[Comparison | None]) -> str | None:
    """Why the new version should not go live, or None. A first version need only be finite."""
    if not is_finite(new.model):
        return "the refit has weights that are not finite"
    if run.live is None:
        return None
    if lost := _lost_data(new, run.live):
        return lost
    objections = list(_against_baselines(new.provenance.report))
    made = [each for each in comparisons if each]
    for comparison in made:
        objections += comparison.objections(new.model, run.live.model, _unseen_after(run, run.live))
    if not made and not _is_routine(new, run.live):
        objections.append(
            "there are too few users to compare it with the live version, which had other options or more data"
        )
    return "; ".join(objections) or None


def _lost_data(new: Checkpoint, live: Checkpoint) -> str | None:
    old, now = _likes_by_domain(live.model), _likes_by_domain(new.model)
    total = sum(old.values())
    counts = [("the log", "likes", sum(now.values()), total)]
    counts += [(name, "likes", now[name], old[name]) for name in now if old.get(name, 0) > _MINOR_DOMAIN * total]
    if not total:
        counts.append(("the log", "events", new.provenance.report.events, live.provenance.report.events))
    for part, unit, left, before in counts:
        if left < _MOST_OF_THE_LOG * before:
            return (
                f"most of {part} is gone: it has {left:,.0f} {unit}, and the live version was trained on {before:,.0f}"
            )
    return None


def _likes_by_domain(model: Model) -> dict[str, float]:
    return {name: float(model.likes[model.items.span_of(name)].sum()) for name in model.items.domains}


def _is_routine(new: Checkpoint, live: Checkpoint) -> bool:
    """Whether it was made as the live version was, from at least about as much."""
    has_same_options = all(
        new.provenance.settings.get(name) == live.provenance.settings.get(name) for name in MODEL_OPTIONS
    )
    return has_same_options and bool(new.model.likes.sum() >= _NEARLY_ALL * live.model.likes.sum())


def _unseen_after(run: Run, live: Checkpoint) -> int:
    """The arrival time after which events are news to the live version.

    After an import was undone and repeated, those that it was trained on look new too. Then none counts.
    """
    dataset, trained_at = run.dataset, live.provenance.snapshot_at
    older = dataset.events * (dataset.arrivals <= trained_at).sum() / max(len(dataset.arrivals), 1)
    return trained_at if older >= _NEARLY_ALL * live.provenance.report.events else clock.LATEST


def _against_baselines(report: Report) -> Iterator[str]:
    entries = len(report.ranking) + len(report.ratings)
    for each in report.ranking:
        ours, theirs = each.model.ndcg.value, each.popularity.ndcg.value
        if _is_worse(each, each.model.ndcg, theirs, entries) and ours < (1 - 2 * NDCG.tolerated) * theirs:
            yield f"in {each.domain}, NDCG@10 for {each.group} users is {ours:.4f}, and popularity's is {theirs:.4f}"
    for one in report.ratings:
        ours, theirs = one.model.rmse.value, one.item_average.rmse.value
        if _is_worse(one, one.model.rmse, theirs, entries) and ours > (1 + 2 * RMSE.tolerated) * theirs:
            yield f"in {one.domain}, RMSE for {one.group} users is {ours:.4f}, and the item average's is {theirs:.4f}"


def _is_worse(entry: Entry, ours: Interval, theirs: float, entries: int) -> bool:
    """A report's verdict is for one entry. Among many, some would be `worse` by chance, so more is asked of each."""
    if entry.versus_baseline != "worse" or entry.users < FEWEST_USERS or ours.high is None:
        return False
    for_one, for_all = (NormalDist().inv_cdf(1 - 0.025 / count) for count in (1, entries))
    return abs(ours.value - theirs) > (ours.high - ours.value) * (for_all / for_one - 1)
