"""Which rows the SVM's solver improves in a round.

A working set grows with its machine's support vectors. Once the free vectors outnumber the largest set, it holds some
violators and their nearest neighbours, since close rows can only be settled together.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from ecc.learners.svm.cache import KernelCache
from ecc.stages.hardware import block_values, tuned_for_cpu

SMALLEST, LARGEST = 256, 5120
LARGEST_CACHED = 1024  # the kernel matrix of such a set stays in a processor's cache
LARGEST_EXACT = 512  # for the interior-point method, whose work grows with the cube
HASTY_AIM, USUAL_AIM = 0.35, 0.15


class Choice:
    """`above` and `below` are how far each row's gradient is on the wrong side of the bias: machines × rows."""

    def __init__(self, above: Tensor, below: Tensor, free: Tensor, held: Tensor, cache: KernelCache, turn: int) -> None:
        self.cache, self.largest, self.violation = cache, _largest(cache.x), torch.maximum(above, below)
        violating = self.violation > 0
        self.sizes = _sizes(violating, free, held).clamp_max(self.largest)
        self.together = _dense(violating, free)
        self.crowded = self.together | (free.sum(dim=1) > self.largest - SMALLEST)
        self.aim = _aims((violating & ~free).sum(dim=1), free.sum(dim=1), self.sizes, self.crowded)
        self.movable = free | violating
        self.priority = _priorities(above, below, free & ~self.crowded[:, None], turn)

    def share_of_round(self, wanted: Tensor) -> float:
        """Sets that are kept small for speed count as part of a round, so that `max_rounds` allows as much work."""
        return self.largest / LARGEST if self.largest < LARGEST and (self.crowded & wanted).any() else 1

    def working_sets(self, wanted: Tensor, exact: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """Groups of the `wanted` machines, each with a set of rows for every machine or with one for all.

        Those with sets of their own are grouped by size, as many as the device takes at once.
        """
        sizes = self.sizes.clamp_max(LARGEST_EXACT) if exact else self.sizes.masked_fill(self.together, LARGEST + 1)
        ordered, machines = (sizes * wanted).sort(descending=True, stable=True)
        listed, crowded = torch.stack([ordered, self.crowded[machines]])[:, : int(wanted.sum())].tolist()
        if start := listed.count(LARGEST + 1):
            size = min(self.largest, len(self.cache.x))
            yield machines[:start], self._neighbourhood(machines[:start], size)[None]
        while start < len(listed):
            # In pairs, since a batch is shared among threads matrix by matrix.
            size = listed[start]
            end = min(len(listed), start + 2 * max(1, block_values(sizes.device) // size**2 // 2))
            sets = self.priority[machines[start:end]].topk(size, dim=1).indices
            for place in range(start, end):
                if crowded[place]:
                    sets[place - start] = self._neighbourhood(machines[place : place + 1], size)
            yield machines[start:end], sets
            start = end

    def _neighbourhood(self, machines: Tensor, size: int) -> Tensor:
        """The rows that these machines most need to move, and the movable rows nearest to those."""
        seeds = self.priority[machines].clamp_min(0).sum(dim=0).topk(max(1, size // 4), sorted=False).indices
        weights = self.violation[machines][:, seeds].clamp_min(0).amax(dim=0).sqrt()
        closeness = self.cache.closeness(seeds, weights).masked_fill_(~self.movable[machines].any(dim=0), -torch.inf)
        return closeness.index_fill_(0, seeds, torch.inf).topk(size, sorted=False).indices


def _largest(x: Tensor) -> int:
    """Small sets take quicker steps but more rounds, which pays where a round's kernel rows are cheap."""
    return min(LARGEST, max(LARGEST_CACHED, 8 * x.shape[1])) if tuned_for_cpu(x) else LARGEST


def _sizes(violating: Tensor, free: Tensor, held: Tensor) -> Tensor:
    """Room for each machine's free vectors, for some of those at their bound, for newcomers, and for near misses."""
    vectors, moving = held.sum(dim=1), free.sum(dim=1)
    new = (violating & ~free).sum(dim=1).minimum((vectors * 3 // 2).clamp_min(SMALLEST))
    sizes = vectors.minimum(2 * moving + 2 * SMALLEST) + new + moving // 8
    return ((sizes // 32 + 2) * 32).clamp_min(SMALLEST).clamp_max(free.shape[1])


def _aims(newcomers: Tensor, free: Tensor, sizes: Tensor, crowded: Tensor) -> Tensor:
    """The share of its gap that each machine's round should leave.

    Care is wasted while many violators are left out of the set. With hardly any, the next set would be much the same.
    """
    aims = torch.where(newcomers > sizes, HASTY_AIM, USUAL_AIM)
    return aims.masked_fill_(~crowded & (100 * newcomers < free), 0)


def _dense(violating: Tensor, free: Tensor) -> Tensor:
    """The machines for which a large share of all rows are becoming free vectors, as under a narrow kernel."""
    rows = free.shape[1]
    return (free.sum(dim=1) > max(LARGEST_CACHED, rows // 12)) & ((violating | free).sum(dim=1) > rows // 4)


def _priorities(above: Tensor, below: Tensor, free: Tensor, turn: int) -> Tensor:
    """The worst few violators from each side, the free vectors, other violators, and what comes closest to violating.

    The others are drawn in proportion to their violation, by a fixed sequence. The worst alone would be outliers, which
    pull a machine the wrong way.
    """
    violation = torch.maximum(above, below)
    rows = torch.arange(free.shape[1], device=free.device, dtype=torch.float64)
    draws = (rows * 0.6180339887498949 + turn * 0.4142135623730951).frac().log().neg().float()
    violation = torch.where(violation > 0, violation / draws.clamp_min(1e-4), violation)
    priority = violation / (1 + violation.abs()) + 2 * free
    for side in (above, below):
        worst = side.topk(min(SMALLEST // 8, len(rows)), dim=1, sorted=False)
        priority.scatter_add_(1, worst.indices, 4 * worst.values.isfinite().float())
    return priority
