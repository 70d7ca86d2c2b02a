"""Tells the other processes which of their events to fit on."""

from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID, uuid4

from crossrec.arrays import Ints
from crossrec.data.histories import Histories


@dataclass(frozen=True)
class Selection:
    """Both arrays have an entry for each item of the data set."""

    before: Ints | None = None  # the item's events count up to this time
    numbers: Ints | None = None  # its number for the models; negative leaves it out
    key: UUID = field(default_factory=uuid4)  # so that a process can keep the result

    def apply(self, histories: Histories) -> Histories:
        if self.before is not None:
            histories = histories.where(histories.times < self.before[histories.items])
        return histories if self.numbers is None else histories.renumbered(self.numbers)


class Selected(NamedTuple):
    """The leader's histories, which may also lack some held-out events, and how the others get theirs."""

    histories: Histories
    selection: Selection
