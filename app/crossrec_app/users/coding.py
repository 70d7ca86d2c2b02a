"""One user's events as arrays in a model's numbering."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crossrec.arrays import Flags, Floats, Ints
from crossrec.event_types import EventTypes, meaning
from crossrec.scoring.histories import Histories, summarize
from crossrec.scoring.ids import UNKNOWN, ItemIndex
from crossrec.storage.domains import Scales

Events = Sequence[Sequence[Any]]  # (domain, item_id, type, rating, time, seq), in any order


class User(NamedTuple):
    history: Histories  # of the model's items
    hidden_new: list[tuple[str, str]]  # the domain and id of each other item that is kept out of their lists


class Coded(NamedTuple):
    new: dict[tuple[str, str], int]  # numbers, after the model's, for the items that it lacks
    items: Ints
    weights: Floats
    hides: Flags
    ratings: Floats
    middles: Floats
    times: Ints
    seqs: Ints


class Coder(NamedTuple):
    items: ItemIndex
    scales: Scales
    types: EventTypes

    def code(self, events: Events, earlier: Coded | None = None) -> Coded:
        domains, ids, types, ratings, times, seqs = zip(*events, strict=True) if events else ((),) * 6
        items, new = self.items.find(domains, ids), dict(earlier.new) if earlier else {}
        for n in (items == UNKNOWN).nonzero()[0].tolist():
            items[n] = new.setdefault((domains[n], ids[n]), len(self.items) + len(new))
        meanings = {name: meaning(name, self.types) for name in set(types)}
        middles = {name: scale.middle if (scale := self.scales.get(name)) else -np.inf for name in set(domains)}
        columns: list[Any] = [
            items.astype(np.int32),
            np.array([meanings[name].weight for name in types], np.float32),
            np.array([meanings[name].hides for name in types], bool),
            np.array([np.nan if rating is None else rating for rating in ratings], np.float32),
            np.array([middles[name] for name in domains], np.float32),
            np.array(times, np.int64),
            np.array(seqs, np.int64),
        ]
        if earlier:
            columns = [np.append(*pair) for pair in zip(earlier[1:], columns, strict=True)]
        *_, all_times, all_seqs = columns
        order = np.lexsort((all_seqs, all_times, columns[0]))
        return Coded(new, *(column[order] for column in columns))

    def user(self, coded: Coded) -> User:
        history, _ = summarize(np.array([0, len(coded.items)]), *coded[1:-1])
        if not coded.new:
            return User(history, [])
        hides = history.hidden[-len(coded.new) :].tolist()
        hidden = [key for key, hide in zip(coded.new, hides, strict=True) if hide]
        return User(history.where(history.items < len(self.items)), hidden)
