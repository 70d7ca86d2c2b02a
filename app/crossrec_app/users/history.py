"""Builds a request's user from their stored events and their inline history."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crossrec import clock
from crossrec.errors import InvalidInputError
from crossrec.event_types import meaning
from crossrec.scales import off_scale
from crossrec.schemas import HistoryItem
from crossrec.scoring.histories import Histories, summarize
from crossrec.scoring.ids import UNKNOWN, ItemIndex
from crossrec.storage.events import read_history
from crossrec_app.service import Service


class User(NamedTuple):
    history: Histories  # of the model's items
    hidden_new: list[tuple[str, str]]  # the domain and id of each other item that is kept out of their lists


def read_user(service: Service, index: ItemIndex, user_id: str | None, inline: Sequence[HistoryItem]) -> User:
    events = read_history(service.database, user_id) if user_id else []
    for n, entry in enumerate(inline):
        scale = service.scale(entry.domain, f"history.{n}.domain")
        if scale and entry.rating is not None and entry.rating not in scale:
            raise InvalidInputError(off_scale(entry.rating, entry.domain, scale), field=f"history.{n}.rating")
    if inline:
        now = clock.now()
        events = [*events, *((entry.domain, entry.item_id, entry.type, entry.rating, now) for entry in inline)]
    return user_from_events(service, index, events)


def user_from_events(service: Service, index: ItemIndex, events: Sequence[Sequence[Any]]) -> User:
    """`events` are (domain, item_id, type, rating, time), oldest first."""
    domains, ids, types, ratings, times = zip(*events, strict=True) if events else ((),) * 5
    items = index.find(domains, ids)
    new: dict[tuple[str, str], int] = {}
    for n in (items == UNKNOWN).nonzero()[0].tolist():
        items[n] = new.setdefault((domains[n], ids[n]), len(index) + len(new))
    meanings = {name: meaning(name, service.settings.event_types) for name in set(types)}
    middles = {name: scale.middle if (scale := service.scales.get(name)) else -np.inf for name in set(domains)}
    order = items.argsort(kind="stable")
    history, _ = summarize(
        np.array([0, len(items)]),
        items.astype(np.int32)[order],
        np.array([meanings[name].weight for name in types], np.float32)[order],
        np.array([meanings[name].hides for name in types], bool)[order],
        np.array([np.nan if rating is None else rating for rating in ratings], np.float32)[order],
        np.array([middles[name] for name in domains], np.float32)[order],
        np.array(times, np.int64)[order],
    )
    if not new:
        return User(history, [])
    # New items were numbered after the model's, so theirs are the last rows.
    hidden = [key for key, hides in zip(new, history.hidden[-len(new) :].tolist(), strict=True) if hides]
    return User(history.where(history.items < len(index)), hidden)
