"""Predicts ratings with ISGD-MF, solving for the user from their history."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, kernel
from crossrec.data.interactions import Interactions
from crossrec.models.linear import add_scaled, dot, solve_ridge

LONGEST_HISTORY = 5_000  # rows in each domain that shape a user


@dataclass(frozen=True)
class RatingModel:
    """A rating is `mean + spread · (item bias + user · features)`, with its domain's mean and spread (eq. 14).

    An item's features are its factors, a constant for the user's bias, a one-hot of its domain for the user's
    offset there, and more about the item. Each column is divided by the root of its penalty, so that one ridge
    solve fits them all.
    The solve starts from the SVD++ term: the sum of the `implicit` rows of the user's items, over √count.
    """

    starts: Ints  # (domains + 1,)
    means: Floats  # (domains,) NaN for a domain with no ratings
    spreads: Floats  # (domains,)
    biases: Floats  # (items,)
    features: Floats  # (items, more than width + 1)
    implicit: Floats  # (items, width + 1)
    penalty_growth: float  # a user's penalty is (their number of ratings)^this
    transfer: Floats  # (domains,) how far the user counts in a domain that they have no history in, 0 to 1

    def predict(self, interactions: Interactions, wanted_starts: Ints, wanted: Ints) -> Floats:
        """Unclipped ratings. User u is asked about the items `wanted[wanted_starts[u]:wanted_starts[u + 1]]`."""
        known = evidence(interactions).latest(LONGEST_HISTORY, self.starts)
        own, asked = (self.starts.searchsorted(items, "right") - 1 for items in (known.items, wanted))
        residuals = (known.ratings - self.means[own]) / self.spreads[own] - self.biases[known.items]
        personal = _personal_terms(
            *(self.features, self.implicit, self.penalty_growth, self.transfer),
            *(known.starts, known.items, own, residuals),
            *(wanted_starts, wanted, asked),
        )
        ratings: Floats = self.means[asked] + self.spreads[asked] * (self.biases[wanted] + personal)
        return ratings


def evidence(interactions: Interactions) -> Interactions:
    """The rows that inform ratings: rated items, and liked ones."""
    return interactions.where((interactions.weights > 0) | ~np.isnan(interactions.ratings))


@kernel
def _personal_terms(
    features: Floats,
    implicit: Floats,
    penalty_growth: float,
    transfer: Floats,
    starts: Ints,
    items: Ints,
    domains: Ints,
    residuals: Floats,
    wanted_starts: Ints,
    wanted: Ints,
    wanted_domains: Ints,
) -> Floats:
    terms = np.empty(len(wanted), np.float32)
    rated = np.empty(len(items), np.int64)
    weights, targets = np.empty(len(items), np.float32), np.empty(len(items), np.float32)
    for user in range(len(starts) - 1):
        begin, end = starts[user], starts[user + 1]
        prior, trust = np.zeros(implicit.shape[1], np.float32), transfer.copy()
        for n in range(begin, end):
            add_scaled(prior, np.float32((end - begin) ** -0.5), implicit[items[n]])
            trust[domains[n]] = 1
        count = 0
        for n in range(begin, end):
            if residuals[n] == residuals[n]:
                rated[count], targets[count] = items[n], residuals[n] - dot(prior, features[items[n]])
                count += 1
        for n in range(count):
            weights[n] = count**-penalty_growth
            targets[n] *= weights[n]
        vector = np.zeros(features.shape[1], np.float32)
        solve_ridge(features, rated[:count], weights[:count], targets[:count], vector)
        for n in range(wanted_starts[user], wanted_starts[user + 1]):
            row = features[wanted[n]]
            terms[n] = trust[wanted_domains[n]] * (dot(prior, row) + dot(vector, row))
    return terms
