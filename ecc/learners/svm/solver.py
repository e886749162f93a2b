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
from ecc.learners.svm.working_sets import LARGEST_EXACT, WorkingSets
from ecc.stages.kernels import FittedKernel

MOST_IDLE_TURNS = 3  # turns in a row that move no coefficient, after which none is expected to
ROWS_PER_RANK = 3  # with more rows in play than this many times the kernel's rank, working sets creep
FLOAT32_ROUNDING = 1e-7


@dataclass(frozen=True)
class Solution:
    coefficients: Tensor  # machines × rows
    bias: Tensor
    gap: float  # the worst violation of the optimality conditions
    rounds: int
    rounding: float  # about how far float32 can be off in a score


@dataclass
class _Dual:
    """The coefficients so far, with their gradient and their bounds. Each is machines × rows."""

    gradient: Tensor
    beta: Tensor
    low: Tensor
    high: Tensor

    def part(self, index: Tensor | tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the four tensors at `index`, in the order that `proximal` and `interior_point` take them."""
        return self.gradient[index], self.beta[index], self.low[index], self.high[index]


@dataclass(frozen=True)
class _Optimality:
    """How far each machine is from its optimality conditions."""

    bias: Tensor
    gaps: Tensor  # each machine's worst violation
    free: Tensor  # machines × rows: the coefficient lies strictly between its bounds
    above: Tensor  # machines × rows: how far the gradient is above the bias, where the coefficient may rise
    below: Tensor  # and how far it is below, where the coefficient may fall


def _optimality(dual: _Dual) -> _Optimality:
    rising = dual.gradient.masked_fill(dual.beta >= dual.high, -math.inf)
    falling = dual.gradient.masked_fill(dual.beta <= dual.low, math.inf)
    top = rising.amax(dim=1)
    bottom = falling.amin(dim=1)
    free = rising == falling
    mean_of_free = (dual.gradient * free).sum(dim=1) / free.sum(dim=1)
    bias = torch.where(free.any(dim=1), mean_of_free, (top + bottom) / 2)
    above = (rising - bias[:, None]).float()
    below = (bias[:, None] - falling).float()
    return _Optimality(bias, top - bottom, free, above, below)


@torch.no_grad()
def solve(
    kernel: FittedKernel,
    x: Tensor,
    targets: Tensor,
    C: float,
    tolerance: float,
    max_rounds: int,
    cache_bytes: int,
    progress: Callable[[float], None],
) -> Solution:
    """Trains a machine for each row of `targets`, which are +1 or −1 for each row of `x`."""
    high = (targets > 0).double() * C
    dual = _Dual(gradient=targets.clone(), beta=torch.zeros_like(targets), low=high - C, high=high)
    cache = KernelCache(kernel, x, cache_bytes)
    low_rank: LowRank | None = None
    turns = 0
    idle_turns = 0
    rounds = 0.0  # a turn on small working sets counts as part of a round
    # A flag for each machine.
    stalled = torch.zeros_like(targets[:, 0], dtype=torch.bool)  # proximal steps have failed to halve its gap
    unmoved = torch.zeros_like(stalled)  # its last turn changed nothing
    solved_whole = torch.zeros_like(stalled)  # all its rows have been solved at once, which is tried only once
    while True:
        state = _optimality(dual)
        gap = float(state.gaps.max())
        if gap <= tolerance or rounds >= max_rounds or idle_turns == MOST_IDLE_TURNS:
            return Solution(dual.beta, state.bias, gap, int(rounds), _rounding(dual.beta, cache))
        turns += 1
        progress(max(0.0, math.log(gap / 2) / math.log(tolerance / 2.001)))  # the gap starts at 2
        unsolved = state.gaps > tolerance
        support = dual.beta != 0
        before = dual.beta.clone()

        # Working sets creep where the vectors far outnumber the kernel's rank. Then all rows are solved at once.
        if low_rank is None and stalled.any():
            low_rank = cache.low_rank(tolerance / C)
        if low_rank and low_rank.rest * C < 1:
            in_play = (support | (state.above > 0) | (state.below > 0)).sum(dim=1)
            creeping = unsolved & ~solved_whole & (in_play > ROWS_PER_RANK * len(low_rank.root))
            if creeping.any():
                for machine in creeping.nonzero():
                    dual.beta[machine] = interior_point(low_rank, *dual.part(machine))
                dual.gradient -= cache.product(dual.beta - before)
                solved_whole |= creeping
                rounds += 1
                continue

        exact = stalled & (unmoved | (state.free.sum(dim=1) <= LARGEST_EXACT * 3 // 4))
        sets = WorkingSets(state.above, state.below, state.free, support, cache, turns)
        rounds += sets.share_of_round(unsolved)
        stalled |= _improve_by_steps(dual, sets, unsolved & ~exact, state.gaps, tolerance)
        _improve_exactly(dual, sets, unsolved & exact)
        unmoved = (dual.beta == before).all(dim=1)
        idle_turns = idle_turns + 1 if unmoved.all() else 0

        if cache.x.dtype != torch.float64 and (_rounding(dual.beta, cache) > tolerance or stalled.any()):
            del cache, sets  # or two caches would be held at once
            cache = KernelCache(kernel, x.double(), cache_bytes)
            dual.gradient = targets - cache.product(dual.beta)
        else:
            dual.gradient -= cache.product(dual.beta - before)


def _improve_by_steps(dual: _Dual, sets: WorkingSets, wanted: Tensor, gaps: Tensor, tolerance: float) -> Tensor:
    """Moves the `wanted` machines by proximal steps, and returns a mask of those that failed to halve their gap."""
    stalled = torch.zeros_like(wanted)
    for machines, rows in sets.batches(wanted, exact=False):
        index = machines[:, None], rows
        goals = (sets.aim * gaps)[machines].clamp_min(tolerance / 2)
        dual.beta[index], gaps_left = proximal(sets.cache.among(rows), *dual.part(index), goals)
        stalled[machines] |= ~(gaps_left <= gaps[machines] / 2)  # so a gap of NaN counts as a failure
    return stalled


def _improve_exactly(dual: _Dual, sets: WorkingSets, wanted: Tensor) -> None:
    """Solves the working sets of the `wanted` machines by the interior-point method."""
    for machines, rows in sets.batches(wanted, exact=True):
        index = machines[:, None], rows
        dual.beta[index] = interior_point(Dense(sets.cache.among(rows)), *dual.part(index))


def _rounding(beta: Tensor, cache: KernelCache) -> float:
    """Estimates float32's error in a score, which is large where large coefficients of opposite sign cancel."""
    terms = beta * cache.kernel.diagonal(cache.norms)
    return FLOAT32_ROUNDING * float(torch.linalg.vector_norm(terms, dim=1).max())
