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

DEFAULT_EVENT_TYPES: EventTypes = {
    **dict.fromkeys(("purchase", "buy", "order", "like", "favorite", "star", "rating", "review"), _LIKE),
    **dict.fromkeys(("read", "watch"), EventType(0.7, hides=True)),
    **dict.fromkeys(("add_to_cart", "cart", "wishlist", "share"), EventType(0.6, hides=False)),
    **dict.fromkeys(("play", "listen"), EventType(0.5, hides=False)),
    **dict.fromkeys(("view", "click"), EventType(0.25, hides=False)),
    **dict.fromkeys(("dislike", "refund", "return"), _REJECTION),
}


def meaning(name: str | None, types: EventTypes) -> EventType:
    return _LIKE if name is None else types.get(name, _UNKNOWN)
