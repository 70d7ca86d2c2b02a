"""A small hash table for use inside kernels, whose size follows a request and not the catalog."""

from functools import partial

import numpy as np

from crossrec.arrays import Ints, kernel

EMPTY = -1


@kernel
def new_table(count: int) -> Ints:
    """Slots for at most `count` keys that are not negative. Their values go in arrays of the same length."""
    size = 16
    while size < 3 * count:
        size *= 2
    return np.full(size, EMPTY, np.int64)


@partial(kernel, inline=True)
def slot_of(table: Ints, key: int) -> int:
    """The slot that holds a key, or else the empty one where it belongs."""
    slot = (key * 2654435761 >> 12) & (len(table) - 1)
    while table[slot] != key and table[slot] != EMPTY:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def enter(table: Ints, keys: Ints) -> Ints:
    """Empties the table and enters these keys. Returns each one's slot; a negative key gets an empty one."""
    table[:] = EMPTY
    slots = np.empty(len(keys), np.int64)
    for n in range(len(keys)):
        slots[n] = slot_of(table, keys[n])
        table[slots[n]] = max(keys[n], EMPTY)
    return slots
