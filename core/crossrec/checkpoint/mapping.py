"""Maps a `.npy` file into memory without keeping it open.

Before Python 3.13, each `mmap` object holds a file descriptor, and a checkpoint of many domains has thousands of files.
"""

import ctypes
import mmap
import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
_reading_header = threading.Lock()  # numpy parses it with `ast`, which in Python 3.11 can fail on two threads at once


def map_array(path: Path) -> np.ndarray[Any, Any]:
    """The mapping is copy-on-write, because numba would compile each kernel again for read-only arrays."""
    with _reading_header:
        described = np.load(path, mmap_mode="r", allow_pickle=False)
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        address = _libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE, file.fileno(), 0)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    memory = (ctypes.c_char * size).from_address(address)
    weakref.finalize(memory, _libc.munmap, address, size).atexit = False
    return np.ndarray(described.shape, described.dtype, memoryview(memory), described.offset, described.strides)
