"""Chooses the weights of a blend on a sample."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats
from crossrec.models.base import OTHER_DOMAINS, DenseModel, RankingModel
from crossrec_training.tuning.samples import Sample, SignalScores, gains

Weights = dict[str, Floats]  # for each model that has a say, the weights of its signals

_STEPS = (1.0, 0.5, 0.25, 0.12)  # in spreads of a signal
_WORTH_KEEPING = 0.003  # the share of the figure that a model must add
_PROOF = 2.5  # standard errors by which a gain must exceed nothing, where chance alone should not decide
_RESAMPLES = 4


class Signal(NamedTuple):
    model: str
    number: int  # among the model's signals
    count_in_model: int
    scores: SignalScores
    personal: bool
    needs_proof: bool = False
    least: float = 0  # its least weight in spreads, if it is personal


class Blended(NamedTuple):
    weights: Weights
    quality: float


def signals_of(
    sample: Sample, name: str, model: RankingModel, needs_proof: Collection[str] = (), least_weight: float = 0
) -> list[Signal]:
    """Without the signal from other domains if the model has none. It would be a constant that no refit repeats."""
    one_domain = len(model.starts) == 2 if isinstance(model, DenseModel) else False
    return [
        Signal(
            name,
            number,
            len(model.signals),
            sample.scores(model, weights),
            model.personal,
            signal in needs_proof,
            least_weight * (signal == model.signals[-1]),
        )
        for number, (signal, weights) in enumerate(
            zip(model.signals, np.eye(len(model.signals), dtype=np.float32), strict=True)
        )
        if not (one_domain and signal == OTHER_DOMAINS)
    ]


def blend(sample: Sample, signals: list[Signal], steps: tuple[float, ...] = _STEPS) -> Blended:
    """Starts from the best personal signal, moves one weight at a time while that helps, and drops idle models.

    A personal signal never counts against an item, and at least one is kept. The weights are scaled so that a
    request's scores have a spread of 1.
    """
    signals = [signal for signal in signals if 0 < signal.scores.spread() < np.inf]
    if not any(signal.personal for signal in signals):
        return Blended({}, 0)
    climb = _Climb(sample, signals)
    for step in steps:
        for number in (n for n, signal in enumerate(signals) if not signal.needs_proof):
            if not climb.move(number, step):
                climb.move(number, -step)
    for number in (n for n, signal in enumerate(signals) if signal.needs_proof):
        climb.add_if_proven(number)
    for name in dict.fromkeys(signal.model for signal in signals):
        climb.drop_if_idle(name)
    climb.raise_to_least()
    return Blended(climb.scaled_weights(), climb.quality)


def steady_blend(sample: Sample, signals: list[Signal], seed: int) -> Weights:
    """For a sample of few users: the mean of the blends that are best when the users are weighted at random."""
    rng, users = np.random.default_rng(seed), np.unique(sample.cases.targets.users, return_inverse=True)[1]
    mean: Weights = {}
    for _ in range(_RESAMPLES):
        cases = replace(sample.cases, weights=sample.cases.weights * rng.gamma(2, size=users.max() + 1)[users])
        for name, weights in blend(replace(sample, cases=cases), signals).weights.items():
            mean[name] = mean.get(name, 0) + weights / _RESAMPLES
    return mean


def case_ranks(sample: Sample, models: Mapping[str, RankingModel], weights: Weights) -> Floats:
    parts = [sample.scores(models[name], each) for name, each in weights.items()]
    return sample.ranks(sample.total(parts, [1.0] * len(parts)))


def is_proven(sample: Sample, improvements: Floats) -> bool:
    return sample.cases.mean(improvements).exceeds(0, _PROOF)


def is_informative(sample: Sample, models: Mapping[str, RankingModel], weights: Weights) -> bool:
    """Whether users' own histories rank their held-out likes clearly better than strangers' histories do."""
    own, strange = (np.log1p(case_ranks(each, models, weights)) for each in (sample, sample.with_strangers()))
    return is_proven(sample, strange - own)


class _Climb:
    """Weights are in spreads of their signals."""

    def __init__(self, sample: Sample, signals: list[Signal]) -> None:
        self._sample, self._signals = sample, signals
        self._units = np.array([1 / signal.scores.spread() for signal in signals])
        self._personal = np.array([signal.personal for signal in signals])
        self._shares = (sample.cases.weights / sample.cases.weights.sum()).astype(np.float32)
        self._weights, self._total = np.zeros(len(signals)), sample.total([], [])
        self.quality, self._first = max((self._quality_with(n, 1), n) for n in self._personal.nonzero()[0].tolist())
        self._add(self._first, 1)

    def move(self, number: int, step: float) -> bool:
        """Takes up to four steps, for as long as each helps. Returns whether it took any."""
        before, least = (
            self._weights[number],
            0.01 if number == self._first else -1e-9 if self._personal[number] else -np.inf,
        )
        for _ in range(4):
            if (
                self._weights[number] + step < least
                or (tried := self._quality_with(number, step)) <= self.quality * 1.0005
            ):
                break
            self.quality = tried
            self._add(number, step)
        return bool(self._weights[number] != before)

    def add_if_proven(self, number: int) -> None:
        quality, step = max((self._quality_with(number, step), step) for step in _STEPS)
        if is_proven(self._sample, self._gains_with(number, step) - self._gains_with(number, 0)):
            self.quality = quality
            self._add(number, step)

    def drop_if_idle(self, name: str) -> None:
        without = self._weights * [signal.model != name for signal in self._signals]
        if (without != self._weights).any() and without[self._personal].any():
            total = self._sample.total([signal.scores for signal in self._signals], without * self._units)
            if (rest := float(gains(self._sample.ranks(total)) @ self._shares)) >= self.quality * (1 - _WORTH_KEEPING):
                self.quality, self._weights, self._total = rest, without, total

    def raise_to_least(self) -> None:
        """For the models that must have a say, and have none."""
        used = {signal.model for signal, weight in zip(self._signals, self._weights, strict=True) if weight > 1e-6}
        for number, signal in enumerate(self._signals):
            if signal.least and signal.model not in used:
                self._add(number, signal.least)

    def scaled_weights(self) -> Weights:
        weights, some = self._weights * self._units, slice(None, None, len(self._total.negatives) // 256 + 1)
        negatives = np.tensordot(weights, [signal.scores.negatives[some] for signal in self._signals], 1)
        weights /= SignalScores(self._total.targets, negatives).spread()
        found: Weights = {}
        for signal, weight, in_spreads in zip(self._signals, weights, self._weights, strict=True):
            if abs(in_spreads) > 1e-6:
                found.setdefault(signal.model, np.zeros(signal.count_in_model, np.float32))[signal.number] = weight
        return found

    def _gains_with(self, number: int, step: float) -> Floats:
        return gains(self._sample.ranks(self._total, self._signals[number].scores, step * self._units[number]))

    def _quality_with(self, number: int, step: float) -> float:
        return float(self._gains_with(number, step) @ self._shares)

    def _add(self, number: int, step: float) -> None:
        self._weights[number] += step
        self._total.add(self._signals[number].scores, step * self._units[number])
