"""Tunes the ranking models, on all domains together and on each alone, and plans each domain's blend."""

from collections.abc import Collection, Mapping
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
from crossrec_training.models.base import Requirement
from crossrec_training.models.baskets import find_baskets
from crossrec_training.models.ease import HEAD_ITEMS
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
from crossrec_training.tuning.reranking import RerankerTuning
from crossrec_training.tuning.samples import Sample, gains

_FEWEST_USERS = 20  # in a segment, for its weights to be chosen on it
_FEWEST_SHARED_USERS = 3  # with fewer, no domain is thought to tell of another
_IN_BASKETS = 0.05  # the share of the events that must be in a basket of several lines
_DENSE, _FEWEST_DENSE_ITEMS = 40, 200  # mean likes of the most liked items
_HALF_LIVES = (1 / 2, 1 / 16, 1 / 128)  # of a like in a history, as shares of the median like's age


@dataclass(frozen=True)
class TunedRanking:
    plan: RankingPlan
    single_domain_plan: RankingPlan  # what each domain could do without the others
    models: dict[str, RankingModel]  # fitted on the split's training set, with the plans' settings
    curve: list[CurvePoint]
    rerankers: RerankerTuning


class _Choice(NamedTuple):
    weights: dict[UserGroup, Weights]
    half_life: float | None = None
    gains: Floats = np.empty(0)  # on the warm group's tuning cases


def tune_ranking(run: Run, split: Split, progress: Progress) -> TunedRanking:
    effort, training, samples = Effort(run), split.training, _samples(run, split)
    has = {None, *_what_the_data_has(split)}
    names = [name for name, spec in MODELS.items() if run.options.ranker in ("blend", name) and spec.requires in has]
    sizes = {name: float(training.likes[training.items.span_of(name)].sum()) for name in training.items.domains}
    testable = {name: size for name, size in sizes.items() if Segment(name, UserGroup.WARM) in samples}
    shares = single_domain_shares(run, testable) if np.count_nonzero(list(sizes.values())) > 1 else {}

    joint_share = 0.5 if shares else 1
    trials = search_models(effort, training, names, samples, joint_share, progress.part(0, done := 0.75 * joint_share))
    # A domain alone gets the same search, so that "do other domains help?" has a fair answer.
    names_alone = {}
    for domain, share in shares.items():
        own = {segment: sample for segment, sample in samples.items() if segment == Segment(domain, UserGroup.WARM)}
        usable = [name for name in names if UserGroup.WARM in MODELS[name].groups or MODELS[name].feeds_reranker]
        personal = [single_domain_name(name, domain) for name in usable if MODELS[name].scorer.personal]
        part = progress.part(done, done := done + 0.75 * share / 2)
        trials |= search_models(effort, training, personal, own, share / 2, part)
        names_alone[domain] = personal + [name for name in usable if not MODELS[name].scorer.personal]

    run.make_room()
    progress, planner = progress.part(0.75, 1), _Planner(run, split, samples, trials)
    blends, blends_alone, served_alone = {}, {}, set()
    for n, domain in enumerate(domains := list(split.cuts)):
        progress.part(n / len(domains) / 3, 1, "blending")
        choice = planner.for_known_users(domain, names)
        if domain in names_alone:
            alone = planner.for_known_users(domain, names_alone[domain])
            blends_alone[domain] = _plan(alone)
            # Other domains tell more after the refit than here, where some users have given up one of them.
            if is_proven(samples[Segment(domain, UserGroup.WARM)], alone.gains - choice.gains):
                choice = alone
                served_alone.add(domain)
        own_names = names_alone[domain] if domain in served_alone else names
        others = {
            UserGroup.COLD: planner.for_cold_users(domain, names, choice.half_life),
            UserGroup.BASKET: planner.for_baskets(domain, own_names) or choice.weights[UserGroup.SINGLE],
        }
        blends[domain] = _plan(choice._replace(weights=choice.weights | others))
    settings = {name: trial.settings for name, trial in trials.items()}

    def unreranked(found: dict[str, BlendPlan], alone: Collection[str]) -> tuple[RankingPlan, dict[str, list[str]]]:
        own_names = {domain: names_alone[domain] if domain in alone else names for domain in found}
        feeders = {domain: [name for name in own if spec_of(name).feeds_reranker] for domain, own in own_names.items()}
        return RankingPlan({domain: each for domain, each in found.items() if each.weights}, settings), feeders

    run.make_room()
    rerankers, part = RerankerTuning(run, split), progress.part(1 / 3, 0.75, "tuning reranker")
    plan = rerankers.add_to(*unreranked(blends, served_alone), planner.models, part)
    plan_alone = RerankerTuning(run, split).add_to(
        *unreranked(blends_alone, names_alone), planner.models, progress.part(0.75, 1, part.phase), with_baskets=False
    )
    curve = next((trials[name].curve for name in names if len(trials[name].curve) > 1), [])
    return TunedRanking(plan, plan_alone, planner.models, curve, rerankers)


def _what_the_data_has(split: Split) -> list[Requirement]:
    training = split.training
    baskets, in_baskets = find_baskets(training.histories)
    found: dict[Requirement, bool] = {
        "times": bool(split.timed),
        "words": len(training.vocabulary) > 0,
        "baskets": in_baskets.mean() >= _IN_BASKETS,
        "density": _is_dense(training.likes),
        "dense_baskets": _is_dense(np.bincount(baskets.items).astype(np.float32)),
    }
    return [name for name, present in found.items() if present]


def _is_dense(counts: Floats) -> bool:
    highest = np.sort(counts)[-HEAD_ITEMS:]
    return len(highest) >= _FEWEST_DENSE_ITEMS and bool(highest.mean() >= _DENSE)


def _samples(run: Run, split: Split) -> dict[Segment, Sample]:
    found, training = {}, split.training
    for (domain, group), cases in split.tuning.items():
        if group != UserGroup.EMPTY and domain in training.items.domain_numbers:
            found[Segment(domain, group)] = Sample.of(cases, training, domain)
            if group == UserGroup.WARM:
                single = cases.with_latest_like_only(run.dataset.items.span_of(domain))
                found[Segment(domain, UserGroup.SINGLE)] = Sample.of(single, training, domain)
    for domain, timed in split.timed.items():
        if len(timed.carts[0]):
            found[Segment(domain, UserGroup.BASKET)] = Sample.of(timed.carts[0], training, domain)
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
            if self._run.dataset.shared_users(domain) < _FEWEST_SHARED_USERS:
                names = [name for name in names if not spec_of(name).needs_shared_users]
            return _untuned(names) if any(spec_of(name).scorer.personal for name in names) else {}
        sample = sample.with_half_life(half_life)
        weights = steady_blend(sample, self._signals(sample, names, UserGroup.COLD), self._run.options.seed)
        return weights if weights and is_informative(sample, self.models, weights) else {}

    def for_baskets(self, domain: str, names: list[str]) -> Weights:
        """None at all if there are no baskets to learn from."""
        if sample := self._samples.get(Segment(domain, UserGroup.BASKET)):
            return blend(sample, self._signals(sample, names, UserGroup.BASKET)).weights
        own = [name for name in names if UserGroup.BASKET in spec_of(name).judged_on]
        return _untuned([*own, *(name for name in names if not spec_of(name).scorer.personal)]) if own else {}

    def _signals(self, sample: Sample, names: list[str], group: UserGroup) -> list[Signal]:
        usable = (name for name in names if group in spec_of(name).groups)
        return [
            each
            for name in usable
            for each in signals_of(
                sample, name, self.models[name], spec_of(name).needs_proof, spec_of(name).least_weight
            )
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


def _untuned(names: list[str]) -> Weights:
    """For too little data to choose weights on: those that the registry gives, or else 1 for each signal."""
    specs = {name: spec_of(name) for name in names}
    given = {
        name: np.array([spec.untuned_weights.get(signal, 0) for signal in spec.scorer.signals], np.float32)
        for name, spec in specs.items()
        if spec.untuned_weights
    }
    return given or {name: np.ones(len(spec.scorer.signals), np.float32) for name, spec in specs.items()}
