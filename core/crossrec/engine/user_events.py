"""One user's stored events on their way to a history in the catalog's numbering."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crossrec.data.events import EventColumns, EventRules, to_histories
from crossrec.data.histories import Histories
from crossrec.data.item_index import UNKNOWN, ItemIndex
from crossrec.engine.catalog import Catalog


class UserEvents(NamedTuple):
    """They can be kept and added to for as long as the model and the rules stay the same, whatever the catalog does."""

    columns: EventColumns  # an item that the model lacks has the number -1 - its entry in `untrained`
    untrained: dict[tuple[str, str], int]  # by domain and id

    @classmethod
    def of(
        cls, events: Sequence[tuple[Any, ...]], index: ItemIndex, rules: EventRules, earlier: "UserEvents | None" = None
    ) -> "UserEvents":
        """`events` have the fields of PastEvent, and are added to the `earlier` ones."""
        items = index.find([event[0] for event in events], [event[1] for event in events])
        untrained = dict(earlier.untrained) if earlier else {}
        for n in (items == UNKNOWN).nonzero()[0].tolist():
            items[n] = -1 - untrained.setdefault(events[n][:2], len(untrained))
        columns = rules.columns(events, items)
        return cls(earlier.columns.joined(columns) if earlier else columns, untrained)

    def history(self, catalog: Catalog, lengths: Sequence[int] = ()) -> Histories:
        """Without the items that the catalog does not have either. With `lengths`, they are several users' in turn."""
        columns = self.columns
        if self.untrained:
            numbers, items = np.array([catalog.new_number(*key) for key in self.untrained]), columns.items.copy()
            items[items < 0] = numbers[-1 - items[items < 0]]
            columns = columns._replace(items=items)
        if len(lengths) < 2:
            return to_histories(columns)[0]
        return to_histories(columns, np.arange(len(lengths), dtype=np.int32).repeat(lengths), len(lengths))[0]
