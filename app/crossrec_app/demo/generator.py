"""Generates a seeded shop of any size. Tastes span its domains; popularity and history lengths have long tails."""

from dataclasses import dataclass

import numpy as np

from crossrec import clock
from crossrec.arrays import Floats, Ints

DOMAINS = ("books", "films", "music")
THEMES = 8
TYPES = ("purchase", "view", "rating")

_ITEMS_PER_NICHE = 25
_SEQUELS, _FASHIONS = 0.2, 0.12  # shares of the events
_IN_FASHION = 8  # items in each domain and week
_SOURCES = (0.6, 0.25, 0.15)  # how often a user picks from a niche of theirs, from its theme, and from everything


@dataclass(frozen=True)
class Shop:
    """One entry for each event. Every domain has the items 0 to `size` - 1."""

    size: int
    users: Ints
    domains: Ints
    items: Ints
    types: Ints  # places in TYPES
    ratings: Floats  # 1 to 5, or NaN
    ages: Ints  # in microseconds, up to a year

    def theme_of(self, item: int) -> int:
        return item * THEMES // self.size


def generate(users: int, items: int, events: int, seed: int = 0, domains: int = len(DOMAINS)) -> Shop:
    """`items` is for each domain. A domain is divided evenly into themes, and those into niches."""
    rng = np.random.default_rng(seed)
    niches = THEMES * max(items // (THEMES * _ITEMS_PER_NICHE), 1)
    activity = rng.lognormal(0, 1.1, users)
    who = np.repeat(np.arange(users, dtype=np.int32), 1 + rng.multinomial(events - users, activity / activity.sum()))
    # A quarter of the users keep to one domain.
    home, loyal = rng.integers(0, domains, users), rng.random(users) < 0.25
    where = np.where(loyal[who], home[who], rng.integers(0, domains, events)).astype(np.int8)

    niche = rng.integers(0, niches, (users, 2))[who, (rng.random(events) < 0.3).astype(int)]
    source = rng.choice(3, events, p=_SOURCES)
    parts = np.array([niches, THEMES, 1])[source]
    part = niche * parts // niches
    first, stop = (where * np.int64(items) - (-bound * items // parts) for bound in (part, part + 1))
    reach = np.append(0, np.cumsum(rng.lognormal(0, 1.5, domains * items)))
    picked = reach.searchsorted(reach[first] + rng.random(events) * (reach[stop] - reach[first]), "right") - 1
    picked = picked.clip(first, stop - 1)

    types = rng.choice(len(TYPES), events, p=(0.45, 0.2, 0.35)).astype(np.int8)
    liking = np.array([4.2, 3.6, 2.7])[source] + rng.normal(0, 0.45, domains * items)[picked]
    liking += rng.normal(0, 0.35, users)[who] + rng.normal(0, 0.5, events)
    ratings = np.where(types == TYPES.index("rating"), liking.round().clip(1, 5), np.nan).astype(np.float32)
    ages = rng.integers(0, 365 * 86_400, events) * clock.SECOND
    return Shop(items, who, where, (picked % items).astype(np.int32), types, ratings, ages)


def with_order_and_trends(shop: Shop, seed: int = 0) -> Shop:
    """Some events go to an item that is in fashion that week, and some to the item after the user's last one.

    Half of the latter are bought in one order with that last one.
    """
    rng, order = np.random.default_rng(seed), np.lexsort((-shop.ages, shop.domains, shop.users))
    users, domains, items, ages = (column[order] for column in (shop.users, shop.domains, shop.items, shop.ages))
    draws, weeks = rng.random(len(items)), ages // (7 * clock.DAY)
    fashions = rng.integers(0, shop.size, (weeks.max() + 1, _IN_FASHION))
    items = np.where(draws < _FASHIONS, fashions[weeks, rng.integers(0, _IN_FASHION, len(items))], items)
    follows = (draws > 1 - _SEQUELS) & (np.diff(users, prepend=-1) == 0) & (np.diff(domains, prepend=-1) == 0)
    rows = np.arange(len(items))
    leaders = np.maximum.accumulate(np.where(follows, 0, rows))
    items = ((items[leaders] + rows - leaders) % shop.size).astype(np.int32)
    at_once = follows & (rng.random(len(items)) < 0.5)
    ages = ages[np.maximum.accumulate(np.where(at_once, 0, rows))]
    ordered = at_once | np.roll(at_once, -1)
    types = np.where(ordered, TYPES.index("purchase"), shop.types[order])
    return Shop(shop.size, users, domains, items, types, np.where(ordered, np.nan, shop.ratings[order]), ages)
