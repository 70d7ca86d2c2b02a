"""An update keeps all that tuning chose for the live version, and only brings its weights up to date.

The live weights have seen the latest events, so nothing can be validated from them, and the report is kept too.
"""

from dataclasses import replace
from typing import Any

from crossrec.checkpoint.contents import Checkpoint
from crossrec.reports import Report
from crossrec_training.evaluation.splits import split_log
from crossrec_training.models.base import WarmStart
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.options import MODEL_OPTIONS
from crossrec_training.release.comparison import Comparison, Scoreboard
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.tuning.plans import RankingPlan
from crossrec_training.tuning.warm_starts import EarlierFits

_FEWEST_EVENTS = 50_000  # tuning on fewer takes little time
_MOST_GROWTH = 1.25  # since the last tuning: of any domain's likes, the ratings, or the catalog's words
_LEAST_KEPT = 0.99  # of the live version's events; more that are gone would linger in its weights
_UPDATES_IN_A_ROW = 6  # so a daily retrain tunes once a week
_EVENTS_TO_COMPARE_ON = 1_000_000  # they give as many cases as more would
_NOTE = "This version is an update, and has the settings and figures of"


def tuning_record(run: Run, everything: TrainingSet) -> dict[str, Any]:
    """What a version that was tuned stores, for later runs to decide on."""
    return {"tuned_on": _measures(run, everything), "updates": 0}


def is_enough(run: Run, everything: TrainingSet) -> bool:
    """Whether the options are the live version's, and the data is much like what that was tuned on."""
    if run.live is None or run.options.retune or run.events < _FEWEST_EVENTS:
        return False
    live, settings = run.live, run.live.provenance.settings
    before, now = settings.get("tuned_on", {}), _measures(run, everything)
    return (
        before.keys() == now.keys()
        and all(before[name] / _MOST_GROWTH <= now[name] <= before[name] * _MOST_GROWTH for name in now)
        and all(settings.get(name) == getattr(run.options, name) for name in ("seed", *MODEL_OPTIONS))
        and settings["updates"] < _UPDATES_IN_A_ROW
        and (settings["searched_on"] is not None or run.options.budget == 0)
        and run.dataset.events * (1 - _new_share(run, live)) >= _LEAST_KEPT * live.provenance.report.events
    )


def from_live_weights(run: Run, live: Checkpoint, plan: RankingPlan, everything: TrainingSet) -> dict[str, WarmStart]:
    rankers = live.model.rankers
    fitted = {name: rankers[domain].blend.models[name] for domain, each in plan.blends.items() for name in each.weights}
    return EarlierFits(run, live.model, fitted).hand_over(everything, _new_share(run, live))


def kept_report(live: Checkpoint) -> Report:
    report = live.provenance.report
    is_first = live.provenance.settings["updates"] == 0
    return replace(report, notes=report.notes + [f"{_NOTE} {live.provenance.version}."] * is_first)


def comparisons(run: Run) -> list[Comparison]:
    """With no validation model, the gate sets the update beside the live version itself."""
    boards, dataset = [], run.dataset.sample(_EVENTS_TO_COMPARE_ON)
    if run.sizes.likes.any():
        split = split_log(dataset, ONE_PROCESS, run.options.seed)
        boards.append(Scoreboard.for_ranking(split.timeline(split.report.values()), split.report))
    if run.sizes.ratings.any():
        split = split_log(dataset, ONE_PROCESS, run.options.seed, rated=True)
        boards.append(Scoreboard.for_ratings(dataset, split.report))
    return [Comparison(board, None, None) for board in boards if board.has_enough_users]


def _measures(run: Run, everything: TrainingSet) -> dict[str, float]:
    index = everything.items
    likes = {f"likes in {name}": float(everything.likes[index.span_of(name)].sum()) for name in index.domains}
    return likes | {"ratings": int(run.sizes.ratings.sum()), "words": len(everything.vocabulary)}


def _new_share(run: Run, live: Checkpoint) -> float:
    return float((run.dataset.arrivals > live.provenance.snapshot_at).mean())
