"""Kernel values a tile at a time, so that the passes over them stay in the processor's cache."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.stages.hardware import block_values, linear, tuned_for_cpu
from ecc.stages.kernels import FittedKernel

SPARSE = 0.3  # with a smaller share of values that are not zero, skipping the zeros beats a matrix product
STEP = 96  # a tile is a multiple of this wide, since so many sums just fit a processor's registers
WIDEST = 11 * STEP
SPARSE_TILE_VALUES = 2**16  # about the most in a tile of sparse rows, which is read in no order


class Tiles:
    """The kernel between any rows and those of `x`, whose last tile is padded to the full `width`."""

    def __init__(self, kernel: FittedKernel, x: Tensor) -> None:
        self.kernel = kernel
        right = kernel.right_factor(x)
        sample = right[:: len(x) // 256 + 1]
        self.sparse = tuned_for_cpu(x) and x.dtype == torch.float32 and bool((sample != 0).float().mean() < SPARSE)
        widest = min(WIDEST, STEP * (1 + SPARSE_TILE_VALUES // (STEP * x.shape[1]))) if self.sparse else WIDEST
        self.count = -(-len(x) // widest) if tuned_for_cpu(x) else 1
        self.width = -(-len(x) // (STEP * self.count)) * STEP
        self.rows_at_once = max(64, block_values(x.device) // max(2 * self.width, x.shape[1]))
        padding = self.count * self.width - len(x)
        right = F.pad(right, (0, 0, 0, padding)).unflatten(0, (self.count, self.width))
        self.right = right.mT.contiguous() if self.sparse else right

    def of(self, rows: Tensor) -> Iterator[Tensor]:
        """Yields the kernel values of these rows, as rows × width for each tile."""
        left = self.kernel.left_factor(rows)
        times = sparse_times(left) if self.sparse else lambda right: linear(left, right)
        return (self.kernel.finish(times(right)) for right in self.right)


def sparse_times(matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """Returns a function that multiplies `matrix` by another matrix, and skips the zeros of the first."""
    row, column = matrix.nonzero().T.contiguous()
    starts = torch.searchsorted(row, torch.arange(len(matrix), device=row.device))
    values = matrix[row, column]
    return lambda other: F.embedding_bag(column, other, starts, mode="sum", per_sample_weights=values)
