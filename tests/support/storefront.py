"""A generated gift shop with orders, titles, fashions, sequels and repeat purchases."""

from dataclasses import dataclass

import numpy as np

from crossrec import clock
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.data.events import EventRules, PastEvent
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from crossrec.engine.live_counts import LikeChanges
from crossrec.engine.user_events import UserEvents
from crossrec.files.offline import read_dataset
from crossrec_training.evaluation.replay import with_catalog
from tests.support.shops import event, write_events
from tests.support.timed_shops import DAY, END, START

KINDS = ("clock", "mug", "candle", "apron", "lantern", "basket", "puzzle", "teapot", "blanket", "vase", "frame", "kite")
COLOURS = ("red", "blue", "green", "ivory", "black")
PER_KIND = 40
IDS = [f"{kind}-{n}" for kind in KINDS for n in range(PER_KIND)]


def kind_of(item_id):
    return item_id.partition("-")[0]


def accessory(item_id):
    """What often goes into the same order."""
    return IDS[(IDS.index(item_id) * 7 + 203) % len(IDS)]


def sequel(item_id):
    """What is often bought on the next visit."""
    return IDS[(IDS.index(item_id) + 1) % len(IDS)]


def items():
    return [
        {"domain": "gifts", "item_id": item_id, "title": f"{COLOURS[n % 5]} {kind_of(item_id)} no. {n}"}
        for n, item_id in enumerate(IDS)
    ]


def events(users=1_200, seed=0):
    rng, found = np.random.default_rng(seed), []
    fashions = rng.choice(IDS, (END - START) // (5 * DAY) + 1).tolist()
    for user in range(users):
        kind, bought = rng.choice(KINDS), []
        for time in np.sort(rng.integers(START, END, 2 + rng.geometric(1 / 5))).tolist():
            kind, draw = rng.choice(KINDS) if rng.random() < 0.2 else kind, rng.random()
            if draw < 0.2:
                lines = [fashions[(time - START) // (5 * DAY)]]
            elif draw < 0.35 and bought:
                lines = [bought[0]]
            elif draw < 0.6 and bought:
                lines = [sequel(bought[-1])]
            else:
                lines = [f"{kind}-{rng.integers(PER_KIND)}"]
            bought.append(lines[0])
            lines += [accessory(lines[0])] * (rng.random() < 0.4)
            found += [event(f"u{user}", "gifts", each, timestamp=time, order_id=f"{user}-{time}") for each in lines]
    return sorted(found, key=lambda each: each["timestamp"])


def read(folder, events, items):
    files = (write_events(folder / f"{name}.jsonl", rows) for name, rows in (("events", events), ("items", items)))
    return read_dataset([next(files)], DEFAULT_EVENT_TYPES, list(files))


@dataclass(frozen=True)
class Front:
    """Asks an engine for lists by ids, at the end of the log."""

    engine: Engine

    @classmethod
    def of(cls, model, dataset):
        likes = dataset.interactions.likes
        return cls(
            with_catalog(model, dataset).with_likes(dataset.items, LikeChanges(likes.items, likes.weights, likes.times))
        )

    @property
    def gifts(self):
        return self.engine.catalog["gifts"]

    def history(self, *events, domain="gifts"):
        """From (item id, days ago) or (item id, days ago, type), or an id alone for a purchase just now."""
        rows = []
        for n, each in enumerate(events):
            item_id, days, kind = (*((each, 0) if isinstance(each, str) else each), None)[:3]
            time = int((END - days * DAY) * clock.SECOND)
            rows.append(PastEvent(domain, item_id, kind, None, time, time, n))
        rules = EventRules(DEFAULT_EVENT_TYPES, {})
        return UserEvents.of(rows, self.engine.model.items, rules).history(self.engine.catalog)

    def recommend(self, *events, **controls):
        return self.ids(self.engine.recommend("gifts", self.history(*events), at_the_end(**controls)))

    def ids(self, listed):
        return self.gifts.ids(listed.of_user(0)[0])


def at_the_end(**controls):
    return Controls(**{"at": END * clock.SECOND} | controls)
