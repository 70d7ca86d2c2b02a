"""What is selling at this moment, by the live counts."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel
from crossrec.models.base import NOTHING, RankingModel, position_of
from crossrec.models.inputs import ModelInput

_DECAY = 0.8  # each of a user's events counts this share of the next


@dataclass(frozen=True)
class LiveTrends(RankingModel):
    """The log of an item's likes: all of them, and those of about the last hours, days and weeks.

    The last signals are the same for all items. They tell how far this user goes for what is new or in fashion.
    """

    signals = ("all_time", "hours", "days", "weeks", "is_new", "domain_days", "user_fashion", "user_fame")
    personal = False

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        assert users.live.trends
        trends, events = users.live.trends(), users.recent
        return _describe(trends.likes, trends.activity, events.starts, events.items, users.bounds, positions)

    def proposals(self, users: ModelInput) -> Ints:
        assert users.live.trends
        return users.live.trends().leaders[None].repeat(len(users.histories), axis=0)


_SIGNALS = len(LiveTrends.signals)


@brief_kernel
def _describe(
    likes: Floats, activity: float, starts: Ints, items: Ints, bounds: tuple[int, int, int, int], positions: Ints
) -> Floats:
    found = np.empty((len(positions), _SIGNALS, positions.shape[1]), np.float32)
    for user in range(len(positions)):
        own, fashion, fame, total = found[user], 0.0, 0.0, 0.0
        for n, position in enumerate(positions[user]):
            for column in range(4):
                own[column, n] = likes[position, column]
            own[4, n] = position >= bounds[1] - bounds[0]
        for event in range(starts[user], starts[user + 1]):
            liked = position_of(items[event], bounds)
            if liked != NOTHING:
                fashion, fame = _DECAY * fashion + likes[liked, 3], _DECAY * fame + likes[liked, 0]
                total = _DECAY * total + 1
        own[5], own[6], own[7] = np.log1p(activity), fashion / (total + 0.5), fame / (total + 0.5)
    return found
