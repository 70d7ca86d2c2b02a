"""Keeps the lists that were served until a background thread stores them."""

import threading
from collections import deque

from crossrec.storage.database import Database
from crossrec.storage.results.lists import ListRecord, add_lists

_MOST_BYTES = 32 * 2**20  # about 40,000 lists of ten items, which wait out a short outage of the database
_BYTES_BESIDE_ITEMS = 600
_BATCH = 5_000


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database, self._waiting = database, deque[ListRecord]()
        self._batch: list[ListRecord] = []  # stays the same until it is stored, since its commit may have got through
        self._bytes_taken = self._bytes_stored = 0  # each has one writer
        self._storing = threading.Lock()

    def add(self, record: ListRecord) -> bool:
        """False if there is no room for it. Only the event loop calls this."""
        if self._bytes_taken - self._bytes_stored + _size(record) > _MOST_BYTES:
            return False
        self._bytes_taken += _size(record)
        self._waiting.append(record)
        return True

    def flush(self) -> None:
        """Stores those that are waiting now."""
        with self._storing:
            left = len(self._waiting)
            while self._batch or left:
                if not self._batch:
                    self._batch = [self._waiting.popleft() for _ in range(min(left, _BATCH))]
                    left -= len(self._batch)
                self._database.commit(add_lists, self._batch)
                self._bytes_stored += sum(map(_size, self._batch))
                self._batch = []


def _size(record: ListRecord) -> int:
    return _BYTES_BESIDE_ITEMS + len(record.items)
