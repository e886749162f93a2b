"""The soft-margin dual, for all classes at once.

In signed coefficients β, each machine maximises tᵀβ − ½ βᵀKβ with Σβ = 0 and βᵢ between 0 and tᵢC. Each round
picks a working set for each machine, improves it with `svc_steps`, and updates all gradients from one shared cache.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.learners.kernels import Space, squared_norms
from ecc.learners.svc_steps import interior_point, smo
from ecc.stages.hardware import block_rows, free_bytes

WORKING_SET = 512


@dataclass(frozen=True)
class Solution:
    coefficients: Tensor  # machines × rows
    bias: Tensor
    gap: float  # the worst violation of the optimality conditions
    rounds: int
    rounding: float  # about how far float32 can be off in a score


class KernelCache:
    """Kernel rows, within `size` bytes. The least recently used make way."""

    def __init__(self, space: Space, x: Tensor, size: int) -> None:
        self.space, self.x, self.norms = space, x, squared_norms(x)
        capacity = min(len(x), max(1, min(size, free_bytes(x.device) // 3) // (len(x) * x.element_size())))
        self.rows = x.new_empty(capacity, len(x))
        self.used_at = torch.full((capacity,), -1, device=x.device)
        self.holder = torch.full((capacity,), len(x), device=x.device)  # the row in each slot; len(x) is none
        self.slot = torch.full((len(x) + 1,), -1, device=x.device)
        self.filled = self.clock = 0

    def product(self, change: Tensor) -> Tensor:
        """change @ K, where few columns of `change` are not zero."""
        self.clock += 1
        change, needed = change.to(self.x.dtype), change.any(dim=0).nonzero()[:, 0]
        slots = self.slot[needed]
        held, missing = slots >= 0, needed[slots < 0]
        weights = change.new_zeros(len(change), self.filled).index_copy_(1, slots[held], change[:, needed[held]])
        total = (weights @ self.rows[: self.filled]).double()
        self.used_at[slots[held]] = self.clock
        for rows in missing.split(min(block_rows(len(self.x), self.x.device), len(self.rows))):
            fresh = self.space.gram(self.x[rows], self.x, self.norms)
            total += change[:, rows] @ fresh
            self._keep(rows, fresh)
        return total

    def _keep(self, rows: Tensor, fresh: Tensor) -> None:
        slots = self.used_at.argsort(stable=True)[: len(rows)]
        self.slot[self.holder[slots]] = -1
        self.rows.index_copy_(0, slots, fresh)
        self.holder[slots], self.slot[rows], self.used_at[slots] = rows, slots, self.clock
        self.filled = min(self.filled + len(rows), len(self.rows))


@torch.no_grad()
def solve(
    space: Space,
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
    cache, careful, rounds, idle = KernelCache(space, x, cache_bytes), False, 0, 0
    noise = 0.0
    while True:
        rising, falling = gradient.masked_fill(beta >= high, -math.inf), gradient.masked_fill(beta <= low, math.inf)
        top, bottom = rising.amax(dim=1), falling.amin(dim=1)
        gaps = top - bottom
        active = (gaps > tolerance).nonzero()[:, 0]
        if not len(active) or rounds == max_rounds or idle == 3:
            break
        rounds += 1
        progress(max(0.0, math.log(float(gaps.max()) / 2) / math.log(tolerance / 2.001)))

        work = _working_sets(rising[active], falling[active], (top + bottom)[active, None] / 2)
        at = active[:, None], work
        kernels = torch.stack([space.gram(rows, rows) for rows in cache.x[work]])
        problem = kernels, gradient[at], beta[at], low[at], high[at]
        if careful:
            better, stalled = interior_point(*problem), False
        else:
            better, stalled = smo(*problem, goals=(0.3 * gaps[active]).clamp_min(0.5 * tolerance))
        change = torch.zeros_like(beta[active]).scatter_(1, work, better - beta[at])
        beta[at] = better
        idle = 0 if change.any() else idle + 1

        # Large coefficients of opposite sign cancel, and then float32 kernels cannot resolve the gradient.
        noise = 1e-7 * float(torch.linalg.vector_norm(better * kernels.diagonal(dim1=1, dim2=2), dim=1).max())
        if not careful and (stalled or noise > tolerance):
            del cache
            cache, careful = KernelCache(space, x.double(), cache_bytes), True
            gradient = targets - cache.product(beta)
        else:
            gradient[active] -= cache.product(change)

    free = (beta > low) & (beta < high)
    bias = torch.where(free.any(dim=1), (gradient * free).sum(dim=1) / free.sum(dim=1), (top + bottom) / 2)
    return Solution(beta, bias, float(gaps.max()), rounds, noise)


def _working_sets(rising: Tensor, falling: Tensor, middle: Tensor) -> Tensor:
    """The worst violators from each side, then the free vectors, then whatever comes closest to violating."""
    size = min(WORKING_SET, rising.shape[1])
    violation = torch.maximum(rising - middle, middle - falling)
    priority = violation / (1 + violation.abs()) + 2 * (rising == falling)
    for side in (rising, -falling):
        worst = side.topk(max(1, size // 4), dim=1, sorted=False)
        priority.scatter_add_(1, worst.indices, 4 * worst.values.isfinite().double())
    return priority.topk(size, dim=1, sorted=False).indices
