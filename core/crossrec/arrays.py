"""Names for the array types in use, and the decorator that compiles loops over them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, *, inline: bool = False, nogil: bool = True) -> _Function:
    """Compiles a serial loop that releases the GIL. numba's own thread pool clashes with torch's, and with fork.

    Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    """
    flags = {"reassoc", "contract", "nsz", "arcp"}
    options = {"fastmath": flags, "error_model": "numpy", "forceinline": inline}
    return cast(_Function, numba.njit(cache=True, nogil=nogil, **options)(function))


def brief_kernel(function: _Function) -> _Function:
    """A kernel that keeps the GIL. For a request it runs for microseconds, and a change of thread would take longer."""
    return kernel(function, nogil=False)


def offsets(lengths: Ints | list[int]) -> Ints:
    """Where each of some consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
