"""The log and the catalog at one moment, as arrays."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from crossrec.arrays import Ints
from crossrec.data.histories import Histories
from crossrec.data.interactions import Interactions
from crossrec.data.item_features import ItemFeatures
from crossrec.data.item_index import ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.errors import InvalidInputError


class Shard(NamedTuple):
    """One of some disjoint parts of the users. A user's part depends on nothing but their id."""

    number: int  # from 0
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InvalidInputError(f"{text!r} is not a shard; the four of four are 1/4, 2/4, 3/4 and 4/4")
        return cls(int(match[1]) - 1, int(match[2]))


EVERYONE = Shard(0, 1)


@dataclass(frozen=True)
class Dataset:
    """Domains and the items in each are sorted by name, so that two data sets number their common items in order."""

    items: ItemIndex  # those with events, and those in the catalog
    features: ItemFeatures
    scales: dict[str, RatingScale]
    histories: Histories  # of one shard of the users; all else is about the whole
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
