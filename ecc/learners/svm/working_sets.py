"""Which rows the SVM's solver improves in a round.

A working set grows with its machine's support vectors. Once the free vectors outnumber the largest set, it holds some
violators and their nearest neighbours, since close rows can only be settled together.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from ecc.learners.svm.cache import KernelCache
from ecc.stages.hardware import block_values, tuned_for_cpu

SMALLEST = 256  # rows in a working set
LARGEST = 5120
LARGEST_CACHED = 1024  # the kernel matrix of such a set stays in a processor's cache
LARGEST_EXACT = 512  # for the interior-point method, whose work grows with the cube
HASTY_AIM = 0.35  # the share of its gap that a machine's round may leave
USUAL_AIM = 0.15
# Multiples of irrational numbers spread evenly over [0, 1), so they stand in for random draws.
ROW_STRIDE = 0.6180339887498949  # the golden ratio, less 1
TURN_STRIDE = 0.4142135623730951  # √2 − 1


class WorkingSets:
    """The working sets of one turn.

    Each argument that is a tensor is machines × rows. `above` and `below` are how far each row's gradient is on the
    wrong side of the bias. `free` marks the coefficients between their bounds, and `support` those that are not zero.
    """

    def __init__(
        self, above: Tensor, below: Tensor, free: Tensor, support: Tensor, cache: KernelCache, turn: int
    ) -> None:
        self.cache = cache
        self.largest = _largest_size(cache.x)
        self.violation = torch.maximum(above, below)
        violating = self.violation > 0
        self.sizes = _sizes(violating, free, support).clamp_max(self.largest)
        self.sharing = _dense(violating, free)  # these machines share one set
        self.crowded = self.sharing | (free.sum(dim=1) > self.largest - SMALLEST)  # their free vectors fill a set
        self.aim = _aims((violating & ~free).sum(dim=1), free.sum(dim=1), self.sizes, self.crowded)
        self.movable = free | violating
        self.priority = _priorities(above, below, free & ~self.crowded[:, None], turn)

    def share_of_round(self, wanted: Tensor) -> float:
        """Counts sets that are kept small for speed as part of a round, so that `max_rounds` allows as much work."""
        return self.largest / LARGEST if self.largest < LARGEST and (self.crowded & wanted).any() else 1

    def batches(self, wanted: Tensor, exact: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields groups of the `wanted` machines, each with a set of rows for every machine or with one for all.

        Those with sets of their own are grouped by size, as many as the device takes at once.
        """
        shared = LARGEST + 1  # stands for the size of the shared set, so that its machines are sorted first
        sizes = self.sizes.clamp_max(LARGEST_EXACT) if exact else self.sizes.masked_fill(self.sharing, shared)
        falling_sizes, machines = (sizes * wanted).sort(descending=True, stable=True)
        # Both lists come to the host in one transfer.
        set_sizes, crowded = torch.stack([falling_sizes, self.crowded[machines]])[:, : int(wanted.sum())].tolist()
        start = set_sizes.count(shared)
        if start:
            size = min(self.largest, len(self.cache.x))
            yield machines[:start], self._neighbourhood(machines[:start], size)[None]
        while start < len(set_sizes):
            size = set_sizes[start]
            # In pairs, since a batch is shared among threads matrix by matrix.
            pairs = max(1, block_values(sizes.device) // size**2 // 2)
            end = min(len(set_sizes), start + 2 * pairs)
            sets = self.priority[machines[start:end]].topk(size, dim=1).indices
            for place in range(start, end):
                if crowded[place]:
                    sets[place - start] = self._neighbourhood(machines[place : place + 1], size)
            yield machines[start:end], sets
            start = end

    def _neighbourhood(self, machines: Tensor, size: int) -> Tensor:
        """Returns the rows that these machines most need to move, and the movable rows nearest to those."""
        seeds = self.priority[machines].clamp_min(0).sum(dim=0).topk(max(1, size // 4), sorted=False).indices
        weights = self.violation[machines][:, seeds].clamp_min(0).amax(dim=0).sqrt()
        closeness = self.cache.closeness(seeds, weights).masked_fill_(~self.movable[machines].any(dim=0), -torch.inf)
        return closeness.index_fill_(0, seeds, torch.inf).topk(size, sorted=False).indices


def _largest_size(x: Tensor) -> int:
    """Returns the most rows in a set. Small sets take quicker but more rounds, which pays for rows of few features."""
    return min(LARGEST, max(LARGEST_CACHED, 8 * x.shape[1])) if tuned_for_cpu(x) else LARGEST


def _sizes(violating: Tensor, free: Tensor, support: Tensor) -> Tensor:
    """Returns each machine's size of set: its free vectors, some of those at a bound, newcomers and near misses."""
    vectors = support.sum(dim=1)
    free_vectors = free.sum(dim=1)
    kept = vectors.minimum(2 * free_vectors + 2 * SMALLEST)
    newcomers = (violating & ~free).sum(dim=1).minimum((vectors * 3 // 2).clamp_min(SMALLEST))
    near_misses = free_vectors // 8
    rounded_up = ((kept + newcomers + near_misses) // 32 + 2) * 32
    return rounded_up.clamp_min(SMALLEST).clamp_max(free.shape[1])


def _aims(newcomers: Tensor, free: Tensor, sizes: Tensor, crowded: Tensor) -> Tensor:
    """Returns the share of its gap that each machine's round should leave.

    Care is wasted while many violators are left out of the set. With hardly any, the next set would be much the same.
    """
    aims = torch.where(newcomers > sizes, HASTY_AIM, USUAL_AIM)
    return aims.masked_fill_(~crowded & (100 * newcomers < free), 0)


def _dense(violating: Tensor, free: Tensor) -> Tensor:
    """Marks the machines for which a large share of all rows are becoming free vectors, as under a narrow kernel."""
    rows = free.shape[1]
    return (free.sum(dim=1) > max(LARGEST_CACHED, rows // 12)) & ((violating | free).sum(dim=1) > rows // 4)


def _priorities(above: Tensor, below: Tensor, free: Tensor, turn: int) -> Tensor:
    """Ranks the rows: the worst few violators of each side, the free vectors, other violators, and near misses.

    The other violators are drawn in proportion to their violation, by a fixed sequence. The worst alone would be
    outliers, which pull a machine the wrong way.
    """
    violation = torch.maximum(above, below)
    rows = torch.arange(free.shape[1], device=free.device, dtype=torch.float64)
    draws = (rows * ROW_STRIDE + turn * TURN_STRIDE).frac().log().neg().float()
    violation = torch.where(violation > 0, violation / draws.clamp_min(1e-4), violation)
    # The violation is squeezed between −1 and 1, so that 2 for a free vector and 4 for the worst outweigh it.
    priority = violation / (1 + violation.abs()) + 2 * free
    for side in (above, below):
        worst = side.topk(min(SMALLEST // 8, len(rows)), dim=1, sorted=False)
        priority.scatter_add_(1, worst.indices, 4 * worst.values.isfinite().float())
    return priority
