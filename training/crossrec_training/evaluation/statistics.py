"""Weighted means with their uncertainty. A user's cases are not independent, so the user is the unit of sampling."""

from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec_training.models.likes import usual_most


class Estimate(NamedTuple):
    mean: float
    error: float  # the standard error; infinite for a single user

    def exceeds(self, value: float, errors: float) -> bool:
        """Whether the mean lies that many standard errors above a value."""
        return self.mean - value > errors * self.error


def estimate(values: Floats, users: Ints, weights: Floats) -> Estimate:
    """The weighted mean of the cases' values, where `users` gives each case's user."""
    shares = weights / weights.sum(dtype=np.float64)
    mean, (distinct, numbers) = float(shares @ values), np.unique(users, return_inverse=True)
    deviations, count = np.bincount(numbers, shares * (values - mean)), len(distinct)
    return Estimate(mean, float(np.sqrt(deviations @ deviations * count / (count - 1))) if count > 1 else np.inf)


def balanced(weights: Floats, *keys: Ints) -> Floats:
    """Lowers the weights of cases that share a key, such as an item, until no key far outweighs the other heavy ones.

    So a free gift, a bot or a day of sales counts about as much as an ordinary bestseller, customer or day.
    """
    for each in keys if len(weights) else ():
        numbers = np.unique(each, return_inverse=True)[1]
        totals = np.bincount(numbers, weights)
        weights = weights * np.minimum(usual_most(totals) / totals, 1)[numbers]
    return weights
