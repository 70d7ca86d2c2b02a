"""All events at one moment, reduced to arrays."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from crossrec.arrays import Ints
from crossrec.errors import InvalidInputError
from crossrec.scales import RatingScale
from crossrec.scoring.histories import Histories
from crossrec.scoring.ids import ItemIndex


class Share(NamedTuple):
    """One of some disjoint parts of the users. A user's part depends on nothing but their id."""

    number: int  # from 0
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InvalidInputError(f"{text!r} is not a shard; the four of four are 1/4, 2/4, 3/4 and 4/4")
        return cls(int(match[1]) - 1, int(match[2]))


EVERYONE = Share(0, 1)


@dataclass(frozen=True)
class Dataset:
    """Domains and the items in each are sorted by name, so that two data sets number their common items in order."""

    items: ItemIndex
    scales: dict[str, RatingScale]
    histories: Histories  # of one share of the users; all else is about the whole
    arrivals: Ints  # for each row of the histories, when the first of its events arrived
    snapshot_at: int  # when the last event arrived
    events: int
