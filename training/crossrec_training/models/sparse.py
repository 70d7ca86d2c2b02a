"""A sparse matrix in torch, with the products that the models need, on any device."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from crossrec.arrays import Ints


@dataclass(frozen=True)
class Pattern:
    """Where the entries of a sparse matrix are, row by row. Their values are passed separately."""

    starts: Tensor
    columns: Tensor
    width: int

    @classmethod
    def of(cls, starts: Ints, columns: Ints, width: int, device: torch.device) -> Self:
        return cls(torch.as_tensor(starts, device=device).int(), torch.as_tensor(columns, device=device).int(), width)

    @cached_property
    def lengths(self) -> Tensor:
        return self.starts.diff()

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.lengths, output_size=len(self.columns))

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transposed pattern, and the order in which it holds the entries."""
        columns, order = self.columns.sort(stable=True)
        bounds = torch.arange(self.width + 1, dtype=torch.int32, device=columns.device)
        return Pattern(torch.searchsorted(columns, bounds, out_int32=True), self.rows[order], len(self.lengths)), order

    def take(self, rows: Tensor) -> tuple[Self, Tensor]:
        """Some of the rows, and the entries that they hold."""
        lengths = self.lengths[rows]
        starts = pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
        shifts = torch.repeat_interleave(self.starts[rows] - starts[:-1], lengths)
        entries = shifts + torch.arange(len(shifts), device=rows.device)
        return replace(self, starts=starts, columns=self.columns[entries]), entries

    def take_padded(self, rows: Tensor, size: int) -> tuple["PaddedPattern", Tensor, Tensor]:
        """The same, filled up to `size` entries. It also tells which of those are real, and never waits for a GPU."""
        lengths, places = self.lengths[rows], torch.arange(size, device=rows.device)
        ends = lengths.cumsum(0)
        real = places < ends[-1]
        # The padding is spread over rows and columns, since additions to one place take turns.
        owners = torch.where(real, torch.searchsorted(ends, places, right=True), places % len(rows))
        entries = torch.where(real, (self.starts[rows] + lengths - ends)[owners] + places, places % len(self.columns))
        return PaddedPattern(lengths, owners, self.columns[entries], self.width), entries, real

    def times(self, values: Tensor | None, dense: Tensor) -> Tensor:
        """matrix @ dense. With no values, every entry is 1."""
        if dense.is_cuda:  # there, `embedding_bag` would leave a long row to one thread
            return self._matrix(dense.new_ones(len(self.columns)) if values is None else values) @ dense
        return embedding_bag(self.columns, dense, self.starts[:-1], mode="sum", per_sample_weights=values)

    def transposed_times(self, values: Tensor, dense: Tensor) -> Tensor:
        pattern, order = self.transposed
        return pattern.times(values[order], dense)

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of left @ rightᵀ at this pattern, without the rest."""
        matrix = self._matrix(left.new_zeros(len(self.columns)))
        sampled: Tensor = torch.sparse.sampled_addmm(matrix, left, right.T, beta=0).values()
        return sampled

    def _matrix(self, values: Tensor) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            shape = (len(self.starts) - 1, self.width)
            return torch.sparse_csr_tensor(self.starts, self.columns, values, shape, check_invariants=False)


@dataclass(frozen=True)
class PaddedPattern:
    """A batch whose shapes never change, as a CUDA graph needs. The padding's values must be 0."""

    lengths: Tensor
    rows: Tensor
    columns: Tensor
    width: int

    def times(self, values: Tensor, dense: Tensor) -> Tensor:
        return _scatter(len(self.lengths), self.rows, values, dense.index_select(0, self.columns))

    def transposed_times(self, values: Tensor, dense: Tensor) -> Tensor:
        return _scatter(self.width, self.columns, values, dense.index_select(0, self.rows))

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        return left.index_select(0, self.rows).mul_(right.index_select(0, self.columns)).sum(1)


AnyPattern = Pattern | PaddedPattern


def _scatter(size: int, places: Tensor, values: Tensor, vectors: Tensor) -> Tensor:
    return vectors.new_zeros(size, vectors.shape[1]).index_add_(0, places, vectors.mul_(values[:, None]))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: AnyPattern, values: Tensor, dense: Tensor) -> Tensor:
        context.pattern, context.values = pattern, values
        return pattern.times(values, dense.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.pattern.transposed_times(context.values, gradient.contiguous())


def sparse_product(pattern: AnyPattern, values: Tensor, dense: Tensor) -> Tensor:
    """`pattern.times` with a gradient for `dense`, which reuses the pattern's transpose."""
    product: Tensor = _Product.apply(pattern, values, dense)  # type: ignore[no-untyped-call]
    return product
