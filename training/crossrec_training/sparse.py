"""A sparse matrix in torch, with the two products that the models need, on any device."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn.functional import embedding_bag


@dataclass(frozen=True)
class Pattern:
    """Where the entries of a sparse matrix are, row by row. Their values are passed separately."""

    starts: Tensor
    columns: Tensor
    width: int

    @classmethod
    def of(cls, matrix: csr_matrix, device: torch.device) -> Self:
        starts, columns = (torch.as_tensor(part, device=device).int() for part in (matrix.indptr, matrix.indices))
        return cls(starts, columns, matrix.shape[1])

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
        starts = torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
        shifts = torch.repeat_interleave(self.starts[rows] - starts[:-1], lengths)
        entries = shifts + torch.arange(len(shifts), device=rows.device)
        return replace(self, starts=starts, columns=self.columns[entries]), entries

    def times(self, values: Tensor | None, dense: Tensor) -> Tensor:
        """matrix @ dense. With no values, every entry is 1."""
        return embedding_bag(self.columns, dense, self.starts[:-1], mode="sum", per_sample_weights=values)

    def transposed_times(self, values: Tensor, dense: Tensor) -> Tensor:
        pattern, order = self.transposed
        return pattern.times(values[order], dense)

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of left @ rightᵀ at this pattern, without the rest."""
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            zeros, shape = left.new_zeros(len(self.columns)), (len(left), len(right))
            matrix = torch.sparse_csr_tensor(self.starts, self.columns, zeros, shape, check_invariants=False)
        sampled: Tensor = torch.sparse.sampled_addmm(matrix, left, right.T, beta=0).values()
        return sampled


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        context.pattern, context.values = pattern, values
        return pattern.times(values, dense.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.pattern.transposed_times(context.values, gradient.contiguous())


def sparse_product(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    """`pattern.times` with a gradient for `dense`, which reuses the pattern's transpose."""
    product: Tensor = _Product.apply(pattern, values, dense)  # type: ignore[no-untyped-call]
    return product
