"""Kernel values a tile at a time, so that the passes over them stay in the processor's cache."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.stages.hardware import block_values, large_buffer, linear, tuned_for_cpu
from ecc.stages.kernels import FittedKernel

SPARSE = 0.3  # with a smaller share of values that are not zero, skipping the zeros beats a matrix product
STEP = 96  # a tile is a multiple of this wide, since so many sums just fit a processor's registers
WIDEST = 11 * STEP
SPARSE_TILE_VALUES = 2**16  # about the most in a tile of sparse rows, which is read in no order
BAND = 512  # the most rows in one band of a kernel matrix of long rows
BAND_VALUES = 2**18  # in one band of a matrix of short rows
LONG_ROW = 128  # with more features than this, copying half of a kernel matrix is quicker than computing it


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


def kernel_matrices(kernel: FittedKernel, x: Tensor) -> Tensor:
    """Returns the kernel matrix of each set of rows, for `x` of sets × rows × features."""
    lefts = kernel.left_factor(x)
    rights = kernel.right_factor(x)
    if not tuned_for_cpu(x):
        return kernel.finish(lefts @ rights.mT)
    matrices = large_buffer(x, len(x), x.shape[1], x.shape[1])
    fill = _fill_by_halves if x.shape[2] > LONG_ROW else _fill_by_bands
    for left, right, matrix in zip(lefts, rights, matrices):
        fill(kernel, left, right, matrix)
    return matrices


def _fill_by_bands(kernel: FittedKernel, left: Tensor, right: Tensor, matrix: Tensor) -> None:
    step = max(64, BAND_VALUES // len(matrix))
    columns = right.T.contiguous()
    for rows, band in zip(left.split(step), matrix.split(step)):
        kernel.finish(torch.mm(rows, columns, out=band))


def _fill_by_halves(kernel: FittedKernel, left: Tensor, right: Tensor, matrix: Tensor) -> None:
    """Computes the lower triangle, and copies it to the upper."""
    size = len(matrix)
    step = -(-size // (size // BAND + 1))
    for start in range(0, size, step):
        end = start + step
        band = kernel.finish(linear(left[start:], right[start:end]))
        matrix[start:, start:end] = band
        matrix[start:end, end:] = band[step:].T


def sparse_times(matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """Returns a function that multiplies `matrix` by another matrix, and skips the zeros of the first."""
    row, column = matrix.nonzero().T.contiguous()
    starts = torch.searchsorted(row, torch.arange(len(matrix), device=row.device))
    values = matrix[row, column]
    return lambda other: F.embedding_bag(column, other, starts, mode="sum", per_sample_weights=values)
