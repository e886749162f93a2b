"""Solves the SVM's dual outright, where gradient steps stall: for working sets, or for all rows of a low-rank kernel.

Vectors are machines × rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

MOST_STEPS = 60
TO_THE_BOUND = 0.995  # the share of the way to the nearest bound that a step may go
Solver = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Dense:
    """A kernel matrix for each machine."""

    kernels: Tensor

    @cached_property
    def diagonal(self) -> Tensor:
        return self.kernels.diagonal(dim1=1, dim2=2)

    def times(self, vectors: Tensor) -> Tensor:
        return (self.kernels @ vectors[:, :, None])[:, :, 0]

    def solver(self, added: Tensor) -> tuple[Solver, Tensor]:
        """Returns a solver for the matrices with `added` on their diagonals, and which could not be factored."""
        ridge = 1e-13 * self.diagonal.amax(dim=1, keepdim=True) + 1e-300
        factor, failed = torch.linalg.cholesky_ex(self.kernels + torch.diag_embed(added + ridge))
        return lambda vectors: torch.cholesky_solve(vectors[:, :, None], factor)[:, :, 0], failed


@dataclass(frozen=True)
class LowRank:
    """GᵀG + rest · I, for one machine. Woodbury's identity makes a step linear in the rows."""

    root: Tensor  # G: rank × rows
    rest: float

    @cached_property
    def diagonal(self) -> Tensor:
        return self.root.square().sum(dim=0, keepdim=True) + self.rest

    def times(self, vectors: Tensor) -> Tensor:
        return vectors @ self.root.T @ self.root + self.rest * vectors

    def solver(self, added: Tensor) -> tuple[Solver, Tensor]:
        """Returns a solver for the matrix with `added` on its diagonal, and whether it could not be factored."""
        inverse = 1 / (added + self.rest + 1e-12 * self.diagonal + 1e-300)
        scaled = self.root * inverse
        core = scaled @ self.root.T
        core.diagonal().add_(1)
        factor, failed = torch.linalg.cholesky_ex(core)

        def solve(vectors: Tensor) -> Tensor:
            return vectors * inverse - torch.cholesky_solve(scaled @ vectors.T, factor).T @ scaled

        return solve, failed[None]


def _inside(up: Tensor, down: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Returns the coefficients with this much room above and below, from the nearer bound so that they are exact."""
    return torch.where(up < down, high - up, low + down)


def interior_point(kernels: Dense | LowRank, gradient: Tensor, beta: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Returns the best coefficients between `low` and `high` that have the sum of `beta`, by Mehrotra's method.

    Each step factors the kernel, which is slow, but a singular one needs no more steps.
    """
    linear = gradient + kernels.times(beta)
    width = high - low
    typical = beta.abs().mean(dim=1, keepdim=True) + 1 / kernels.diagonal.mean(dim=1, keepdim=True)
    start = torch.minimum(width / 2, typical)
    # Each coefficient's room below and above, and those bounds' multipliers; then the multiplier of the sum.
    room = torch.stack([torch.where(low == 0, start, width - start), torch.where(low == 0, width - start, start)])
    price = start / room
    bias = torch.zeros_like(beta[:, :1])
    side = torch.tensor([1.0, -1.0], dtype=beta.dtype, device=beta.device)[:, None, None]

    for _ in range(MOST_STEPS):
        point = _inside(room[1], room[0], low, high)
        slope = linear - kernels.times(point) - bias
        excess = (point - beta).sum(dim=1, keepdim=True)
        duality_gap = (room * price).mean(dim=(0, 2))[:, None]
        size = point.abs().mean(dim=1, keepdim=True)
        residual = (slope + price[0] - price[1]).abs().amax(dim=1, keepdim=True)
        going = (duality_gap > 1e-11 * size) | (residual > 1e-6) | (excess.abs() > 1e-9 * size)
        solve, failed = kernels.solver((price / room).sum(dim=0))
        going &= failed[:, None] == 0
        if not going.any():
            break
        per_bias = solve(torch.ones_like(beta))  # how far the coefficients fall as the bias rises by 1
        wanted = torch.zeros_like(room)  # what the step should make of room × price
        for corrector in (False, True):
            at_fixed_bias = solve(slope + (side * wanted / room).sum(dim=0))
            d_bias = (at_fixed_bias.sum(dim=1, keepdim=True) + excess) / per_bias.sum(dim=1, keepdim=True)
            d_room = side * (at_fixed_bias - d_bias * per_bias)
            d_price = (wanted - price * d_room) / room - price
            worst = torch.maximum(-d_room / room, -d_price / price).amax(dim=(0, 2))[:, None]
            length = 1 / (worst / TO_THE_BOUND).clamp_min(1)
            if not corrector:
                reached = ((room + length * d_room) * (price + length * d_price)).mean(dim=(0, 2))[:, None]
                wanted = (reached / duality_gap) ** 3 * duality_gap - d_room * d_price * length
        going &= length.isfinite()
        room = torch.where(going, room + length * d_room, room)
        price = torch.where(going, price + length * d_price, price)
        bias = torch.where(going, bias + length * d_bias, bias)
    return _onto_the_bounds(room, price, beta, low, high)


def _onto_the_bounds(room: Tensor, price: Tensor, beta: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Moves coefficients onto the bounds that they near, and keeps their sum. A machine that failed keeps `beta`.

    A bound holds where its multiplier outweighs the room that is left.
    """
    point = _inside(room[1], room[0], low, high)
    touching = room < 1e-3 * price * point.abs().mean(dim=1, keepdim=True)
    point = torch.where(touching[0], low, torch.where(touching[1], high, point))
    free = ~touching.any(dim=0)
    point = point - free * (point - beta).sum(dim=1, keepdim=True) / free.sum(dim=1, keepdim=True).clamp_min(1)
    return torch.where(point.isfinite().all(dim=1, keepdim=True), point.clamp(low, high), beta)
