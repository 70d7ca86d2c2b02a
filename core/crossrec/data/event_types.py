"""What each type of event says about a user's taste."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class EventType:
    """A type that hides and has no weight, such as a refund, also takes back the user's earlier likes of the item."""

    weight: float
    hides: bool


EventTypes = Mapping[str, EventType]

_LIKE = EventType(1.0, hides=True)
_REJECTION = EventType(0.0, hides=True)
_UNKNOWN = EventType(0.0, hides=False)

_TYPES: EventTypes = {
    **dict.fromkeys(("purchase", "buy", "order", "like", "favorite", "star", "rating", "review"), _LIKE),
    **dict.fromkeys(("read", "watch"), EventType(0.7, hides=True)),
    **dict.fromkeys(("add_to_cart", "cart", "wishlist", "share"), EventType(0.6, hides=False)),
    **dict.fromkeys(("play", "listen"), EventType(0.5, hides=False)),
    **dict.fromkeys(("view", "click"), EventType(0.25, hides=False)),
    **dict.fromkeys(("dislike", "refund", "return"), _REJECTION),
    **dict.fromkeys(("cancel", "impression", "remove_from_cart"), _UNKNOWN),
}
# What Google Analytics 4, Segment, RetailRocket and others call the same things.
_OTHER_NAMES = {
    "purchase": "transaction order_completed",
    "rating": "rate",
    "review": "product_reviewed",
    "add_to_cart": "addtocart product_added view_cart cart_viewed begin_checkout checkout_started add_shipping_info "
    "add_payment_info",
    "wishlist": "add_to_wishlist product_added_to_wishlist",
    "share": "product_shared",
    "view": "view_item product_viewed",
    "click": "select_item select_promotion product_clicked",
    "refund": "order_refunded",
    "cancel": "order_cancelled",
    "impression": "view_item_list view_promotion product_list_viewed",
    "remove_from_cart": "product_removed product_removed_from_wishlist",
}
_SYNONYMS = {
    spelling: name
    for name, others in _OTHER_NAMES.items()
    for other in others.split()
    for spelling in (other, other.replace("_", " "))
}


def with_defaults(given: EventTypes) -> dict[str, EventType]:
    """A type's other names mean what it does, unless they are given too."""
    types = {**_TYPES, **given}
    return {other: types[name] for other, name in _SYNONYMS.items()} | types


def _with_synonyms(*names: str) -> tuple[str, ...]:
    return (*names, *(other for other, name in _SYNONYMS.items() if name in names))


DEFAULT_EVENT_TYPES: EventTypes = with_defaults({})
PURCHASES, RETURNS = _with_synonyms("purchase", "buy", "order"), _with_synonyms("return", "refund")
CANCELLATIONS, IMPRESSIONS = _with_synonyms("cancel"), _with_synonyms("impression")
SALES = PURCHASES + RETURNS + CANCELLATIONS  # the types that change revenue, as an event with no type does


def meaning(name: str | None, types: EventTypes) -> EventType:
    return _LIKE if name is None else types.get(name, _UNKNOWN)
