"""Means with their uncertainty. A user's cases are not independent, so the user is the unit of sampling."""

from typing import NamedTuple

import numpy as np

from crossrec.arrays import Floats, Ints


class Estimate(NamedTuple):
    mean: float
    error: float  # the standard error; infinite for a single user

    def exceeds(self, value: float, errors: float) -> bool:
        """Whether the mean lies that many standard errors above a value."""
        return self.mean - value > errors * self.error


def estimate(values: Floats, owners: Ints) -> Estimate:
    """The mean of the cases' values, where `owners` gives each case's user."""
    mean, users = float(values.mean()), len(np.unique(owners))
    deviations = np.bincount(owners, values - mean)
    return Estimate(
        mean, float(np.sqrt(deviations @ deviations * users / (users - 1)) / len(values)) if users > 1 else np.inf
    )
