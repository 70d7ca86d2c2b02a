"""Searches the settings of each ranking model in turn."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from crossrec.models.base import RankingModel
from crossrec.models.blend import UserGroup
from crossrec_training.evaluation.cases import Segment
from crossrec_training.models.registry import spec_of, split_name
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.blending import Signal, blend, signals_of
from crossrec_training.tuning.early_stopping import EarlyStopping
from crossrec_training.tuning.effort import Effort
from crossrec_training.tuning.samples import Sample, SignalScores
from crossrec_training.tuning.search import Trial

Trials = dict[str, Trial[Any, RankingModel]]

_GROUP_WEIGHTS = {
    UserGroup.WARM: 1.0,
    UserGroup.COLD: 0.25,
    UserGroup.BASKET: 0.25,
}  # in the figure that the search improves
_USUAL_JUDGES = (UserGroup.WARM, UserGroup.COLD)
_WORTH_TUNING = 0.85  # the share of the best figure so far that a model's first fit must reach, to get any more
_ENOUGH_USERS = 400  # a sample with fewer counts for less


def search_models(
    effort: Effort,
    training: TrainingSet,
    names: list[str],
    samples: Mapping[Segment, Sample],
    budget_share: float,
    progress: Progress,
) -> Trials:
    """Each model's best trial. With no samples to judge on, each is fitted once with its starting settings."""
    run, done, total_cost = effort.run, 0.0, sum(spec_of(name).cost for name in names)
    samples = {segment: sample for segment, sample in samples.items() if segment.group in _GROUP_WEIGHTS}
    trials: Trials = {}
    others: dict[Segment, list[Signal]] = {}
    for name in names:
        spec, share = spec_of(name), spec_of(name).cost / total_cost
        part = progress.part(done, done := done + share, f"tuning {split_name(name)[0]}")
        space = spec.search_space(run.options, run.events)
        space = replace(space, start=effort.starting_settings(name, space.start, partial(_at_full_length, name)))
        if judged_on := {
            segment: sample
            for segment, sample in samples.items()
            if segment.group in (spec.judged_on or _USUAL_JUDGES)
            and segment.group in spec.groups
            and (space.axes or not spec.complements)
        }:
            # Later complements are judged beside the same models, which saves blending those again for each.
            others = others or {
                segment: _blended(sample, segment, trials) for segment, sample in samples.items() if spec.complements
            }
            beside = others if spec.complements else {}
            leaders = (
                each.quality
                for other, each in trials.items()
                if UserGroup.WARM in spec_of(other).groups and not spec_of(other).judged_on
            )
            worth_tuning = 0 if spec.complements or spec.judged_on else _WORTH_TUNING * max(leaders, default=0)
            attempt = partial(_attempt, effort, training, name, partial(_quality, judged_on, beside))
            trials[name] = effort.search(name, space, attempt, budget_share * share, part, worth_tuning)
        else:
            model = run.fit(spec.fit, training, training.bounds(split_name(name)[1]), space.start, part.of_epoch)
            trials[name] = Trial(space.start, run.set_aside(model), np.nan)
    return trials


def _at_full_length(name: str, settings: Any) -> Any:
    return _stopping_after(name, settings, None)


def _stopping_after(name: str, settings: Any, epoch: int | None) -> Any:
    return change(settings, epoch) if (change := spec_of(name).stopping_after) else settings


def _attempt(
    effort: Effort, training: TrainingSet, name: str, judge: Any, settings: Any, progress: Progress
) -> Trial[Any, RankingModel]:
    spec, stopping = spec_of(name), EarlyStopping(judge, progress, bool(spec_of(name).stopping_after))
    effort.run.fit(spec.fit, training, training.bounds(split_name(name)[1]), settings, stopping)
    best, model = stopping.best, effort.run.set_aside(stopping.best_model)
    return Trial(_stopping_after(name, settings, best.epoch), model, best.quality, stopping.curve)


def _quality(samples: Mapping[Segment, Sample], beside: Mapping[Segment, list[Signal]], model: RankingModel) -> float:
    """The weighted geometric mean over the samples of the best figure that the model's signals reach."""
    figures = [
        blend(sample, [*signals_of(sample, "model", model), *beside.get(segment, [])], steps=(0.5, 0.2)).quality
        for segment, sample in samples.items()
    ]
    weights = [
        _GROUP_WEIGHTS[group] * min(sample.cases.user_count, _ENOUGH_USERS) for (_, group), sample in samples.items()
    ]
    return float(np.exp(np.average(np.log(np.maximum(figures, 1e-4)), weights=weights)))


def _blended(sample: Sample, segment: Segment, trials: Trials) -> list[Signal]:
    """The models that have been searched so far, as one signal."""
    usable = {name: trial.fitted for name, trial in trials.items() if segment.group in spec_of(name).groups}
    signals = [signal for name, model in usable.items() for signal in signals_of(sample, name, model)]
    weights, total = (
        blend(sample, signals, steps=(0.5,)).weights,
        SignalScores(np.zeros(len(sample.cases), np.float32), np.zeros_like(sample.barred)),
    )
    for signal in signals:
        if signal.model in weights:
            total.add(signal.scores, weights[signal.model][signal.number])
    return [Signal("others", 0, 1, total, personal=True)]
