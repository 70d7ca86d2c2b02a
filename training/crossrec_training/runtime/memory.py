"""Keeps what one step of a large run leaves behind from adding to the next step's memory."""

import ctypes
import gc
import mmap
import pickle
from tempfile import TemporaryFile
from typing import TypeVar

Value = TypeVar("Value")

_ALIGNMENT = 64


def release_free_memory() -> None:
    """glibc keeps freed blocks for later use, but maps each large array anew, so gigabytes can lie idle."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def spilled(value: Value) -> Value:
    """A copy whose arrays are mapped from a nameless temporary file, and so take no memory until they are read."""
    buffers: list[pickle.PickleBuffer] = []
    outline, spans = pickle.dumps(value, protocol=5, buffer_callback=buffers.append), []
    with TemporaryFile() as file:
        for buffer in buffers:
            spans.append(slice(file.tell(), file.tell() + file.write(buffer.raw())))
            file.write(bytes(-file.tell() % _ALIGNMENT))
        file.write(b"\0")  # an empty file cannot be mapped
        file.flush()
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    copy: Value = pickle.loads(outline, buffers=[mapped[span] for span in spans])
    return copy
