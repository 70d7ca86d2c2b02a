"""The log and the catalog at one moment, as arrays."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from crossrec.arrays import Ints
from crossrec.data.histories import Histories
from crossrec.data.interactions import Interactions
from crossrec.data.item_features import ItemFeatures
from crossrec.data.item_index import ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.errors import InvalidInputError


class Shard(NamedTuple):
    """One of some disjoint parts of the users. A user's part is the start of their id's MD5, modulo their number."""

    number: int  # from 0
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InvalidInputError(f"{text!r} is not a shard; the four of four are 1/4, 2/4, 3/4 and 4/4")
        return cls(int(match[1]) - 1, int(match[2]))


EVERYONE = Shard(0, 1)


class Outline(NamedTuple):
    """What the other shards need to know of one."""

    items: ItemIndex
    scales: dict[str, RatingScale]
    snapshot_at: int
    events: int


@dataclass(frozen=True)
class Dataset:
    """Domains and the items in each are sorted by name, so that two data sets number their common items in order."""

    items: ItemIndex  # those with events, and those in the catalog
    features: ItemFeatures
    scales: dict[str, RatingScale]
    histories: Histories  # in several processes, of one shard of the users; all else is about the whole
    arrivals: Ints  # when each event of the histories arrived
    snapshot_at: int  # when the last event arrived
    events: int

    @property
    def interactions(self) -> Interactions:
        return self.histories.interactions

    def shared_users(self, domain: str) -> int:
        """How many have likes both in this domain and in another."""
        likes = self.interactions.likes
        inside = likes.where(likes.within(self.items.span_of(domain))).lengths
        return int(((inside > 0) & (inside < likes.lengths)).sum())

    def sample(self, events: int) -> Self:
        """With only so many of the users, evenly spread, as have at most about that many events."""
        step, users = len(self.arrivals) // events + 1, self.histories.users
        histories = self.histories.where(kept := users % step == 0).without_empty_users()
        return replace(self, histories=histories, arrivals=self.arrivals[kept])

    @property
    def outline(self) -> Outline:
        return Outline(self.items, self.scales, self.snapshot_at, self.events)

    def beside(self, others: Sequence[Outline]) -> Self:
        """One shard's data set with the items and the counts of the other shards too."""
        parts, ids = [self.outline, *others], defaultdict[str, set[str]](set)
        for index in (each.items for each in parts):
            for domain, first, stop in zip(index.domains, index.starts, index.starts[1:], strict=False):
                ids[domain].update(index.ids(np.arange(first, stop)))
        items = ItemIndex.of({domain: sorted(ids[domain]) for domain in sorted(ids)})
        return replace(
            self,
            items=items,
            features=self.features.take(items.numbers_in(self.items)),
            scales={domain: scale for each in parts for domain, scale in each.scales.items()},
            histories=self.histories.renumbered(self.items.numbers_in(items)),
            snapshot_at=max(each.snapshot_at for each in parts),
            events=sum(each.events for each in parts),
        )
