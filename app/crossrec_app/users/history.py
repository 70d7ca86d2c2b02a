"""Builds a request's user from their stored events and their inline history."""

from collections.abc import Sequence

from crossrec import clock
from crossrec.errors import InvalidInputError
from crossrec.scales import off_scale
from crossrec.schemas import HistoryItem
from crossrec.storage.events import LONG_HISTORY, read_history, read_short_history, sum_seqs
from crossrec_app.service import Live, Service
from crossrec_app.users.coding import Coded, Coder, User

# Reading a long history costs far more than scoring it, so a few are kept, and checked against the log on each use.
_KEPT = 32
_INLINE_SEQ = 2**62


def read_user(
    service: Service, live: Live, user_id: str | None, inline: Sequence[HistoryItem], *, may_be_long: bool
) -> User | None:
    """None for a user with a long history, unless `may_be_long`."""
    for n, entry in enumerate(inline):
        scale = service.scale(entry.domain, f"history.{n}.domain")
        if scale and entry.rating is not None and entry.rating not in scale:
            raise InvalidInputError(off_scale(entry.rating, entry.domain, scale), field=f"history.{n}.rating")
    coder = Coder(live.model.items, service.scales, service.settings.event_types)
    coded = None
    if user_id and may_be_long:
        coded = _stored(service, live, coder, user_id)
    elif user_id:
        if user_id in live.long_histories or (rows := read_short_history(service.database, user_id)) is None:
            return None
        coded = coder.code(rows)
    if inline or coded is None:
        now = clock.now()
        coded = coder.code(
            [(e.domain, e.item_id, e.type, e.rating, now, _INLINE_SEQ + n) for n, e in enumerate(inline)], coded
        )
    return coder.user(coded)


def _stored(service: Service, live: Live, coder: Coder, user_id: str) -> Coded:
    scales, coded = live.long_histories.get(user_id, (None, None))
    if coded and scales == coder.scales:
        total = sum_seqs(service.database, user_id)
        if coded.seqs.sum() != total:
            coded = coder.code(read_history(service.database, user_id, int(coded.seqs.max())), coded)
        if coded.seqs.sum() != total:  # events were removed or merged in
            coded = None
    else:
        coded = None
    coded = coded or coder.code(read_history(service.database, user_id))
    live.long_histories.pop(user_id, None)
    if len(coded.seqs) >= LONG_HISTORY:
        live.long_histories[user_id] = coder.scales, coded
        for least_recent in list(live.long_histories)[:-_KEPT]:
            live.long_histories.pop(least_recent, None)
    return coded
