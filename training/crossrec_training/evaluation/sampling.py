"""Small array operations for picking rows."""

import numpy as np

from crossrec.arrays import Ints


def shuffled_places(keys: Ints, rng: np.random.Generator) -> Ints:
    """Each row's place, from 0, among the rows with its key when those are shuffled."""
    order = np.lexsort((rng.random(len(keys)), keys))
    places = np.empty(len(keys), np.int64)
    places[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return places


def at_most(count: int, keys: Ints, rng: np.random.Generator) -> Ints:
    """A random `count` of the rows with each key, in their order."""
    return (shuffled_places(keys, rng) < count).nonzero()[0]
