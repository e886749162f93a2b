"""The soft-margin dual, for all classes at once.

In signed coefficients β, each machine maximises tᵀβ − ½ βᵀKβ with Σβ = 0 and βᵢ between 0 and tᵢC. Each round
picks a working set for each machine, improves it, and updates all gradients from one shared cache. A working set grows
with its machine's support vectors, so that about ten rounds do. Where the vectors outnumber the largest working set,
the rounds go through them a block at a time.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.learners.kernels import FittedKernel
from ecc.learners.svm.cache import KernelCache
from ecc.learners.svm.interior_point import Dense, LowRank, interior_point
from ecc.learners.svm.proximal import proximal
from ecc.stages.hardware import block_values

SMALLEST, LARGEST = 256, 4096  # working sets
LARGEST_EXACT = 512  # for the interior-point method, whose work grows with the cube
SHRINK = 0.15  # a round aims for this share of the gap that it found


@dataclass(frozen=True)
class Solution:
    coefficients: Tensor  # machines × rows
    bias: Tensor
    gap: float  # the worst violation of the optimality conditions
    rounds: int
    rounding: float  # about how far float32 can be off in a score


@torch.no_grad()
def solve(
    space: FittedKernel,
    x: Tensor,
    targets: Tensor,
    C: float,
    tolerance: float,
    max_rounds: int,
    cache_bytes: int,
    progress: Callable[[float], None],
) -> Solution:
    high = (targets > 0).double() * C
    low, beta, gradient = high - C, torch.zeros_like(targets), targets.clone()
    cache, rounds, idle = KernelCache(space, x, cache_bytes), 0, 0
    stalled = torch.zeros_like(targets[:, 0], dtype=torch.bool)  # proximal steps have failed to halve its gap
    unmoved, untried = stalled.clone(), ~stalled
    whole: LowRank | None = None
    while True:
        rising, falling = gradient.masked_fill(beta >= high, -math.inf), gradient.masked_fill(beta <= low, math.inf)
        top, bottom, free = rising.amax(dim=1), falling.amin(dim=1), rising == falling
        bias = torch.where(free.any(dim=1), (gradient * free).sum(dim=1) / free.sum(dim=1), (top + bottom) / 2)
        gaps = top - bottom
        gap = float(gaps.max())
        if gap <= tolerance or rounds == max_rounds or idle == 3:
            return Solution(beta, bias, gap, rounds, _rounding(beta, cache))
        rounds += 1
        progress(max(0.0, math.log(gap / 2) / math.log(tolerance / 2.001)))
        above, below = (rising - bias[:, None]).float(), (bias[:, None] - falling).float()
        violating, held, before = torch.maximum(above, below) > 0, beta != 0, beta.clone()

        # Working sets creep where the vectors far outnumber the kernel's rank. Then all rows are solved at once.
        whole = whole or (cache.low_rank(tolerance / C) if stalled.any() else None)
        if whole and whole.rest * C < 1:
            crowded = untried & (gaps > tolerance) & ((held | violating).sum(dim=1) > 3 * len(whole.root))
            if crowded.any():
                untried &= ~crowded
                for own in crowded.nonzero():
                    beta[own] = interior_point(whole, gradient[own], beta[own], low[own], high[own])
                gradient -= cache.product(beta - before)
                continue

        exact = stalled & (unmoved | (free.sum(dim=1) <= LARGEST_EXACT * 3 // 4))
        sizes = _sizes(violating, free, held)
        sizes = torch.where(exact, sizes.clamp_max(LARGEST_EXACT), sizes) * (gaps > tolerance)
        together = _dense(violating, free) & (sizes > 0) & ~exact
        # Free vectors that would fill a working set by themselves take turns with the other violators.
        favoured = free & ~(together | (free.sum(dim=1) > LARGEST * 3 // 4))[:, None]
        priority = _priorities(above, below, favoured, rounds)
        for outright in (False, True):
            for machines, work in _working_sets(priority, sizes * (exact == outright), together):
                at = machines[:, None], work
                kernels, problem = cache.among(work), (gradient[at], beta[at], low[at], high[at])
                if outright:
                    beta[at] = interior_point(Dense(kernels), *problem)
                else:
                    goals = (SHRINK * gaps[machines]).clamp_min(tolerance / 2)
                    beta[at], left = proximal(kernels, *problem, goals)
                    stalled[machines] |= ~(left <= gaps[machines] / 2)
        unmoved = (beta == before).all(dim=1)
        idle = idle + 1 if unmoved.all() else 0

        if cache.x.dtype != torch.float64 and (_rounding(beta, cache) > tolerance or stalled.any()):
            del cache
            cache = KernelCache(space, x.double(), cache_bytes)
            gradient = targets - cache.product(beta)
        else:
            gradient -= cache.product(beta - before)


def _rounding(beta: Tensor, cache: KernelCache) -> float:
    """Large coefficients of opposite sign cancel, and then float32 kernels cannot resolve a score."""
    return 1e-7 * float(torch.linalg.vector_norm(beta * cache.space.diagonal(cache.norms), dim=1).max())


def _sizes(violating: Tensor, free: Tensor, held: Tensor) -> Tensor:
    """Room for each machine's free vectors, for some of those at their bound, and for newcomers."""
    vectors = held.sum(dim=1)
    new = (violating & ~free).sum(dim=1).minimum((vectors // 2).clamp_min(SMALLEST))
    sizes = vectors.minimum(2 * free.sum(dim=1) + 2 * SMALLEST) + new
    return ((sizes // 32 + 2) * 32).clamp(SMALLEST, LARGEST).clamp_max(free.shape[1])


def _dense(violating: Tensor, free: Tensor) -> Tensor:
    """The machines for which a large share of all rows are becoming free vectors, as under a narrow kernel."""
    rows = free.shape[1]
    return (free.sum(dim=1) > max(LARGEST // 4, rows // 12)) & ((violating | free).sum(dim=1) > rows // 4)


def _priorities(above: Tensor, below: Tensor, free: Tensor, round_number: int) -> Tensor:
    """The worst few violators from each side, the free vectors, other violators, and what comes closest to violating.

    The others are drawn in proportion to their violation, by a fixed sequence. The worst alone would be outliers, which
    pull a machine the wrong way.
    """
    violation = torch.maximum(above, below)
    rows = torch.arange(free.shape[1], device=free.device, dtype=torch.float64)
    draws = (rows * 0.6180339887498949 + round_number * 0.4142135623730951).frac().log().neg().float()
    violation = torch.where(violation > 0, violation / draws.clamp_min(1e-4), violation)
    priority = violation / (1 + violation.abs()) + 2 * free
    for side in (above, below):
        worst = side.topk(min(SMALLEST // 8, len(rows)), dim=1, sorted=False)
        priority.scatter_add_(1, worst.indices, 4 * worst.values.isfinite().float())
    return priority


def _working_sets(priority: Tensor, sizes: Tensor, together: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Groups of machines, each with a set of rows for every machine or with one for all. Size 0 leaves a machine out.

    The machines that go `together` share a set. The others are grouped by size, as many as the device takes at once.
    """
    ordered, machines = torch.where(together & (sizes > 0), LARGEST + 1, sizes).sort(descending=True, stable=True)
    wanted = [size for size in ordered.tolist() if size]
    if start := wanted.count(LARGEST + 1):
        summed = priority[machines[:start]].clamp_min(0).sum(dim=0, keepdim=True)
        yield machines[:start], summed.topk(min(LARGEST, summed.shape[1]), dim=1).indices
    while start < len(wanted):
        # In pairs, since a batch is shared among threads matrix by matrix.
        end = min(len(wanted), start + 2 * max(1, block_values(sizes.device) // wanted[start] ** 2 // 2))
        yield machines[start:end], priority[machines[start:end]].topk(wanted[start], dim=1).indices
        start = end
