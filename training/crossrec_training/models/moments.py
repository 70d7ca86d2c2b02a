"""Where each domain's ratings lie, and how far apart."""

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec_training.runtime.processes import Processes


def moments(ratings: Floats, domains: Ints, count: int, processes: Processes) -> tuple[Floats, Floats]:
    """Each domain's mean, or NaN if it has no ratings, and its standard deviation, or 1 if that would be 0."""
    exact = ratings.astype(np.float64)
    sizes, sums, squares = (processes.sum(np.bincount(domains, each, count)) for each in (None, exact, exact * exact))
    with np.errstate(invalid="ignore"):
        means = sums / sizes
        variances = squares / sizes - means**2
    return means.astype(np.float32), np.sqrt(np.where(variances > 1e-9, variances, 1)).astype(np.float32)


def medians(ratings: Floats, domains: Ints, count: int, processes: Processes) -> Floats:
    """Each domain's median, or NaN. With several processes, it is the median of the processes' own."""

    def median(values: Floats) -> float:
        return float(np.median(values)) if len(values) else np.nan

    everyones = np.array(processes.all_gather([median(ratings[domains == domain]) for domain in range(count)]))
    return np.array([median(each[~np.isnan(each)]) for each in everyones.T], np.float32)
