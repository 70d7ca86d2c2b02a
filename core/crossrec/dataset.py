"""All events at one moment, reduced to arrays."""

from dataclasses import dataclass
from typing import NamedTuple

from crossrec.arrays import Ints
from crossrec.scales import RatingScale
from crossrec.scoring.histories import Histories
from crossrec.scoring.ids import ItemIndex


class Share(NamedTuple):
    """One of some disjoint parts of the users. A user's part depends on nothing but their id."""

    number: int  # from 0
    of: int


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
