"""All events at one moment, reduced to arrays."""

from dataclasses import dataclass

from crossrec.arrays import Ints
from crossrec.scales import RatingScale
from crossrec.scoring.histories import Histories
from crossrec.scoring.ids import ItemIndex


@dataclass(frozen=True)
class Dataset:
    """Domains and the items in each are sorted by name, so that two data sets number their common items in order."""

    items: ItemIndex
    scales: dict[str, RatingScale]
    histories: Histories
    arrivals: Ints  # for each row of the histories, when the first of its events arrived
    snapshot_at: int  # when the last event arrived
    events: int
