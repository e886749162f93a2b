"""The soft-margin dual, for all classes at once.

In signed coefficients β, each machine maximises tᵀβ − ½ βᵀKβ with Σβ = 0 and βᵢ between 0 and tᵢC. Each round
picks a working set for each machine, improves it, and updates all gradients from one shared cache.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.learners.svm.cache import KernelCache
from ecc.learners.svm.interior_point import Dense, LowRank, interior_point
from ecc.learners.svm.proximal import proximal
from ecc.learners.svm.working_sets import LARGEST_EXACT, Choice
from ecc.stages.kernels import FittedKernel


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
    cache, turns, rounds, idle = KernelCache(space, x, cache_bytes), 0, 0.0, 0
    stalled = torch.zeros_like(targets[:, 0], dtype=torch.bool)  # proximal steps have failed to halve its gap
    unmoved, untried = stalled.clone(), ~stalled
    whole: LowRank | None = None
    while True:
        rising, falling = gradient.masked_fill(beta >= high, -math.inf), gradient.masked_fill(beta <= low, math.inf)
        top, bottom, free = rising.amax(dim=1), falling.amin(dim=1), rising == falling
        bias = torch.where(free.any(dim=1), (gradient * free).sum(dim=1) / free.sum(dim=1), (top + bottom) / 2)
        gaps = top - bottom
        gap = float(gaps.max())
        if gap <= tolerance or rounds >= max_rounds or idle == 3:
            return Solution(beta, bias, gap, int(rounds), _rounding(beta, cache))
        turns += 1
        progress(max(0.0, math.log(gap / 2) / math.log(tolerance / 2.001)))
        above, below = (rising - bias[:, None]).float(), (bias[:, None] - falling).float()
        held, before = beta != 0, beta.clone()

        # Working sets creep where the vectors far outnumber the kernel's rank. Then all rows are solved at once.
        whole = whole or (cache.low_rank(tolerance / C) if stalled.any() else None)
        if whole and whole.rest * C < 1:
            crowded = (
                untried & (gaps > tolerance) & ((held | (above > 0) | (below > 0)).sum(dim=1) > 3 * len(whole.root))
            )
            if crowded.any():
                untried, rounds = untried & ~crowded, rounds + 1
                for own in crowded.nonzero():
                    beta[own] = interior_point(whole, gradient[own], beta[own], low[own], high[own])
                gradient -= cache.product(beta - before)
                continue

        exact = stalled & (unmoved | (free.sum(dim=1) <= LARGEST_EXACT * 3 // 4))
        choice = Choice(above, below, free, held, cache, turns)
        rounds += choice.share_of_round(gaps > tolerance)
        for outright in (False, True):
            for machines, work in choice.working_sets((gaps > tolerance) & (exact == outright), outright):
                at = machines[:, None], work
                kernels, problem = cache.among(work), (gradient[at], beta[at], low[at], high[at])
                if outright:
                    beta[at] = interior_point(Dense(kernels), *problem)
                else:
                    goals = (choice.aim * gaps)[machines].clamp_min(tolerance / 2)
                    beta[at], left = proximal(kernels, *problem, goals)
                    stalled[machines] |= ~(left <= gaps[machines] / 2)
        unmoved = (beta == before).all(dim=1)
        idle = idle + 1 if unmoved.all() else 0

        if cache.x.dtype != torch.float64 and (_rounding(beta, cache) > tolerance or stalled.any()):
            del cache, choice  # or two caches would be held at once
            cache = KernelCache(space, x.double(), cache_bytes)
            gradient = targets - cache.product(beta)
        else:
            gradient -= cache.product(beta - before)


def _rounding(beta: Tensor, cache: KernelCache) -> float:
    """Large coefficients of opposite sign cancel, and then float32 kernels cannot resolve a score."""
    return 1e-7 * float(torch.linalg.vector_norm(beta * cache.space.diagonal(cache.norms), dim=1).max())
