"""Two ways to pick a few representatives."""

import torch
from torch import Tensor

from ecc.learners.base import class_sums


def k_means(x: Tensor, k: int, rounds: int = 15) -> Tensor:
    """Lloyd's algorithm, started from the first k rows."""
    centres = x[:k]
    for _ in range(rounds):
        nearest = torch.cdist(x, centres).argmin(dim=1)
        counts = torch.bincount(nearest, minlength=len(centres))[:, None]
        centres = torch.where(counts > 0, class_sums(x, nearest, len(centres)) / counts.clamp_min(1), centres).to(x)
    return centres


def forward_selection(columns: Tensor, targets: Tensor, m: int) -> Tensor:
    """The m columns that, added one by one, most lower the squared error of a linear fit to `targets`."""
    columns = columns.double() - columns.double().mean(dim=0)
    left = columns.square().sum(dim=0)  # each column's squared length outside the span of those chosen
    explained, floor = columns.T @ targets.double(), 1e-9 * left + 1e-300
    basis = columns.new_zeros(m, columns.shape[1])  # a partial Cholesky factor of the Gram matrix
    free, chosen = torch.ones_like(left, dtype=torch.bool), []
    for step in range(m):
        gains = torch.where(left > floor, explained.square().sum(dim=1) / left, 0)
        best = torch.where(free, gains, -1).argmax(keepdim=True)
        weight = torch.where(left[best] > floor[best], left[best].rsqrt(), 0)
        basis[step] = (columns[:, best].T @ columns - basis[:, best].T @ basis)[0] * weight
        explained = explained - basis[step, :, None] * explained[best] * weight
        left = left - basis[step].square()
        free.index_fill_(0, best, False)
        chosen.append(best)
    return torch.cat(chosen)
