"""Two ways to pick a few representatives."""

import torch
from torch import Tensor

from ecc.learners.base import class_sums


def k_means(x: Tensor, k: int, rounds: int = 15) -> Tensor:
    """Returns k centres by Lloyd's algorithm, started from the first k rows."""
    centres = x[:k]
    for _ in range(rounds):
        nearest = torch.cdist(x, centres).argmin(dim=1)
        counts = torch.bincount(nearest, minlength=len(centres))[:, None]
        centres = torch.where(counts > 0, class_sums(x, nearest, len(centres)) / counts.clamp_min(1), centres).to(x)
    return centres


def forward_selection(columns: Tensor, targets: Tensor, m: int) -> Tensor:
    """Picks the m columns that, added one by one, most lower the squared error of a linear fit to `targets`."""
    columns = columns.double() - columns.double().mean(dim=0)
    residual = columns.square().sum(dim=0)  # each column's squared length outside the span of those chosen
    explained = columns.T @ targets.double()  # the products of that part with the targets
    rounding = 1e-9 * residual + 1e-300
    basis = columns.new_zeros(m, columns.shape[1])  # a partial Cholesky factor of the Gram matrix
    available = torch.ones_like(residual, dtype=torch.bool)
    chosen = []
    for step in range(m):
        gains = torch.where(residual > rounding, explained.square().sum(dim=1) / residual, 0)
        best = torch.where(available, gains, -1).argmax(keepdim=True)
        weight = torch.where(residual[best] > rounding[best], residual[best].rsqrt(), 0)
        basis[step] = (columns[:, best].T @ columns - basis[:, best].T @ basis)[0] * weight
        explained = explained - basis[step, :, None] * explained[best] * weight
        residual = residual - basis[step].square()
        available.index_fill_(0, best, False)
        chosen.append(best)
    return torch.cat(chosen)
