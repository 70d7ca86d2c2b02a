"""Names for the array types in use, and the decorator that compiles loops over them."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, *, inline: bool = False, nogil: bool = True) -> _Function:
    """Compiles a serial loop that releases the GIL. numba's own thread pool clashes with torch's, and with fork.

    Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    Copy arrays in a loop: `a[:n] = b` takes seconds to compile.
    """
    flags = {"reassoc", "contract", "nsz", "arcp"}
    options = {"fastmath": flags, "error_model": "numpy", "forceinline": inline}
    compiled = numba.njit(nogil=nogil, **options)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = _KernelCache(function)
    return cast(_Function, compiled)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Compiled code holds the kernels that it calls, but numba checks it against the caller's own file alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        packages = sorted({"crossrec", function.__module__.partition(".")[0]})
        stamp = (self._impl.locator.get_source_stamp(), *map(_hash_kernel_sources, packages))
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)


@cache
def _hash_kernel_sources(package: str) -> str:
    """Of each of a package's files that speaks of kernels or numba, which a file that a kernel draws on must do."""
    folders = getattr(sys.modules[package], "__path__", ())
    sources = (path.read_bytes() for folder in folders for path in sorted(Path(folder).rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"kernel" in text or b"numba" in text)).hexdigest()


def brief_kernel(function: _Function) -> _Function:
    """A kernel that keeps the GIL. For a request it runs for microseconds, and a change of thread would take longer."""
    return kernel(function, nogil=False)


def offsets(lengths: Ints | list[int]) -> Ints:
    """Where each of some consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Lists every number in some ranges. Returns which range each is from, and the numbers."""
    owners = np.arange(len(firsts)).repeat(stops - firsts)
    return owners, np.arange(len(owners)) + (firsts - offsets(stops - firsts)[:-1])[owners]


def pair_keys(firsts: Ints, seconds: Ints) -> Ints:
    """One number for each pair, such as a user and an item, that sorts as the pairs do. None may be negative."""
    return firsts.astype(np.int64) << 32 | seconds


def find_keys(keys: Ints, wanted: Ints) -> Ints:
    """The place of each wanted number among some sorted ones, or -1."""
    places = keys.searchsorted(wanted)
    return np.where(np.append(keys, -1)[places] == wanted, places, -1)


def distinct(values: Ints) -> Ints:
    """The same as `np.unique`, whose hash table is many times slower on millions of numbers."""
    ordered = np.sort(values)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])
