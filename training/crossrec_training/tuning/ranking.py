"""Tunes the ranking models, on all domains together and on each alone, and plans each domain's blend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats
from crossrec.data.histories import NO_TIME
from crossrec.models.base import RankingModel
from crossrec.models.blend import UserGroup
from crossrec.reports import CurvePoint
from crossrec_training.evaluation.cases import Segment
from crossrec_training.evaluation.splits import Split
from crossrec_training.models.registry import MODELS, single_domain_name, spec_of
from crossrec_training.run import Run
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.blending import (
    Signal,
    Weights,
    blend,
    case_ranks,
    is_informative,
    is_proven,
    signals_of,
    steady_blend,
)
from crossrec_training.tuning.effort import Effort, single_domain_shares
from crossrec_training.tuning.model_search import Trials, search_models
from crossrec_training.tuning.plans import BlendPlan, RankingPlan
from crossrec_training.tuning.samples import Sample, gains

_FEWEST_USERS = 20  # in a segment, for its weights to be chosen on it
_FEWEST_SHARED_USERS = 3  # with fewer, no domain is thought to tell of another
_HALF_LIVES = (1 / 2, 1 / 16, 1 / 128)  # of a like in a history, as shares of the median like's age


@dataclass(frozen=True)
class TunedRanking:
    plan: RankingPlan
    single_domain_plan: RankingPlan  # what each domain could do without the others
    models: dict[str, RankingModel]  # fitted on the split's training set, with the plans' settings
    curve: list[CurvePoint]


class _Choice(NamedTuple):
    weights: dict[UserGroup, Weights]
    half_life: float | None = None
    gains: Floats = np.empty(0)  # on the warm group's tuning cases


def tune_ranking(run: Run, split: Split, progress: Progress) -> TunedRanking:
    effort, training, samples = Effort(run), split.training, _samples(run, split)
    names = [name for name in MODELS if run.options.ranker in ("blend", name)]
    sizes = {name: float(training.likes[training.items.span_of(name)].sum()) for name in training.items.domains}
    testable = {name: size for name, size in sizes.items() if Segment(name, UserGroup.WARM) in samples}
    shares = single_domain_shares(testable) if np.count_nonzero(list(sizes.values())) > 1 else {}

    joint_share = 0.5 if shares else 1
    trials = search_models(effort, training, names, samples, joint_share, progress.part(0, done := 0.85 * joint_share))
    # A domain alone gets the same search, so that "do other domains help?" has a fair answer.
    names_alone = {}
    for domain, share in shares.items():
        own = {segment: sample for segment, sample in samples.items() if segment == Segment(domain, UserGroup.WARM)}
        usable = [name for name in names if UserGroup.WARM in MODELS[name].groups]
        personal = [single_domain_name(name, domain) for name in usable if MODELS[name].scorer.personal]
        part = progress.part(done, done := done + 0.85 * share / 2)
        trials |= search_models(effort, training, personal, own, share / 2, part)
        names_alone[domain] = personal + [name for name in usable if not MODELS[name].scorer.personal]

    progress, planner = progress.part(0.85, 1, "blending"), _Planner(run, split, samples, trials)
    blends, blends_alone = {}, {}
    for n, domain in enumerate(domains := list(split.cuts)):
        progress(n / len(domains))
        choice = planner.for_known_users(domain, names)
        if domain in names_alone:
            alone = planner.for_known_users(domain, names_alone[domain])
            blends_alone[domain] = _plan(alone)
            # Other domains tell more after the refit than here, where some users have given up one of them.
            if is_proven(samples[Segment(domain, UserGroup.WARM)], alone.gains - choice.gains):
                choice = alone
        cold = planner.for_cold_users(domain, names, choice.half_life)
        blends[domain] = _plan(choice._replace(weights=choice.weights | {UserGroup.COLD: cold}))
    settings = {name: trial.settings for name, trial in trials.items()}
    plan, plan_alone = (
        RankingPlan({d: each for d, each in found.items() if each.weights}, settings)
        for found in (blends, blends_alone)
    )
    curve = next((trials[name].curve for name in names if any(point.epoch > 1 for point in trials[name].curve)), [])
    return TunedRanking(plan, plan_alone, planner.models, curve)


def _samples(run: Run, split: Split) -> dict[Segment, Sample]:
    found, training = {}, split.training
    for (domain, group), cases in split.tuning.items():
        if group != UserGroup.EMPTY and domain in training.items.domain_numbers:
            found[Segment(domain, group)] = Sample.of(cases, training, domain)
            if group == UserGroup.WARM:
                single = cases.with_latest_like_only(run.dataset.items.span_of(domain))
                found[Segment(domain, UserGroup.SINGLE)] = Sample.of(single, training, domain)
    return {segment: sample for segment, sample in found.items() if sample.cases.user_count >= _FEWEST_USERS}


def _plan(choice: _Choice) -> BlendPlan:
    rows = {
        name: np.zeros((len(UserGroup), len(each)), np.float32)
        for own in choice.weights.values()
        for name, each in own.items()
    }
    for group, own in choice.weights.items():
        for name, each in own.items():
            rows[name][group] = each
    return BlendPlan(rows, choice.half_life)


class _Planner:
    def __init__(self, run: Run, split: Split, samples: Mapping[Segment, Sample], trials: Trials) -> None:
        self._run, self._split, self._samples, self._trials = run, split, samples, trials
        self.models = {name: trial.fitted for name, trial in trials.items()}

    def for_known_users(self, domain: str, names: list[str]) -> _Choice:
        """The weights for users with likes in the domain, and how quickly their older likes fade."""
        warm, single = (self._samples.get(Segment(domain, group)) for group in (UserGroup.WARM, UserGroup.SINGLE))
        if warm is None:
            return _Choice(dict.fromkeys((UserGroup.WARM, UserGroup.SINGLE), _untuned(names)))
        weights = blend(warm, self._signals(warm, names, UserGroup.WARM)).weights
        if half_life := self._half_life(domain, warm, weights):
            warm = warm.with_half_life(half_life)
            weights = blend(warm, self._signals(warm, names, UserGroup.WARM)).weights
        for_single = blend(single, self._signals(single, names, UserGroup.SINGLE)).weights if single else {}
        return _Choice(
            {UserGroup.WARM: weights, UserGroup.SINGLE: for_single or weights},
            half_life,
            gains(case_ranks(warm, self.models, weights)),
        )

    def for_cold_users(self, domain: str, names: list[str], half_life: float | None) -> Weights:
        """None at all, which means the popular items, unless their other domains clearly tell something."""
        names = [name for name in names if spec_of(name).crosses_domains(self._trials[name].settings)]
        if (sample := self._samples.get(Segment(domain, UserGroup.COLD))) is None:
            return _untuned(names) if self._shared_users(domain) >= _FEWEST_SHARED_USERS else {}
        sample = sample.with_half_life(half_life)
        weights = steady_blend(sample, self._signals(sample, names, UserGroup.COLD), self._run.options.seed)
        return weights if weights and is_informative(sample, self.models, weights) else {}

    def _signals(self, sample: Sample, names: list[str], group: UserGroup) -> list[Signal]:
        usable = (name for name in names if group in spec_of(name).groups)
        return [
            each for name in usable for each in signals_of(sample, name, self.models[name], spec_of(name).needs_proof)
        ]

    def _half_life(self, domain: str, sample: Sample, weights: Weights) -> float | None:
        """Only a cut by time shows whether recent likes tell more, and they must do so beyond chance."""
        histories, cuts = self._split.training.histories, self._split.cuts[domain]
        if cuts is None or not weights:
            return None
        times = histories.times[histories.within(sample.blank_blend.target) & (histories.times != NO_TIME)]
        age = cuts.tuned_from - float(np.median(times)) if len(times) else 0
        tried = {
            each: gains(case_ranks(sample.with_half_life(each), self.models, weights))
            for each in (None, *(age * share for share in _HALF_LIVES))
        }
        best = max(tried, key=lambda each: sample.cases.mean(tried[each]).mean)
        return best if is_proven(sample, tried[best] - tried[None]) else None

    def _shared_users(self, domain: str) -> int:
        """Users with likes both in this domain and in another."""
        likes = self._run.dataset.interactions.likes
        inside = np.diff(likes.where(likes.within(self._run.dataset.items.span_of(domain))).starts)
        return int(((inside > 0) & (inside < np.diff(likes.starts))).sum())


def _untuned(names: list[str]) -> Weights:
    """For too little data to choose weights on: those that the registry gives, or else 1 for each signal."""
    specs = {name: spec_of(name) for name in names}
    given = {
        name: np.array([spec.untuned_weights.get(signal, 0) for signal in spec.scorer.signals], np.float32)
        for name, spec in specs.items()
        if spec.untuned_weights
    }
    return given or {name: np.ones(len(spec.scorer.signals), np.float32) for name, spec in specs.items()}
