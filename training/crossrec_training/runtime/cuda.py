"""What makes many small steps fast on an NVIDIA GPU."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch


class Replay:
    """Calls a step once as usual, and from then on replays its kernels as one CUDA graph, with no Python between them.

    The step must read its inputs from tensors that stay in place, and must not wait for the device.
    """

    def __init__(self) -> None:
        self._rehearsed = False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: Callable[[], None]) -> None:
        if self._graph is None:
            stream = _side_stream()
            stream.wait_stream(torch.cuda.current_stream())
            if not self._rehearsed:  # the optimiser and the libraries set themselves up, which a graph cannot record
                with torch.cuda.stream(stream), _tensor_cores(), warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
                    step()
                torch.cuda.current_stream().wait_stream(stream)
                self._rehearsed = True
                return
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=stream), _tensor_cores():
                step()
            self._graph = graph
        self._graph.replay()


@cache
def _side_stream() -> torch.cuda.Stream:
    """Just one, since cuBLAS keeps a workspace for each."""
    return torch.cuda.Stream()


@contextmanager
def _tensor_cores() -> Iterator[None]:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
