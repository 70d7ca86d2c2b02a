"""An event on its way into the log. It is a plain tuple: a class would cost an import more than storing it does."""

from typing import Any

EventRow = tuple[Any, ...]

COLUMNS = ("user_id", "domain", "item_id", "type", "rating", "occurred_at", "event_id", "received_at", "import_id")
USER, DOMAIN, ITEM, TYPE, RATING, OCCURRED_AT, EVENT_ID, RECEIVED_AT, IMPORT_ID = range(len(COLUMNS))
CONTENT = slice(USER, EVENT_ID)
