"""Improves a batch of the SVM's working sets by accelerated proximal gradient steps, which move all rows at once.

A kernel's few large eigenvalues would force tiny steps. So it is split as K = LᵀL + R, with few rows in L. Only R is
linearised, and its small eigenvalues set the step. What is left, with LᵀL, the bounds and the fixed sum, has a dual
with one price for each row of L and one for the sum (the bias). One Newton step an iteration keeps those prices up.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.stages.hardware import tuned_for_cpu

CHECK_EVERY = 8  # steps between looks at the gap, each of which waits for the device
MOST_CHECKS = 40
RANK = 32  # the rows of L; up to twice as many for a large working set


@torch.inference_mode()
def proximal(
    kernels: Tensor, gradient: Tensor, beta: Tensor, low: Tensor, high: Tensor, goals: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns coefficients that are no worse than `beta`, and the gaps that they leave. It overwrites `kernels`.

    There is a kernel matrix for each machine, or one for all.
    """
    # The unknowns are the changes, so that float32 rounds them and not the coefficients, in units that make K's
    # diagonal 1. Each vector is machines × 1 × rows.
    diagonal = kernels.diagonal(dim1=1, dim2=2)[:, None]
    unit = diagonal.clamp_min(1e-2 * diagonal.mean(dim=2, keepdim=True) + 1e-30).rsqrt()
    leading = _leading(kernels.mul_(unit).mul_(unit.mT))
    rest = kernels.baddbmm_(leading.mT, leading, alpha=-1)
    unit = unit.expand(len(beta), -1, -1)
    leading = leading.expand(len(beta), -1, -1)
    slope = (gradient[:, None] * unit).to(unit.dtype)
    least = ((low - beta)[:, None] / unit).to(unit.dtype)
    most = ((high - beta)[:, None] / unit).to(unit.dtype)

    free = (beta > low) & (beta < high)
    bias = (gradient * free).sum(dim=1) / free.sum(dim=1).clamp_min(1)
    change, gaps = _descend(leading, rest, slope, least, most, unit, bias, goals)

    better = (beta + (change.double() * unit)[:, 0]).clamp(low, high)
    better = torch.where((change <= least)[:, 0], low, torch.where((change >= most)[:, 0], high, better))
    better = _balanced(better, beta, low, high)
    change = ((better - beta)[:, None] / unit).to(unit.dtype)
    gain = (change * (slope + _pull(slope, change, rest))).sum(dim=2) - (change @ leading.mT).square().sum(dim=2)
    return torch.where(gain > 0, better, beta), torch.where(gain[:, 0] > 0, gaps, math.inf)


def _descend(
    leading: Tensor, rest: Tensor, slope: Tensor, least: Tensor, most: Tensor, unit: Tensor, bias: Tensor, goals: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the changes, between `least` and `most`, once their gaps reach the `goals` or the steps run out."""
    # Where R is next to nothing, a step must still not cross the whole box, or Newton's method would lose its way.
    longest = 1 / (unit / (most - least)).mean(dim=2, keepdim=True) / (30 * goals).clamp_max(5)[:, None, None]
    step = torch.minimum(0.9 / _largest_eigenvalue(rest), longest.clamp(1e-30, 1e5).to(rest.dtype))
    widest = unit.amax(dim=2, keepdim=True)
    axes = torch.cat([leading, unit / widest], dim=1)
    soft = F.pad(torch.ones_like(leading[0, :, 0]), (0, 1))  # the sum is a hard constraint
    prices = (1 - soft) * (bias[:, None, None] * widest).to(soft.dtype)

    point = previous = best = torch.zeros_like(slope)
    pull = previous_pull = slope  # the gradient at the point, without the part that comes from LᵀL
    gaps = torch.full_like(goals, math.inf)
    moving = torch.ones_like(slope)  # each row's weight in Newton's matrix
    age = torch.zeros_like(step)  # steps since the momentum began again
    steps = torch.arange(CHECK_EVERY, device=soft.device, dtype=soft.dtype).view(-1, 1, 1, 1)
    for _ in range(MOST_CHECKS):
        scaled = axes * step
        newton = torch.linalg.inv_ex(torch.baddbmm(soft.diag(), scaled * moving, axes.mT)).inverse
        target = point.addcmul(pull, step)
        previous_target = previous.addcmul(previous_pull, step)
        for momentum in 2 - 2 / (age + steps + 2):
            ahead = previous_target.lerp(target, momentum)
            trial = ahead.baddbmm(prices, scaled, alpha=-1).clamp_(least, most)
            prices.baddbmm_((prices * soft).baddbmm_(trial, axes.mT, beta=-1), newton)
            previous = point
            previous_pull = pull
            previous_target = target
            point = ahead.baddbmm_(prices, scaled, alpha=-1).clamp_(least, most)
            pull = _pull(slope, point, rest)
            target = point.addcmul(pull, step)

        whole_pull = pull.baddbmm(point @ leading.mT, leading, alpha=-1)
        gradient = whole_pull / unit
        top = point >= most
        bottom = point <= least
        gap = gradient.masked_fill(top, -math.inf).amax(dim=2) - gradient.masked_fill(bottom, math.inf).amin(dim=2)
        imbalance = (point * unit).sum(dim=2).abs() / unit.square().mean(dim=2)  # as the error that it puts in a score
        going = gaps > goals
        best = torch.where(going[:, None, None], point, best)
        gaps = torch.where(going, torch.maximum(gap, imbalance)[:, 0], gaps)
        if not (gaps > goals).any():
            break

        move = point - previous
        too_long = step * _dot(move, previous_pull - pull) > _dot(move, move)  # for the curvature along this move
        step = torch.where(too_long, 0.8 * step, step)
        downhill = _dot(move, whole_pull - prices[:, :, -1:] * axes[:, -1:]) < 0
        age = (age + CHECK_EVERY).masked_fill_(downhill, 0)
        # Rows on a bound leave Newton's matrix only gradually, since they may come back before the next one.
        moving = (moving / 2).clamp_min_(0.05).masked_fill_(~(top | bottom), 1)
    return best, gaps


def _pull(slope: Tensor, point: Tensor, rest: Tensor) -> Tensor:
    """Returns slope − point R. Machines that share R share one matrix product, which is many times as quick."""
    if len(point) == 1 and rest.shape[1] % 2 == 0 and tuned_for_cpu(rest):  # in halves, or one thread would do it all
        return slope - point.view(2, 1, -1).bmm(rest.view(2, -1, rest.shape[1])).sum(dim=0)
    shape = len(rest), -1, rest.shape[1]
    return slope.view(shape).baddbmm(point.view(shape), rest, alpha=-1).view_as(slope)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=2, keepdim=True)


def _leading(kernels: Tensor) -> Tensor:
    """Returns L, by Nyström's method on the span of some of K's rows. That leaves K − LᵀL positive semidefinite."""
    size = kernels.shape[1]
    rank = min(size, max(RANK, min(size // RANK, 2 * RANK)))
    basis = torch.linalg.qr(kernels[:, :: size // rank][:, :rank].mT).Q
    rows = basis.mT @ kernels
    core = (rows @ basis).double()
    diagonal = core.diagonal(dim1=1, dim2=2)
    diagonal += 10 * torch.finfo(rows.dtype).eps * (1 + diagonal.sum(dim=1, keepdim=True))
    factor = torch.linalg.cholesky_ex(core).L.to(rows.dtype)
    return torch.linalg.solve_triangular(factor, rows, upper=False).contiguous()


def _largest_eigenvalue(matrices: Tensor) -> Tensor:
    """Estimates each one's largest eigenvalue from below. The descent shortens a step that meets more curvature."""
    vector = torch.arange(matrices.shape[1], device=matrices.device, dtype=matrices.dtype).square().sin()
    for _ in range(4):
        vector = F.normalize(vector, dim=-1).expand(len(matrices), 1, -1) @ matrices
    return torch.linalg.vector_norm(vector, dim=2, keepdim=True)


def _balanced(better: Tensor, beta: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Gives `better` the sum of `beta`. The free coefficients give way if they can, and otherwise those that moved."""
    excess = (better - beta).sum(dim=1, keepdim=True)
    room = torch.minimum(better - low, high - better)
    room = torch.where(room.sum(dim=1, keepdim=True) > excess.abs(), room, ((better - beta) * excess.sign()).relu())
    mended = better - room * (excess / room.sum(dim=1, keepdim=True))
    return torch.where(excess.abs() > 1e-12 * better.abs().sum(dim=1, keepdim=True), mended, better)
