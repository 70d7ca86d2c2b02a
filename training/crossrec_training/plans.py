"""A plan is every choice that validation made about ranking. With fitted members, it gives the rankers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from crossrec.arrays import Floats, Ints
from crossrec.scoring.histories import Histories
from crossrec.scoring.members import Popularity
from crossrec.scoring.neighbors import Neighbors
from crossrec.scoring.ranker import POPULARITY, Blend, Group, Ranker, hidden_positions
from crossrec.scoring.scan import Filter, ScanIndex
from crossrec_training.blending import Mix
from crossrec_training.likes import count_likes
from crossrec_training.panels import Member
from crossrec_training.splits import Segment
from crossrec_training.team import Team

POPULAR: Mix = {POPULARITY: np.array([1, 0], np.float32)}
_SAMPLED_USERS, _CALIBRATION_USERS = 2_000, 150
_SMALL_CATALOG = 5_000  # quick enough to scan with no slack
_SLACKS, _RECALL = (0.25, 0.32, 0.4, 0.5, 0.63, 0.8), 0.997


@dataclass(frozen=True)
class Recency:
    """Half-lives are in microseconds, and None where validation showed no gain."""

    history_half_life: float | None = None  # of a like in a user's history
    trend_half_life: float | None = None  # of a like in an item's trend
    trend_weight: float = 0.0


@dataclass(frozen=True)
class Plan:
    mixes: dict[Segment, Mix]  # a segment that is missing gets the popular items
    recency: Recency = field(default_factory=Recency)

    @property
    def member_names(self) -> list[str]:
        return list(dict.fromkeys(name for mix in self.mixes.values() for name in mix))


def alone(family: str, domain: int) -> str:
    """The name of a member that was fitted on one domain only."""
    return f"{family}@{domain}"


def fit_popularity(histories: Histories, team: Team, starts: Ints, trend_half_life: float | None) -> Popularity:
    likes = count_likes(histories, team, starts[-1])
    trend = np.zeros_like(likes)
    if trend_half_life:
        # Not the latest time, which one wrong clock could put years ahead.
        ages = (max(team.gather(float(np.quantile(histories.times, 0.999)))) - histories.times).clip(min=0)
        recent = count_likes(histories, team, starts[-1], 0.5 ** (ages / trend_half_life))
        trend = np.log1p(recent) - np.log1p(likes * recent.sum() / likes.sum())
    return Popularity(starts, np.column_stack([np.log1p(likes), trend]))


def make_ranker(plan: Plan, members: Mapping[str, Member], histories: Histories, starts: Ints, domain: int) -> Ranker:
    """Members that have no say in this domain are left out."""
    mixes: dict[str, Floats] = {}
    for group in Group:
        for name, pair in plan.mixes.get(Segment(domain, group), POPULAR).items():
            mixes.setdefault(name, np.zeros((len(Group), 2), np.float32))[group] = pair
    mixes[POPULARITY][:, 1] = plan.recency.trend_weight
    embeddings = {name: member for name in mixes if not isinstance(member := members[name], Neighbors)}
    neighbors = next((member for name in mixes if isinstance(member := members[name], Neighbors)), None)
    blend = Blend(starts, domain, embeddings, neighbors, mixes, plan.recency.history_half_life)

    likes = blend.likes(histories.of_users(np.arange(0, len(histories), len(histories) // _SAMPLED_USERS + 1)))
    elsewhere = likes.of_users(np.arange(0, len(likes), 4))
    elsewhere = elsewhere.where((elsewhere.items < blend.target.start) | (elsewhere.items >= blend.target.stop))
    queries = np.concatenate([blend.queries(sample, blend.groups(sample)).vectors for sample in (likes, elsewhere)])
    ranker = Ranker(blend, ScanIndex.build(blend.vectors, blend.size, queries))
    return calibrated(ranker, [likes, elsewhere]) if blend.size > _SMALL_CATALOG else ranker


def calibrated(ranker: Ranker, samples: list[Histories]) -> Ranker:
    """With a notch more slack than the least at which each sample of users still gets its exact top 10."""
    blend, trials = ranker.blend, []
    for sample in samples:
        likes = sample.of_users(np.arange(0, len(sample), len(sample) // _CALIBRATION_USERS + 1))
        allowed = Filter(np.zeros(blend.size, np.int32), np.array([True]), *hidden_positions(likes, blend.target))
        queries = blend.queries(likes, blend.groups(likes))
        trials.append((queries, allowed, ranker.top(queries, allowed, 10)[1][:, -1:]))
    for slack, with_margin in pairwise(_SLACKS):
        hasty = Ranker(blend, replace(ranker.index, slack=slack))
        if all(np.mean(hasty.top(queries, allowed, 10)[1] >= tenth) >= _RECALL for queries, allowed, tenth in trials):
            return Ranker(blend, replace(ranker.index, slack=with_margin))
    return ranker
