"""Sets validation rows aside. A split removes whole rows, so a held-out item takes all its events with it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Flags, Ints
from crossrec.dataset import Dataset
from crossrec.scoring.histories import Histories
from crossrec.scoring.ranker import Group

# Enough for a steady figure. Holding out more would only take data from the candidate.
_WARM_USERS, _COLD_USERS = 4_000, 400  # in each domain
_COLD_SHARE = 0.25  # of the users who have several domains
_ROWS_PER_USER = 20
_RATINGS = 200_000


class Segment(NamedTuple):
    domain: int
    group: Group


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    train: Histories  # the same users, without the held-out rows
    held_out: dict[Segment, Ints]  # the rows of the data set to score, in order; no segment is empty


def split_likes(dataset: Dataset, seed: int, fresh_after: int | None = None) -> Split:
    """Holds out some users' latest like in each domain, and for others a whole domain.

    Among likes with the same time, one is drawn at random. Rows that arrived after `fresh_after` are preferred,
    so that there is something to compare an older model on.
    """
    rng, rows = np.random.default_rng(seed), _Rows(dataset)
    histories = dataset.histories
    liked = histories.weights > 0
    cold = rows.hide_domains(liked, rng)
    latest, counts = rows.last_of_runs(liked & ~cold, histories.times, rng)
    latest = latest[counts > 1]
    draws = rng.random(len(latest))
    if fresh_after is not None:
        draws[dataset.arrivals[latest] > fresh_after] *= 0.01
    latest = latest[np.argsort(draws)]
    warm = np.zeros_like(cold)
    for domain in range(rows.domain_count):
        warm[latest[rows.domains[latest] == domain][:_WARM_USERS]] = True
    return rows.split(warm | cold, {Group.WARM: warm, Group.COLD: rows.sample_runs(cold & liked, rng)})


def split_ratings(dataset: Dataset, seed: int) -> Split:
    """Holds out a random tenth of the ratings, and for some users a whole domain."""
    rng, rows = np.random.default_rng(seed), _Rows(dataset)
    rated = ~np.isnan(dataset.histories.ratings)
    cold = rows.hide_domains(rated | (dataset.histories.weights > 0), rng)
    warm = rated & ~cold & (rng.random(len(rated), np.float32) < min(0.1, _RATINGS / rated.sum()))
    return rows.split(warm | cold, {Group.WARM: warm, Group.COLD: cold & rated})


def split_by_time(dataset: Dataset, seed: int) -> Split:
    """Holds out the last tenth of all likes. Only this split shows what it is worth to follow the times."""
    rng, rows = np.random.default_rng(seed), _Rows(dataset)
    histories = dataset.histories
    liked = histories.weights > 0
    later = histories.times > np.quantile(histories.times[liked], 0.9)
    known = np.zeros(rows.runs[-1] + 1, bool)
    known[rows.runs[liked & ~later]] = True
    cases = rows.sample_runs(liked & later & known[rows.runs], rng)
    cases &= rng.random(len(histories))[rows.users] < rows.domain_count * _WARM_USERS / max(cases.sum(), 1)
    return rows.split(later, {Group.WARM: cases})


def split_off(dataset: Dataset, removed: Flags, scored: Flags) -> Split:
    """Holds out given rows. Each user is in the group that their other rows put them in."""
    rows = _Rows(dataset)
    known = ~removed & ((dataset.histories.weights > 0) | ~np.isnan(dataset.histories.ratings))
    here, anywhere = ((np.bincount(keys, known) > 0)[keys] for keys in (rows.runs, rows.users))
    groups = {Group.WARM: here, Group.COLD: anywhere & ~here, Group.EMPTY: ~anywhere}
    return rows.split(removed, {group: scored & flags for group, flags in groups.items()})


class _Rows:
    """A run is the rows of one user in one domain."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.domain_count = len(dataset.items.domains)
        self.users = dataset.histories.users
        self.domains = np.arange(self.domain_count, dtype=np.int16).repeat(np.diff(dataset.items.starts))[
            dataset.histories.items
        ]
        begins = (np.diff(self.users, prepend=-1) != 0) | (np.diff(self.domains, prepend=-1) != 0)
        self.runs = np.cumsum(begins, dtype=np.int32) - 1
        self._first_rows = begins.nonzero()[0]

    def hide_domains(self, counted: Flags, rng: np.random.Generator) -> Flags:
        """All rows of one domain, for some of the users who have `counted` rows in several."""
        runs = np.logical_or.reduceat(counted, self._first_rows).nonzero()[0]
        runs = rng.permutation(runs)
        _, picks, domain_counts = np.unique(self.users[self._first_rows[runs]], return_index=True, return_counts=True)
        runs = rng.permutation(runs[picks[domain_counts > 1]])
        runs = runs[: int(_COLD_SHARE * len(runs))]
        hidden = np.zeros(len(self._first_rows), bool)
        for domain in range(self.domain_count):
            hidden[runs[self.domains[self._first_rows[runs]] == domain][:_COLD_USERS]] = True
        return hidden[self.runs]

    def last_of_runs(self, counted: Flags, times: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The latest `counted` row of each run that has any, and how many it has."""
        times = np.where(counted, times, np.iinfo(np.int64).min)
        tied = rng.permutation(
            (counted & (times == np.maximum.reduceat(times, self._first_rows)[self.runs])).nonzero()[0]
        )
        runs, picks = np.unique(self.runs[tied], return_index=True)
        return tied[picks], np.bincount(self.runs[counted], minlength=len(self._first_rows))[runs]

    def sample_runs(self, chosen: Flags, rng: np.random.Generator) -> Flags:
        """A few of the chosen rows of each run, so that no heavy user decides the figure."""
        rows = rng.permutation(chosen.nonzero()[0])
        rows = rows[np.argsort(self.runs[rows], kind="stable")]
        sample = np.zeros_like(chosen)
        sample[rows[np.arange(len(rows)) - self.runs[rows].searchsorted(self.runs[rows]) < _ROWS_PER_USER]] = True
        return sample

    def split(self, removed: Flags, scored: dict[Group, Flags]) -> Split:
        held_out = {}
        for group, flags in scored.items():
            rows = flags.nonzero()[0]
            for domain in np.unique(self.domains[rows]).tolist():
                held_out[Segment(domain, group)] = rows[self.domains[rows] == domain]
        return Split(self._dataset, self._dataset.histories.where(~removed), dict(sorted(held_out.items())))


@dataclass(frozen=True)
class Cases:
    """Held-out rows, with the training histories of their users."""

    histories: Histories  # each user once
    owners: Ints  # for each case, its user's place in `histories`; in order
    rows: Ints

    @classmethod
    def of(cls, split: Split, rows: Ints) -> "Cases":
        users, owners = np.unique(split.dataset.histories.starts.searchsorted(rows, "right") - 1, return_inverse=True)
        return cls(split.train.of_users(users), owners, rows)

    def without_history(self) -> "Cases":
        return Cases(self.histories.where(self.histories.items < 0), self.owners, self.rows)
