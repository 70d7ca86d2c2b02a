"""Builds a request's history from the user's stored events and the inline ones."""

from collections.abc import Sequence

from crossrec import clock
from crossrec.data.events import EventRules, PastEvent
from crossrec.data.histories import Histories
from crossrec.data.scales import off_scale
from crossrec.engine.user_events import UserEvents
from crossrec.errors import InvalidInputError
from crossrec.schemas import HistoryItem
from crossrec.storage.events import read_short_histories
from crossrec_app.service import Service
from crossrec_app.state.live import Live

_INLINE_SEQ = 2**62  # after every stored event


def moment_of(request: object) -> int | None:
    """The request's `at`, if it has one."""
    return clock.from_datetime(at) if (at := getattr(request, "at", None)) else None


def check_inline(service: Service, inline: Sequence[HistoryItem]) -> None:
    for n, entry in enumerate(inline):
        scale = service.require_domain(entry.domain, f"history.{n}.domain")
        if scale and entry.rating is not None and entry.rating not in scale:
            raise InvalidInputError(off_scale(entry.rating, entry.domain, scale), field=f"history.{n}.rating")


def read_history(
    service: Service,
    live: Live,
    user_id: str | None,
    inline: Sequence[HistoryItem],
    at: int | None,
    *,
    may_be_long: bool,
) -> Histories | None:
    """None for a user with a long history, unless `may_be_long`. Inline events happen at the moment `at`, or now."""
    index, rules = live.engine.model.items, EventRules(service.settings.event_types, live.scales)
    events = None
    if user_id and may_be_long:
        events = service.long_histories.read(user_id, live, rules)
    elif user_id:
        if user_id in service.long_histories or (rows := read_short_histories(service.database, [user_id])[0]) is None:
            return None
        events = UserEvents.of(rows, index, rules)
    if inline or events is None:
        now = clock.now()
        latest = [
            PastEvent(e.domain, e.item_id, e.type, e.rating, at or now, max(at or now, now), _INLINE_SEQ + n)
            for n, e in enumerate(inline)
        ]
        events = UserEvents.of(latest, index, rules, events)
    return events.history(live.engine.catalog)
