"""Puts users into an experiment's arms by a hash, so that every process agrees."""

import hashlib
from bisect import bisect
from itertools import accumulate

from crossrec.results.schemas import Experiment


def hashed_arm(experiment: Experiment, user_id: str) -> int:
    bounds = list(accumulate(arm.share for arm in experiment.arms))
    return bisect(bounds[:-1], _draw(experiment, "arm", user_id) * bounds[-1])


def stays_in(experiment: Experiment, arm: int, other_arm: int, guest_id: str) -> bool:
    """Whether a user still counts, whose two ids were both given an arm before they were merged.

    Two ids agree more often in a large arm. Some of those go too, so that each arm loses the same share of such users.
    """
    shares = [each.share for each in experiment.arms]
    return arm == other_arm and _draw(experiment, "merge", guest_id) * shares[arm] < min(shares)


def _draw(experiment: Experiment, purpose: str, user_id: str) -> float:
    """Uniform between 0 and 1, and unrelated to any other experiment's."""
    digest = hashlib.sha256(f"{purpose}\0{experiment.name}\0{user_id}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48
