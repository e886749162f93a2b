"""Rows of the kernel matrix, which all of an SVM's machines share."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.learners.svm.interior_point import LowRank
from ecc.learners.svm.tiles import Tiles, kernel_matrices
from ecc.stages.hardware import free_bytes, large_buffer
from ecc.stages.kernels import FittedKernel
from ecc.stages.search import squared_norms

LOW_RANK = 384  # the highest rank of an approximation of the kernel matrix
LOW_RANK_VALUES = 2**24  # and the most values in its factor: 128 MB
PIVOTS_AT_ONCE = 32


class KernelCache:
    """Kernel rows, within `size` bytes. Those that were needed longest ago make way."""

    def __init__(self, kernel: FittedKernel, x: Tensor, size: int) -> None:
        self.kernel = kernel
        self.x = x
        self.norms = squared_norms(x)
        self.tiles = Tiles(kernel, x)
        row_bytes = self.tiles.count * self.tiles.width * x.element_size()
        usable_bytes = min(size, free_bytes(x.device) // 3)
        capacity = min(len(x), max(1, usable_bytes // row_bytes))
        self.rows = large_buffer(x, self.tiles.count, capacity, self.tiles.width)
        self.row_in = torch.full((capacity,), len(x), device=x.device)  # by slot; len(x) is none
        self.slot_of = torch.full((len(x) + 1,), -1, device=x.device)  # by row; -1 is none
        self.products = 0  # counts the calls of `product`
        self.last_needed = torch.zeros_like(self.row_in)  # by slot: the last call that needed it

    def product(self, change: Tensor) -> Tensor:
        """Returns change @ K, where most of `change` is zero, and keeps as many of the new kernel rows as fit."""
        self.products += 1
        change = F.pad(change.to(self.x.dtype), (0, 1))  # an empty slot reads this last column of zeros
        needed = change.any(dim=0)
        total = self._from_cache(change[:, self.row_in]).double()
        self.last_needed.masked_fill_(needed[self.row_in], self.products)
        missing = (needed & (self.slot_of < 0)).nonzero()[:, 0]
        spare_count = int((self.last_needed < self.products).sum())
        spare = self.last_needed.argsort(stable=True)[:spare_count]
        for rows in missing.split(self.tiles.rows_at_once) if len(missing) else ():
            total += self._from_new_rows(change[:, rows], rows, slots=spare[: len(rows)])
            spare = spare[len(rows) :]
        return total[:, : len(self.x)]

    def _from_new_rows(self, weights: Tensor, rows: Tensor, slots: Tensor) -> Tensor:
        """Returns weights @ K[rows], and keeps the first of those kernel rows in the `slots`."""
        sums = []
        for cached, fresh in zip(self.rows, self.tiles.of(self.x[rows])):
            cached.index_copy_(0, slots, fresh[: len(slots)])
            sums.append(weights @ fresh)
        kept = rows[: len(slots)]
        self.slot_of[self.row_in[slots]] = -1
        self.row_in[slots] = kept
        self.slot_of[kept] = slots
        self.last_needed[slots] = self.products
        return torch.cat(sums, dim=1)

    def _from_cache(self, weights: Tensor) -> Tensor:
        """Multiplies `weights` by the cached rows. It skips zeros, since a row is a support vector of few machines."""
        tiles, capacity, _ = self.rows.shape
        machine, slot = weights.nonzero().T
        tile = torch.arange(tiles, device=weights.device)[:, None]
        # There is one bag for each tile and machine.
        machine_starts = torch.searchsorted(machine.contiguous(), torch.arange(len(weights), device=weights.device))
        starts = (machine_starts + tile * len(slot)).flatten()
        places = (slot + tile * capacity).flatten()
        factors = weights[machine, slot].repeat(tiles)
        sums = F.embedding_bag(places, self.rows.flatten(0, 1), starts, mode="sum", per_sample_weights=factors)
        return sums.view(tiles, len(weights), -1).transpose(0, 1).flatten(1)

    def among(self, sets: Tensor) -> Tensor:
        """Returns the kernel matrix of each set of rows."""
        return kernel_matrices(self.kernel, self.x.index_select(0, sets.flatten()).unflatten(0, sets.shape))

    def closeness(self, rows: Tensor, weights: Tensor) -> Tensor:
        """Returns, for every row, the largest of its weighted cosines with these `rows`, in the kernel's space."""
        lengths = self.kernel.diagonal(self.norms).sqrt().clamp_min(1e-15)
        weights = (weights / lengths[rows])[:, None]
        largest = [tile.mul_(weights).amax(dim=0) for tile in self.tiles.of(self.x[rows])]
        return torch.cat(largest)[: len(self.x)] / lengths

    def low_rank(self, wanted: float) -> LowRank:
        """Approximates K by pivoted Cholesky steps, until the rest has a trace of `wanted` or the rank is at its limit.

        That trace goes on the diagonal. So the curvature is never understated, and a step that is solved on it gains.
        """
        rest = self.kernel.diagonal(self.norms)  # the diagonal of K − rootᵀ root
        root = self.x.new_zeros(0, len(self.x))
        highest_rank = min(LOW_RANK, LOW_RANK_VALUES // len(self.x))
        rounding = 1e-14 * float(rest.max())
        while len(root) < highest_rank and float(rest.sum()) > wanted:
            pivots = rest.topk(min(PIVOTS_AT_ONCE, len(rest))).indices
            rows = self.kernel.gram(self.x[pivots], self.x).addmm_(root[:, pivots].T, root, alpha=-1)
            eigenvalues, axes = torch.linalg.eigh(rows[:, pivots])
            kept = eigenvalues > (1e-4 * eigenvalues[-1]).clamp_min(PIVOTS_AT_ONCE * rounding)
            if not kept.any():
                break
            rows = (axes[:, kept] / eigenvalues[kept].sqrt()).T @ rows
            rest = (rest - rows.square().sum(dim=0)).clamp_min(0)
            root = torch.cat([root, rows])
        return LowRank(root, float(rest.sum()))
