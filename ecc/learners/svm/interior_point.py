"""Solves the SVM's dual outright, where gradient steps stall: for working sets, or for all rows of a low-rank kernel.

Vectors are machines × rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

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
        """For the matrices with `added` on their diagonals; and which of them could not be factored."""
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
        inverse = 1 / (added + self.rest + 1e-12 * self.diagonal + 1e-300)
        scaled = self.root * inverse
        core = scaled @ self.root.T
        core.diagonal().add_(1)
        factor, failed = torch.linalg.cholesky_ex(core)
        return lambda v: v * inverse - torch.cholesky_solve(scaled @ v.T, factor).T @ scaled, failed[None]


def _inside(up: Tensor, down: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The coefficients with this much room above and below, measured from the nearer bound so that it is exact."""
    return torch.where(up < down, high - up, low + down)


def interior_point(kernels: Dense | LowRank, gradient: Tensor, beta: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Mehrotra's method. Each step factors the kernel, which is slow, but a singular one needs no more steps."""
    linear = gradient + kernels.times(beta)
    width, diagonal = high - low, kernels.diagonal
    # Each coefficient's room below and above, and those bounds' multipliers; then the multiplier of the sum.
    start = torch.minimum(width / 2, (beta.abs().mean(dim=1, keepdim=True) + 1 / diagonal.mean(dim=1, keepdim=True)))
    room = torch.stack([torch.where(low == 0, start, width - start), torch.where(low == 0, width - start, start)])
    price, bias = start / room, torch.zeros_like(beta[:, :1])
    side = torch.tensor([1.0, -1.0], dtype=beta.dtype, device=beta.device)[:, None, None]

    for _ in range(60):
        point = _inside(room[1], room[0], low, high)
        slope = linear - kernels.times(point) - bias
        excess, mean = (point - beta).sum(dim=1, keepdim=True), (room * price).mean(dim=(0, 2))[:, None]
        size = point.abs().mean(dim=1, keepdim=True)
        residual = (slope + price[0] - price[1]).abs().amax(dim=1, keepdim=True)
        going = (mean > 1e-11 * size) | (residual > 1e-6) | (excess.abs() > 1e-9 * size)
        solve, failed = kernels.solver((price / room).sum(dim=0))
        going &= failed[:, None] == 0
        if not going.any():
            break
        ones = solve(torch.ones_like(beta))
        wanted = torch.zeros_like(room)
        for corrector in (False, True):
            raw = solve(slope + (side * wanted / room).sum(dim=0))
            d_bias = (raw.sum(dim=1, keepdim=True) + excess) / ones.sum(dim=1, keepdim=True)
            d_room = side * (raw - d_bias * ones)
            d_price = (wanted - price * d_room) / room - price
            worst = torch.maximum(-d_room / room, -d_price / price).amax(dim=(0, 2))[:, None]
            length = 1 / (worst / 0.995).clamp_min(1)
            if not corrector:
                reached = ((room + length * d_room) * (price + length * d_price)).mean(dim=(0, 2))[:, None]
                wanted = (reached / mean) ** 3 * mean - d_room * d_price * length
        going &= length.isfinite()
        steps = (room, d_room), (price, d_price), (bias, d_bias)
        room, price, bias = (torch.where(going, now + length * step, now) for now, step in steps)

    # An interior point only nears its bounds. A bound holds where its multiplier outweighs the room that is left.
    point = _inside(room[1], room[0], low, high)
    touching = room < 1e-3 * price * point.abs().mean(dim=1, keepdim=True)
    point = torch.where(touching[0], low, torch.where(touching[1], high, point))
    free = ~touching.any(dim=0)
    point = point - free * (point - beta).sum(dim=1, keepdim=True) / free.sum(dim=1, keepdim=True).clamp_min(1)
    return torch.where(point.isfinite().all(dim=1, keepdim=True), point.clamp(low, high), beta)
