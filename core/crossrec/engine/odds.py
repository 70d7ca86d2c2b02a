"""Reads scores as chances, which is what boosts multiply and what lists from several domains are merged by."""

from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Flags, Floats
from crossrec.engine.new_items import UNKNOWN_SCORE
from crossrec.engine.scoring import Scorer
from crossrec.models.allowed import Allowed, ItemSet

# A blend's scores have no unit. They get one from each user's unfiltered list, where the item at the first of these
# places is taken to be so many times as likely as that at the second, as is usual for held-out purchases.
_HIGH, _LOW, _ODDS_BETWEEN = 3, 30, 4
_LEAST_SHARE = 1e-12


class OddsScale(NamedTuple):
    """Each field is (users, 1). A score is either a chance itself, or `zero + unit · log(chance)`."""

    is_chance: Flags
    units: Floats
    zeros: Floats

    @classmethod
    def of_chances(cls, users: int) -> Self:
        return cls(np.ones((users, 1), bool), np.ones((users, 1), np.float32), np.zeros((users, 1), np.float32))

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        """Popular items score their share of the likes, and a re-ranker gives the log of a chance."""
        scale = cls.of_chances(len(scorer.strategies))
        scale.is_chance[:, 0] = [strategy == "popular" for strategy in scorer.strategies]
        blended = ~scale.is_chance[:, 0]
        scale.is_chance[scorer.reranked or []] = blended[scorer.reranked or []] = False
        if blended.any():
            units, zeros = _measure_blend(scorer)
            scale.units[blended, 0], scale.zeros[blended, 0] = units[blended], zeros[blended]
        return scale

    def boosted(self, scores: Floats, logs: Floats) -> Floats:
        """With the odds times the factors that have these logs."""
        return np.where(self.is_chance, scores * np.exp(logs), scores + self.units * logs)

    def log_chances(self, scores: Floats) -> Floats:
        logs = np.where(self.is_chance, np.log(np.maximum(scores, _LEAST_SHARE)), (scores - self.zeros) / self.units)
        return np.where(scores > UNKNOWN_SCORE, logs, scores)


def _measure_blend(scorer: Scorer) -> tuple[Floats, Floats]:
    ranker, queries, size = scorer.items.ranker, scorer.queries, scorer.items.trained
    assert ranker
    assert queries
    low = min(_LOW, size)
    high, starts = max(low * _HIGH // _LOW, 1), np.zeros(len(scorer.strategies) + 1, np.int64)
    everything = Allowed(ItemSet(np.ones(size, bool)), starts, starts[:0])
    scores = np.sort(ranker.blend.scores(queries, ranker.shortlist(queries, everything, low)))
    units = (scores[:, -high] - scores[:, -low]) / np.log(_ODDS_BETWEEN)
    units = np.where(units > 0, units, 1)
    chance_at_high = 1 / (5 + size**0.5)  # the larger a catalog, the more its sales are spread
    return units, scores[:, -high] - units * np.log(chance_at_high)
