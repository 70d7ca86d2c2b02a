"""Compares a new version with the live one on the report's cases, for ranking or for ratings.

Both versions have seen those cases, and how much a model gains by that depends on its settings. So each version's
plan is also fitted on the split's training set, and the two validation models are compared.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossrec.arrays import Flags, Floats
from crossrec.data.dataset import Dataset
from crossrec.models.blend import UserGroup
from crossrec.models.model import Model
from crossrec_training.evaluation.cases import Cases, Segment
from crossrec_training.evaluation.replay import RatingReplay, Replay
from crossrec_training.evaluation.statistics import estimate
from crossrec_training.evaluation.timeline import Timeline

Merits = dict[str, Floats]  # for each domain, a number for each case; higher is better

FEWEST_USERS = 20


class Metric(NamedTuple):
    name: str
    of_mean_merit: Callable[[float], float]
    tolerated: float  # the relative loss over all domains; twice as much is tolerated in any one


NDCG = Metric("NDCG@10", lambda mean: mean, 0.1)
RMSE = Metric("RMSE", lambda mean: (-mean) ** 0.5, 0.02)


@dataclass(frozen=True)
class Scoreboard:
    """The report's cases of users with history in the domain, and a way to score any model on them."""

    metric: Metric
    cases: dict[str, Cases]
    score: Callable[[Model], Merits]

    @classmethod
    def for_ranking(cls, timeline: Timeline, cases: Mapping[Segment, Cases]) -> "Scoreboard":
        warm = _warm(cases)

        def score(model: Model) -> Merits:
            replay = Replay(timeline, model)
            return {domain: replay.recommend(domain, each).ndcg for domain, each in warm.items()}

        return cls(NDCG, warm, score)

    @classmethod
    def for_ratings(cls, dataset: Dataset, cases: Mapping[Segment, Cases]) -> "Scoreboard":
        warm = _warm(cases)

        def score(model: Model) -> Merits:
            replay = RatingReplay.of(model, dataset)
            return {domain: -(replay.errors(domain, each) ** 2) for domain, each in warm.items()}

        return cls(RMSE, warm, score)

    @property
    def has_enough_users(self) -> bool:
        return sum(each.user_count for each in self.cases.values()) >= FEWEST_USERS

    def clear_loss(self, ours: Merits, theirs: Merits, arrived_after: int = -1) -> str | None:
        """Describes a loss that is both large and beyond chance, over all domains or else in one of them."""
        chosen: dict[str, Flags] = {name: each.targets.arrivals > arrived_after for name, each in self.cases.items()}
        domains = [name for name in chosen if chosen[name].any()]
        scopes = [("", domains, 1, 2.0)] * bool(domains) + [(f" in {name}", [name], 2, 3.0) for name in domains]
        for where, names, tolerances, errors in scopes:
            users = np.concatenate([self.cases[name].targets.users[chosen[name]] for name in names])
            weights = np.concatenate([self.cases[name].weights[chosen[name]] for name in names])
            new, old = (np.concatenate([merits[name][chosen[name]] for name in names]) for merits in (ours, theirs))
            figure, other = (self.metric.of_mean_merit(estimate(each, users, weights).mean) for each in (new, old))
            is_large = abs(figure - other) > tolerances * self.metric.tolerated * other
            if (
                is_large
                and len(np.unique(users)) >= FEWEST_USERS
                and estimate(old - new, users, weights).exceeds(0, errors)
            ):
                return f"{self.metric.name}{where} is {figure:.4f} against {other:.4f}"
        return None


@dataclass(frozen=True)
class Comparison:
    """What is kept of the validation models, which would take as much memory again as the refit."""

    scoreboard: Scoreboard
    new: Merits | None  # of the new version's validation model; an update has none
    live: Merits | None  # of the live version's, if it has such a model

    def objections(self, refit: Model, live: Model, unseen_after: int) -> Iterator[str]:
        """The live model has not seen the events that arrived after `unseen_after`."""
        board, merits = self.scoreboard, self.scoreboard.score(refit)
        if self.new is None:
            # An update was made as the live version was, so cases that both have seen favour neither.
            if loss := board.clear_loss(merits, board.score(live)):
                yield f"the update does worse than the live version: {loss}"
            return
        if self.live and (loss := board.clear_loss(self.new, self.live)):
            yield f"fitted on the same events, its settings do worse than the live version's: {loss}"
        # The refit has seen these cases, so it should do at least as well as any model that has not.
        if loss := board.clear_loss(merits, self.new):
            yield f"the refit does worse than its validation model: {loss}"
        elif self.live and (loss := board.clear_loss(merits, board.score(live), unseen_after)):
            yield f"it does worse than the live version on events that arrived after that one was trained: {loss}"


def _warm(cases: Mapping[Segment, Cases]) -> dict[str, Cases]:
    return {domain: each for (domain, group), each in cases.items() if group == UserGroup.WARM}
