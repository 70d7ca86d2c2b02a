"""A generated shop with a year of purchases, whose customers' next ones are known."""

from dataclasses import dataclass, replace

import numpy as np

from crossrec.engine.engine import Engine
from crossrec.engine.live_counts import LikeChanges
from tests.support.shops import dataset_of, event

TASTES, ITEMS_PER_TASTE = 10, 40
DAY = 86_400
START, END = 1_700_000_000, 1_700_000_000 + 365 * DAY


@dataclass(frozen=True)
class TimedShop:
    events: list
    next_purchases: dict  # for each user, some items that they go on to buy

    def plus(self, events):
        return replace(self, events=self.events + events)

    def quality(self, model, folder):
        """NDCG@10 of the lists that a model serves with this log, against the next purchases."""
        dataset = dataset_of(self.events, folder)
        likes = dataset.interactions.likes
        engine = Engine.of(model).with_likes(dataset.items, LikeChanges(likes.items, likes.weights, likes.times))
        lists = engine.recommend("gifts", dataset.histories.renumbered(engine.catalog.renumbering(dataset.items)))
        return np.mean(
            [
                sum(1 / np.log2(place + 2) for place, item in enumerate(ids) if item in self.next_purchases[user])
                for number, user in enumerate(sorted({each["user_id"] for each in self.events}))
                if user in self.next_purchases and (ids := engine.catalog["gifts"].ids(lists.of_user(number)[0]))
            ]
        )


def timed_shop(users=1_200, drifting=False, seed=0):
    """Most of a user's purchases are of their taste, which in a `drifting` shop changes now and then."""
    rng, events, next_purchases = np.random.default_rng(seed), [], {}
    chances = 1 / np.arange(2, ITEMS_PER_TASTE + 2)
    for user in range(users):
        taste, owned, upcoming = rng.integers(TASTES), set(), set()
        times = np.sort(rng.integers(START, END, 4 + rng.geometric(1 / 12))).tolist()
        for time in [*times, None, None, None]:
            if drifting and time and rng.random() < 0.15:
                taste = rng.integers(TASTES)
            source = taste if rng.random() < 0.8 else rng.integers(TASTES)
            item = f"{source}-{rng.choice(ITEMS_PER_TASTE, p=chances / chances.sum())}"
            if item not in owned and time:
                owned.add(item)
                events.append(event(f"u{user}", "gifts", item, timestamp=time))
            elif item not in owned:
                upcoming.add(item)
        next_purchases[f"u{user}"] = upcoming
    return TimedShop(events, next_purchases)


def arrived(events):
    """As they stand in a log that has had them since the year's end."""
    return [each | {"received_at": END} for each in events]
