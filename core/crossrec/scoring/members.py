"""What a blend asks of its members, and the simplest of them."""

from dataclasses import dataclass
from typing import Protocol

from crossrec.arrays import Floats, Ints
from crossrec.scoring.histories import Histories


class Embedding(Protocol):
    """A model whose score for an item is a user's query times the item's row of `table`."""

    @property
    def starts(self) -> Ints:
        """The item numbers at which the domains that it was fitted on begin and end."""

    @property
    def table(self) -> Floats:
        """(items, width), from item `starts[0]` on."""

    def queries(self, likes: Histories, target: slice, mix: Floats) -> Floats:
        """(users, width), for the domain whose items are `target`.

        `mix` (users, 2) weighs the model's two signals, and a query is linear in it. Unless a model says
        otherwise, the signals are the user's likes in the target domain and their likes elsewhere.
        """


@dataclass(frozen=True)
class Popularity:
    """The bias of a blend. Its signals are log(1 + likes) and the log of how far recent likes exceed their share."""

    starts: Ints
    table: Floats

    def queries(self, likes: Histories, target: slice, mix: Floats) -> Floats:
        return mix


def rows_for(member: Embedding, target: slice) -> Floats:
    """A view of one domain's part of a member's table."""
    first = int(member.starts[0])
    return member.table[target.start - first : target.stop - first]
