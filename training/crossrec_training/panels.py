"""A quick and steady measure of ranking quality, for choosing settings and blend weights.

Each held-out like is ranked against a sample of its domain. Reports use the whole catalog instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Floats, Ints, kernel
from crossrec.scoring.histories import Histories
from crossrec.scoring.linear import add_scaled
from crossrec.scoring.members import Embedding, rows_for
from crossrec.scoring.neighbors import Neighbors
from crossrec.scoring.ranker import Blend, sparse_scores
from crossrec.threads import in_parallel
from crossrec_training.splits import Cases, Segment, Split

Member = Embedding | Neighbors

_RIVALS = 1_500
_USERS_PER_TASK = 512


class Signal(NamedTuple):
    """One of a member's two signals, as scores."""

    held_out: Floats  # (cases,)
    rivals: Floats  # (users, rivals)

    def spread(self) -> float:
        """How far the scores of one user typically lie apart."""
        return float(np.sqrt(self.rivals[:: len(self.rivals) // 256 + 1].var(axis=1).mean()))


@dataclass(frozen=True)
class Panel:
    target: slice
    likes: Histories
    owners: Ints
    positions: Ints  # (cases,) of the held-out items
    rivals: Ints
    barred: Floats  # (users, rivals) -inf where a rival is hidden from the user or is held out itself, else 0

    @classmethod
    def of(cls, split: Split, segment: Segment, popularity: Floats) -> Self:
        cases, starts = Cases.of(split, split.held_out[segment]), split.dataset.items.starts
        blend = Blend(starts, segment.domain, {}, None, {})
        # Evenly spaced in order of popularity: a random sample would have too many or too few of the bestsellers.
        ranks = (np.arange(min(_RIVALS, blend.size)) + 0.5) * max(blend.size / _RIVALS, 1)
        rivals = np.argsort(-popularity[blend.target], kind="stable")[ranks.astype(int)]
        columns = np.full(starts[-1], len(rivals))
        columns[rivals + blend.target.start] = np.arange(len(rivals))
        items, hidden = split.dataset.histories.items[cases.rows], cases.histories.where(cases.histories.hidden)
        barred = np.zeros((len(cases.histories), len(rivals) + 1), np.float32)
        barred[hidden.users, columns[hidden.items]] = barred[cases.owners, columns[items]] = -np.inf
        positions = (items - blend.target.start).astype(np.int64)
        return cls(blend.target, blend.likes(cases.histories), cases.owners, positions, rivals, barred[:, :-1].copy())

    def with_strangers(self) -> Self:
        """The same cases, each with another user's history."""
        return replace(self, likes=self.likes.of_users(np.roll(np.arange(len(self.likes)), len(self.likes) // 2)))

    def signals(self, member: Member) -> list[Signal]:
        return [self.scores(member, mix) for mix in np.eye(2, dtype=np.float32)]

    def scores(self, member: Member, mix: Floats) -> Signal:
        """From the serving code's queries."""
        signal = Signal(np.empty(len(self.owners), np.float32), np.empty(self.barred.shape, np.float32))

        def score_users(first: int) -> None:
            users = np.arange(first, min(first + _USERS_PER_TASK, len(self.likes)))
            cases = slice(*self.owners.searchsorted([first, users[-1] + 1]))
            likes, mixes, owners = self.likes.of_users(users), np.tile(mix, (len(users), 1)), self.owners[cases] - first
            if isinstance(member, Neighbors):
                places = np.arange(len(owners)) - owners.searchsorted(owners)
                wanted = np.tile(np.append(self.rivals, np.zeros(places.max() + 1, int)), (len(users), 1))
                wanted[owners, len(self.rivals) + places] = self.positions[cases]
                scores = sparse_scores(
                    *member.scores(likes, self.target, mixes), self.target.stop - self.target.start, wanted
                )
                signal.held_out[cases], signal.rivals[users] = (
                    scores[owners, len(self.rivals) + places],
                    scores[:, : len(self.rivals)],
                )
            else:
                queries, table = member.queries(likes, self.target, mixes), rows_for(member, self.target)
                signal.held_out[cases] = np.einsum("ij,ij->i", queries[owners], table[self.positions[cases]])
                signal.rivals[users] = queries @ table[self.rivals].T

        list(in_parallel(score_users, range(0, len(self.likes), _USERS_PER_TASK)))
        return signal

    def mixed(self, signals: Sequence[Signal], weights: Sequence[float] | Floats) -> Signal:
        """The weighted sum, with the barred rivals out of the running."""
        total = Signal(np.zeros(len(self.owners), np.float32), self.barred.copy())
        for signal, weight in zip(signals, weights, strict=True):
            add_signal(total, signal, weight)
        return total

    def ranks(self, total: Signal, extra: Signal | None = None, weight: float = 0) -> Floats:
        """For each case, how many of 1,000 rivals beat it under `total + weight · extra`. A tie counts as half."""
        beaten = _count_better(self.owners, *total, *(extra or total), np.float32(weight), extra is not None)
        return beaten * np.float32(min(1, 1_000 / len(self.rivals)))


def add_signal(total: Signal, signal: Signal, weight: float) -> None:
    if weight:
        add_scaled(total.held_out, np.float32(weight), signal.held_out)
        add_scaled(total.rivals.ravel(), np.float32(weight), signal.rivals.ravel())


def gains(ranks: Floats) -> Floats:
    """NDCG@10 with a soft edge, so that a move from rank 11 to 10 is no more of a leap than the next one."""
    soft: Floats = 1 / (np.log2(ranks + 2) * (1 + (ranks / 10) ** 2))
    return soft


@kernel
def _count_better(
    owners: Ints,
    held_out: Floats,
    rivals: Floats,
    extra_held_out: Floats,
    extra_rivals: Floats,
    weight: np.float32,
    with_extra: bool,
) -> Floats:
    beaten = np.empty(len(owners), np.float32)
    for case in range(len(owners)):
        own, row, extra = (
            held_out[case] + weight * extra_held_out[case],
            rivals[owners[case]],
            extra_rivals[owners[case]],
        )
        # Equal scores may differ in their last bits, since cases and rivals are summed in different orders.
        slack, count = np.float32(1e-5) * abs(own), np.float32(0)
        for at in range(len(row)):
            score = row[at] + weight * extra[at] if with_extra else row[at]
            count += np.float32(not score < own - slack) + np.float32(not score <= own + slack)
        beaten[case] = count / 2
    return beaten
