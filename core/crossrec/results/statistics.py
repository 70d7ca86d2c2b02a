"""Intervals and checks that stay valid however often they are looked at.

An interval is an asymptotic confidence sequence (Waudby-Smith et al., 2024) for the log of a ratio of means.
Its clock is the number of users with an outcome, since those carry nearly all of the information.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crossrec.arrays import Floats
from crossrec.results.schemas import Lift

ALPHA = 0.05
FEWEST_ACTIVE = 30  # users with an outcome in each arm, before their mean is taken to be normal
_TIGHTEST_AT = 1_000  # users with an outcome. An interval is hardly wider at a tenth of that, or at a hundred times
_MISMATCH_ODDS = 1_000  # so that at most one sound experiment in so many is ever flagged
_SHARE_PRIOR = 100  # users; the mismatches that are looked for are of some percent


class Moments(NamedTuple):
    """Of one arm's outcomes, a user each."""

    users: int
    active: int  # whose outcome is not 0
    total: float
    squares: float

    @classmethod
    def of(cls, outcomes: Floats) -> "Moments":
        return cls(len(outcomes), int((outcomes != 0).sum()), float(outcomes.sum()), float(outcomes @ outcomes))

    @property
    def relative_variance(self) -> float:
        """Of the mean, over its square."""
        return max(self.squares / self.total**2 - 1 / self.users, 0)


class Contrast(NamedTuple):
    log_ratio: float
    error: float  # its standard error
    active: int
    alpha: float

    @property
    def lift(self) -> Lift:
        reach = self.reach()
        low, estimate, high = (math.expm1(self.log_ratio + each) for each in (-reach, 0, reach))
        return Lift(estimate=estimate, low=low, high=high)

    def reach(self, growth: float = 1) -> float:
        """Half of the interval's width, with `growth` times the data."""
        at_best = -2 * math.log(self.alpha) + math.log(1 - 2 * math.log(self.alpha))
        time = self.active * growth * at_best / _TIGHTEST_AT
        return self.error * math.sqrt((1 + 1 / time) * math.log((1 + time) / self.alpha**2) / growth)

    def growth_needed(self) -> float:
        """How many times the data would show the present difference, if it is real. Infinite beyond some thousands."""
        return next((1.1**n for n in range(90) if self.reach(1.1**n) < abs(self.log_ratio)), math.inf)


def compare_arms(first: Moments, other: Moments, alpha: float = ALPHA) -> Contrast | None:
    """None while there is too little data."""
    if min(first.active, other.active) < FEWEST_ACTIVE:
        return None
    ratio = (other.total / other.users) / (first.total / first.users)
    error = math.sqrt(first.relative_variance + other.relative_variance)
    return Contrast(math.log(ratio), error, first.active + other.active, alpha)


def compare_teams(users: Mapping[tuple[int, int], int]) -> Contrast | None:
    """From how many users made each pair of counts of clicks on the first ranking's items and on the second's.

    A user's clicks are divided by the root of their number, so that a few eager ones do not decide.
    """
    weighted = [(a / math.sqrt(a + b), b / math.sqrt(a + b), count) for (a, b), count in users.items() if a + b]
    active = sum(count for *_, count in weighted)
    if active < 2 * FEWEST_ACTIVE:
        return None
    first, second = (0.5 + sum(each[team] * each[2] for each in weighted) for team in (0, 1))
    variance = sum(count * (b / second - a / first) ** 2 for a, b, count in weighted) + (1 / min(first, second)) ** 2
    return Contrast(math.log(second / first), math.sqrt(variance), active, ALPHA)


def sizes_fit(users: Sequence[int], shares: Sequence[float]) -> bool:
    """By the Bayes factor of a Dirichlet mixture over the planned shares (Lindon and Malek, 2022)."""
    planned = [share / sum(shares) for share in shares]
    log_odds = math.lgamma(_SHARE_PRIOR) - math.lgamma(_SHARE_PRIOR + sum(users))
    for count, share in zip(users, planned, strict=True):
        log_odds += (
            math.lgamma(_SHARE_PRIOR * share + count) - math.lgamma(_SHARE_PRIOR * share) - count * math.log(share)
        )
    return log_odds < math.log(_MISMATCH_ODDS)
