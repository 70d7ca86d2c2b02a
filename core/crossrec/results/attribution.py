"""Decides which list gets credit for each of one user's clicks and purchases. It depends on no order of arrival."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from crossrec import clock
from crossrec.data.event_types import CANCELLATIONS, IMPRESSIONS, PURCHASES, RETURNS

WINDOW = 7 * clock.DAY  # from a click to a purchase

ItemKey = tuple[str, str]  # a domain and an id


class SaleEvent(NamedTuple):
    seq: int
    domain: str
    item_id: str
    type: str | None
    time: int  # its own, or else a request's arrival; within a day of 0 if it is unknown
    received_at: int
    order_id: str | None
    quantity: float | None
    price: float | None
    recommendation_id: str | None

    @property
    def item(self) -> ItemKey:
        return self.domain, self.item_id

    @property
    def is_purchase(self) -> bool:
        """An order export's lines have no type."""
        return self.type in PURCHASES or (self.type is None and (self.order_id, self.price) != (None, None))

    def is_after(self, moment: int) -> bool:
        """A time in whole seconds may have been rounded down."""
        return self.time > clock.DAY and self.time + (0 if self.time % clock.SECOND else clock.SECOND - 1) >= moment


class Credit(NamedTuple):
    key: str  # the same for the same click or purchase, whoever claims it
    list_id: str
    position: int  # in the list
    revenue: float | None  # None for a click


def net_revenues(events: Sequence[SaleEvent]) -> dict[SaleEvent, float]:
    """Each purchase with its price times its quantity, less returns.

    A return goes to the item's purchases in its order, or if it names none of them, to the latest before it.
    With no quantity, it is of one whole line.
    """
    kept = {event: 1 if event.quantity is None else event.quantity for event in events if event.is_purchase}
    of_item = defaultdict(list)
    for purchase in sorted(kept, key=lambda event: (-event.time, -event.seq)):
        of_item[purchase.item].append(purchase)
    for event in sorted((each for each in events if each.type in RETURNS + CANCELLATIONS), key=lambda each: each.time):
        purchases = [each for each in of_item[event.item] if event.order_id and each.order_id == event.order_id]
        if not purchases and event.type in RETURNS:
            purchases = [each for each in of_item[event.item] if event.is_after(each.time)]
        returned = event.quantity
        for purchase in (each for each in purchases if kept[each]):
            taken = kept[purchase] if returned is None else min(kept[purchase], returned)
            kept[purchase] -= taken
            if not (returned := (returned or taken) - taken):
                break
    return {purchase: quantity * (purchase.price or 0) for purchase, quantity in kept.items()}


def find_credits(events: Sequence[SaleEvent], lists: Mapping[str, Sequence[ItemKey]]) -> Iterator[Credit]:
    """`lists` has the items of each recorded list by its id. Of two ids, the later list's is the greater."""
    clicks: dict[ItemKey, list[tuple[str, SaleEvent]]] = defaultdict(list)
    for event in events:
        if (
            (list_id := event.recommendation_id)
            and event.item in lists.get(list_id, ())
            and event.type not in IMPRESSIONS
        ):
            clicks[event.item].append((list_id, event))
    for list_id, item in dict.fromkeys((list_id, item) for item, own in clicks.items() for list_id, _ in own):
        position = lists[list_id].index(item)
        yield Credit(f"{list_id}:{position}", list_id, position, None)
    for purchase, revenue in net_revenues(events).items():
        if led := [list_id for list_id, click in clicks.get(purchase.item, ()) if _led_to(click, purchase)]:
            yield Credit(str(purchase.seq), max(led), lists[max(led)].index(purchase.item), revenue)


def _led_to(click: SaleEvent, purchase: SaleEvent) -> bool:
    follows = purchase.is_after(click.time) and (click.time <= purchase.time or click.seq < purchase.seq)
    return click == purchase or (follows and purchase.time - click.time <= WINDOW)
