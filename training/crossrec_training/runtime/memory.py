"""Lets a fit reuse its memory, and keeps what one step of a large run leaves behind from adding to the next step's."""

import ctypes
import gc
import mmap
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import TypeVar
from weakref import WeakSet

Value = TypeVar("Value")

_ALIGNMENT = 64
_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_KEEPING = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1}
_USUAL = {_M_MMAP_MAX: 2**16, _M_TRIM_THRESHOLD: 2**26, _M_MMAP_THRESHOLD: 2**25}  # where glibc settles by itself

_spilled_files: WeakSet[mmap.mmap] = WeakSet()
_spilled_files_lock = threading.Lock()  # one re-ranker may spill while another makes room


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc gets each large array from the kernel anew, whose page faults would take up to half of a fit's steps."""
    _set_malloc_options(_KEEPING)
    try:
        yield
    finally:
        _set_malloc_options(_USUAL)


def release_free_memory() -> None:
    """Gives back the blocks that glibc keeps for later use, and what has been read of spilled values."""
    gc.collect()
    with _spilled_files_lock:
        for mapped in _spilled_files:
            mapped.madvise(mmap.MADV_DONTNEED)
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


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
        mapped = mmap.mmap(file.fileno(), 0)
    with _spilled_files_lock:
        _spilled_files.add(mapped)
    copy: Value = pickle.loads(outline, buffers=[memoryview(mapped)[span] for span in spans])
    return copy


def _set_malloc_options(options: dict[int, int]) -> None:
    if hasattr(_LIBC, "mallopt"):
        for option, value in options.items():
            _LIBC.mallopt(option, value)
