"""Rows of the kernel matrix, which all of an SVM's machines share."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.learners.kernels import FittedKernel
from ecc.learners.svm.interior_point import LowRank
from ecc.stages.hardware import block_rows, free_bytes, large_buffer
from ecc.stages.search import squared_norms

LOW_RANK = 384


class KernelCache:
    """Kernel rows, within `size` bytes. Those that the latest product did not need make way."""

    def __init__(self, space: FittedKernel, x: Tensor, size: int) -> None:
        self.space, self.x, self.norms = space, x, squared_norms(x)
        capacity = min(len(x), max(1, min(size, free_bytes(x.device) // 3) // (len(x) * x.element_size())))
        self.rows = large_buffer(x, capacity, len(x))
        self.holder = torch.full((capacity,), len(x), device=x.device)  # the row in each slot; len(x) is none
        self.slot = torch.full((len(x) + 1,), -1, device=x.device)
        self.filled = 0

    def product(self, change: Tensor) -> Tensor:
        """change @ K, where most of `change` is zero."""
        change, needed = change.to(self.x.dtype), change.any(dim=0)
        spare = (~needed[self.holder[: self.filled]]).nonzero()[:, 0]
        total = _combination(change[:, self.holder[: self.filled]], self.rows).double()
        missing = (needed & (self.slot[:-1] < 0)).nonzero()[:, 0]
        for rows in missing.split(block_rows(len(self.x) // 2, self.x.device)):
            start, end = self.filled, self.filled + len(rows)
            if end <= len(self.rows):
                fresh = self.space.gram(self.x[rows], self.x, self.norms, out=self.rows[start:end])
                slots, self.filled = torch.arange(start, end, device=rows.device), end
            else:
                fresh = self.space.gram(self.x[rows], self.x, self.norms)
                slots, spare = spare[: len(rows)], spare[len(rows) :]
                self.rows.index_copy_(0, slots, fresh[: len(slots)])
            self.slot[self.holder[slots]] = -1
            self.holder[slots], self.slot[rows[: len(slots)]] = rows[: len(slots)], slots
            total += _combination(change[:, rows], fresh)
        return total

    def among(self, sets: Tensor) -> Tensor:
        """The kernel matrix of each set of rows."""
        kernels = large_buffer(self.x, *sets.shape, sets.shape[1])
        for members, kernel in zip(sets, kernels):
            x = self.x.index_select(0, members)
            self.space.gram(x, x, self.norms[members], out=kernel)
        return kernels

    def low_rank(self, wanted: float) -> LowRank:
        """By pivoted Cholesky steps, until what is left has a trace of `wanted` or the rank reaches its limit.

        That trace goes on the diagonal. So the curvature is never understated, and a step that is solved on it gains.
        """
        left, root = self.space.diagonal(self.norms), self.x.new_zeros(0, len(self.x))
        most, floor = min(LOW_RANK, 2**24 // len(self.x)), 1e-14 * float(left.max())
        while len(root) < most and float(left.sum()) > wanted:
            pivots = left.topk(min(32, len(left))).indices
            rows = self.space.gram(self.x[pivots], self.x, self.norms).addmm_(root[:, pivots].T, root, alpha=-1)
            values, axes = torch.linalg.eigh(rows[:, pivots])
            if not (kept := values > (1e-4 * values[-1]).clamp_min(32 * floor)).any():
                break
            rows = (axes[:, kept] / values[kept].sqrt()).T @ rows
            left, root = (left - rows.square().sum(dim=0)).clamp_min(0), torch.cat([root, rows])
        return LowRank(root, float(left.sum()))


def _combination(weights: Tensor, rows: Tensor) -> Tensor:
    """weights @ rows, skipping the zeros: a row is a support vector of few machines."""
    machine, row = weights.nonzero().T.contiguous()
    starts = torch.searchsorted(machine, torch.arange(len(weights), device=machine.device))
    return F.embedding_bag(row, rows, starts, mode="sum", per_sample_weights=weights[machine, row])
