"""An event on its way into the log."""

from typing import Any, NamedTuple


class EventRow(NamedTuple):
    user_id: str
    domain: str
    item_id: str
    type: str | None = None
    rating: float | None = None
    occurred_at: int | None = None
    order_id: str | None = None
    quantity: float | None = None
    price: float | None = None
    event_id: str | None = None
    received_at: int = 0
    import_id: int | None = None
    recommendation_id: str | None = None
    type_in_file: str | None = None  # of a line that was found to be returned or cancelled; "" for none. Not stored

    @property
    def content(self) -> tuple[Any, ...]:
        """The values of CONTENT, which are an event's identity if it has no id."""
        return self[:_CONTENT_LENGTH]


COLUMNS = EventRow._fields[:-1]
ORDER_DETAILS = ("order_id", "quantity", "price")
_CONTENT_LENGTH = COLUMNS.index("event_id")
CONTENT = COLUMNS[:_CONTENT_LENGTH]
