"""Times are stored and computed as whole microseconds since 1970, UTC, which every database treats alike."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
DAY = 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1_000


def from_datetime(moment: datetime) -> int:
    """A time with no offset is UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


EARLIEST = from_datetime(datetime(1900, 1, 1))
LATEST = from_datetime(datetime(2200, 1, 1))
