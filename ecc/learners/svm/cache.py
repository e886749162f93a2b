"""Rows of the kernel matrix, which all of an SVM's machines share."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.learners.svm.interior_point import LowRank
from ecc.learners.svm.tiles import Tiles
from ecc.stages.hardware import free_bytes, large_buffer, linear, tuned_for_cpu
from ecc.stages.kernels import FittedKernel
from ecc.stages.search import squared_norms

LOW_RANK = 384
BAND, LONG_ROW = 512, 128  # rows; features


class KernelCache:
    """Kernel rows, within `size` bytes. Those that were needed longest ago make way."""

    def __init__(self, space: FittedKernel, x: Tensor, size: int) -> None:
        self.space, self.x, self.norms, self.tiles = space, x, squared_norms(x), Tiles(space, x)
        row_bytes = self.tiles.count * self.tiles.width * x.element_size()
        capacity = min(len(x), max(1, min(size, free_bytes(x.device) // 3) // row_bytes))
        self.rows = large_buffer(x, self.tiles.count, capacity, self.tiles.width)
        self.holder = torch.full((capacity,), len(x), device=x.device)  # the row in each slot; len(x) is none
        self.slot = torch.full((len(x) + 1,), -1, device=x.device)
        self.last_needed, self.products = torch.zeros_like(self.holder), 0

    def product(self, change: Tensor) -> Tensor:
        """change @ K, where most of `change` is zero."""
        change, self.products = F.pad(change.to(self.x.dtype), (0, 1)), self.products + 1
        needed = change.any(dim=0)
        total = self._from_cache(change[:, self.holder]).double()
        self.last_needed.masked_fill_(needed[self.holder], self.products)
        missing = (needed & (self.slot < 0)).nonzero()[:, 0]
        spare = self.last_needed.argsort(stable=True)[: int((self.last_needed < self.products).sum())]
        for rows in missing.split(self.tiles.rows_at_once) if len(missing) else ():
            slots, spare = spare[: len(rows)], spare[len(rows) :]
            weights, sums = change[:, rows], []
            for kept, fresh in zip(self.rows, self.tiles.of(self.x[rows])):
                kept.index_copy_(0, slots, fresh[: len(slots)])
                sums.append(weights @ fresh)
            total += torch.cat(sums, dim=1)
            self.slot[self.holder[slots]] = -1
            self.holder[slots], self.slot[rows[: len(slots)]] = rows[: len(slots)], slots
            self.last_needed[slots] = self.products
        return total[:, : len(self.x)]

    def _from_cache(self, weights: Tensor) -> Tensor:
        """Skips the zeros among the slots' `weights`: a row is a support vector of few machines."""
        (tiles, capacity, _), device = self.rows.shape, weights.device
        machine, slot = weights.nonzero().T
        tile = torch.arange(tiles, device=device)[:, None]
        starts = torch.searchsorted(machine.contiguous(), torch.arange(len(weights), device=device)) + tile * len(slot)
        places, each = (slot + tile * capacity).flatten(), weights[machine, slot].repeat(tiles)
        sums = F.embedding_bag(places, self.rows.flatten(0, 1), starts.flatten(), mode="sum", per_sample_weights=each)
        return sums.view(tiles, len(weights), -1).transpose(0, 1).flatten(1)

    def among(self, sets: Tensor) -> Tensor:
        """The kernel matrix of each set of rows. Of long rows, only the part below the diagonal is computed."""
        x = self.x.index_select(0, sets.flatten()).unflatten(0, sets.shape)
        lefts, rights, size = self.space.left_factor(x), self.space.right_factor(x), sets.shape[1]
        if not tuned_for_cpu(x):
            return self.space.finish(lefts @ rights.mT)
        kernels = large_buffer(x, len(sets), size, size)
        step = -(-size // (size // BAND + 1)) if x.shape[2] > LONG_ROW else size
        for left, right, kernel in zip(lefts, rights, kernels):
            for start in range(0, size, step):
                end = start + step
                band = self.space.finish(linear(left[start:], right[start:end]))
                kernel[start:, start:end], kernel[start:end, end:] = band, band[step:].T
        return kernels

    def closeness(self, rows: Tensor, weights: Tensor) -> Tensor:
        """For every row, the largest of its weighted cosines with these `rows`, in the kernel's space."""
        lengths = self.space.diagonal(self.norms).sqrt().clamp_min(1e-15)
        weights = (weights / lengths[rows])[:, None]
        largest = [tile.mul_(weights).amax(dim=0) for tile in self.tiles.of(self.x[rows])]
        return torch.cat(largest)[: len(self.x)] / lengths

    def low_rank(self, wanted: float) -> LowRank:
        """By pivoted Cholesky steps, until what is left has a trace of `wanted` or the rank reaches its limit.

        That trace goes on the diagonal. So the curvature is never understated, and a step that is solved on it gains.
        """
        left, root = self.space.diagonal(self.norms), self.x.new_zeros(0, len(self.x))
        most, floor = min(LOW_RANK, 2**24 // len(self.x)), 1e-14 * float(left.max())
        while len(root) < most and float(left.sum()) > wanted:
            pivots = left.topk(min(32, len(left))).indices
            rows = self.space.gram(self.x[pivots], self.x).addmm_(root[:, pivots].T, root, alpha=-1)
            values, axes = torch.linalg.eigh(rows[:, pivots])
            if not (kept := values > (1e-4 * values[-1]).clamp_min(32 * floor)).any():
                break
            rows = (axes[:, kept] / values[kept].sqrt()).T @ rows
            left, root = (left - rows.square().sum(dim=0)).clamp_min(0), torch.cat([root, rows])
        return LowRank(root, float(left.sum()))
