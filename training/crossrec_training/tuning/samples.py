"""A quick and steady measure of ranking quality, for choosing settings and blend weights.

Each held-out like is ranked against a sample of its domain, the negatives. Reports use the whole catalog instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Floats, Ints, kernel
from crossrec.data.item_index import UNKNOWN
from crossrec.models.base import DenseModel, RankingModel, SparseModel
from crossrec.models.blend import Blend
from crossrec.models.inputs import ModelInput
from crossrec.models.linear import add_scaled
from crossrec.threads import in_parallel
from crossrec_training.evaluation.cases import Cases
from crossrec_training.models.likes import usual_most
from crossrec_training.models.training_set import TrainingSet

_NEGATIVES, _MOST_REQUESTS = 1_500, 4_000
_REQUESTS_PER_TASK = 512


class SignalScores(NamedTuple):
    """A signal, or a weighted sum of signals, on a sample."""

    targets: Floats  # (cases,)
    negatives: Floats  # (requests, negatives)

    def spread(self) -> float:
        """How far the scores of one request typically lie apart."""
        return float(np.sqrt(self.negatives[:: len(self.negatives) // 256 + 1].var(axis=1).mean()))

    def add(self, other: "SignalScores", weight: float) -> None:
        if weight:
            add_scaled(self.targets, np.float32(weight), other.targets)
            add_scaled(self.negatives.ravel(), np.float32(weight), other.negatives.ravel())


@dataclass(frozen=True)
class Sample:
    """Cases in a training set's numbering. Those of items that it lacks are left out: no setting could help them."""

    cases: Cases
    blank_blend: Blend  # which has no models, and prepares the histories as the finished one will
    negatives: Ints  # positions in the domain
    barred: Floats  # (requests, negatives) -inf where a negative is hidden from the user or is a target, else 0

    @classmethod
    def of(cls, cases: Cases, training: TrainingSet, domain: str) -> Self:
        cases = cases.where(training.numbers[cases.targets.items] != UNKNOWN).some(_MOST_REQUESTS)
        targets = cases.targets._replace(items=training.numbers[cases.targets.items])
        cases = Cases(cases.histories.renumbered(training.numbers), targets, cases.weights)
        blend = blank_blend(training, domain)
        # Evenly spaced in order of popularity: a random sample would have too many or too few of the bestsellers.
        ranks = (np.arange(min(_NEGATIVES, blend.size)) + 0.5) * max(blend.size / _NEGATIVES, 1)
        negatives = np.argsort(-training.likes[blend.target], kind="stable")[ranks.astype(int)]
        columns = np.full(len(training.items), len(negatives))
        columns[negatives + blend.target.start] = np.arange(len(negatives))
        rows = cases.histories.interactions
        hidden = rows.where(rows.owned | rows.rejected)
        barred = np.zeros((len(rows), len(negatives) + 1), np.float32)
        barred[hidden.users, columns[hidden.items]] = barred[targets.requests, columns[targets.items]] = -np.inf
        return cls(cases, blend, negatives, barred[:, :-1].copy())

    def with_half_life(self, half_life: float | None) -> Self:
        return replace(self, blank_blend=replace(self.blank_blend, half_life=half_life))

    def with_strangers(self) -> Self:
        """The same cases, each with another request's history."""
        histories = self.cases.histories
        strangers = histories.of_users(np.roll(np.arange(len(histories)), len(histories) // 2))
        return replace(self, cases=replace(self.cases, histories=strangers))

    def signals(self, model: RankingModel) -> list[SignalScores]:
        return [self.scores(model, weights) for weights in np.eye(len(model.signals), dtype=np.float32)]

    def scores(self, model: RankingModel, weights: Floats) -> SignalScores:
        """The weighted sum of a model's signals, from the queries that serving would make."""
        found = SignalScores(np.empty(len(self.cases), np.float32), np.empty(self.barred.shape, np.float32))
        target, targets, count = self.blank_blend.target, self.cases.targets, len(self.negatives)

        def score_part(part: tuple[slice, ModelInput]) -> None:
            requests, users = part
            cases, each = slice(*targets.requests.searchsorted([requests.start, requests.stop])), len(users.likes)
            owners, positions = targets.requests[cases] - requests.start, targets.items[cases] - target.start
            if isinstance(model, DenseModel):
                queries, table = model.queries(users, np.tile(weights, (each, 1))), model.rows_of(target)
                found.targets[cases] = np.einsum("ij,ij->i", queries[owners], table[positions])
                found.negatives[requests] = queries @ table[self.negatives].T
            elif isinstance(model, SparseModel):
                columns = count + np.arange(len(owners)) - owners.searchsorted(owners)
                wanted = np.tile(np.pad(self.negatives, (0, columns.max() + 1 - count)), (each, 1))
                wanted[owners, columns] = positions
                scores = model.scores(users, np.tile(weights, (each, 1))).at(wanted)
                found.targets[cases], found.negatives[requests] = scores[owners, columns], scores[:, :count]

        list(in_parallel(score_part, self._parts))
        return found

    def total(self, signals: Sequence[SignalScores], weights: Sequence[float] | Floats) -> SignalScores:
        """The weighted sum, with the barred negatives out of the running."""
        total = SignalScores(np.zeros(len(self.cases), np.float32), self.barred.copy())
        for signal, weight in zip(signals, weights, strict=True):
            total.add(signal, weight)
        return total

    def ranks(self, total: SignalScores, extra: SignalScores | None = None, weight: float = 0) -> Floats:
        """For each case, how many of 1,000 negatives beat it under `total + weight · extra`. A tie counts as half."""
        requests = self.cases.targets.requests
        beaten = _count_better(requests, *total, *(extra or total), np.float32(weight), extra is not None)
        return beaten * np.float32(min(1, 1_000 / len(self.negatives)))

    @cached_property
    def _parts(self) -> list[tuple[slice, ModelInput]]:
        histories, times = self.cases.histories, self.cases.request_times
        parts = [
            slice(n, min(n + _REQUESTS_PER_TASK, len(histories))) for n in range(0, len(histories), _REQUESTS_PER_TASK)
        ]
        return [
            (part, self.blank_blend.prepare(histories.of_users(np.arange(part.start, part.stop)), times[part]))
            for part in parts
        ]


def blank_blend(training: TrainingSet, domain: str) -> Blend:
    """A domain's blend before it has any models."""
    spans = map(training.items.span_of, training.items.domains)
    common = np.concatenate([training.likes[span] > usual_most(training.likes[span]) for span in spans]).nonzero()[0]
    number = training.items.domain_numbers[domain]
    return Blend(training.items.starts, number, {}, {}, undated_items=common if len(common) else None)


def gains(ranks: Floats) -> Floats:
    """NDCG@10 with a soft edge, so that a move from rank 11 to 10 is no more of a leap than the next one."""
    soft: Floats = 1 / (np.log2(ranks + 2) * (1 + (ranks / 10) ** 2))
    return soft


@kernel
def _count_better(
    requests: Ints,
    targets: Floats,
    negatives: Floats,
    extra_targets: Floats,
    extra_negatives: Floats,
    weight: np.float32,
    with_extra: bool,
) -> Floats:
    beaten = np.empty(len(requests), np.float32)
    for case in range(len(requests)):
        own, row, extra = (
            targets[case] + weight * extra_targets[case],
            negatives[requests[case]],
            extra_negatives[requests[case]],
        )
        # Equal scores may differ in their last bits, since cases and negatives are summed in different orders.
        slack, count = np.float32(1e-5) * abs(own), np.float32(0)
        for at in range(len(row)):
            score = row[at] + weight * extra[at] if with_extra else row[at]
            count += np.float32(not score < own - slack) + np.float32(not score <= own + slack)
        beaten[case] = count / 2
    return beaten
