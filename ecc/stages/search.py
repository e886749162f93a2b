"""Exact nearest neighbours for a batch of rows.

Matrix products give lower bounds on all distances, and only the vectors that those cannot rule out are measured, by
subtraction. So neither rounding nor batching ever chooses a neighbour.
"""

import math

import torch
from torch import Tensor

from ecc.stages.hardware import linear
from ecc.stages.linear import Affine

ROUNDING = 2.0**-19  # of a float32 squared distance, as a share of the squared norms
GROUP = 64
PAIR_COST = 100  # measuring one pair by itself takes as long as about this many inside a product


def closeness(vectors: Tensor) -> Affine:
    """‖v‖² − 2 v·x for each vector: the squared distance but for x's own norm."""
    norms = [block.double().square().sum(dim=1) for block in vectors.split(2048)]
    return Affine(-2 * vectors, torch.cat(norms))


class Sketch:
    """A row's first principal components, and the length of the rest. No distance grows under it."""

    def __init__(self, vectors: Tensor) -> None:
        sample = vectors[:: len(vectors) // 4096 + 1]
        axes = torch.linalg.eigh((sample.T @ sample).double()).eigenvectors
        self.axes = axes.T[-min(191, vectors.shape[1] * 3 // 8 - 1) :].float().contiguous()
        self.products = closeness(torch.cat([self(block) for block in vectors.split(2048)]))

    def __call__(self, x: Tensor) -> Tensor:
        along = linear(x, self.axes)
        rest = torch.linalg.vector_norm(torch.addmm(x, along, self.axes, alpha=-1), dim=1, keepdim=True)
        return torch.cat([along, rest], dim=1)


class Index:
    """`products` is `closeness(vectors)`."""

    def __init__(self, vectors: Tensor, products: Affine) -> None:
        self.vectors, self.products = vectors, products
        self.sketch: Sketch | None = None
        self.sketchable = len(vectors) >= 2048 and 128 <= vectors.shape[1] <= 4096

    def nearest(self, x: Tensor, k: int) -> Tensor:
        """Each row's k nearest vectors. Of equally near ones, the earlier comes first."""
        pairs = None
        if self.sketchable and len(x) >= 64:
            self.sketch = self.sketch or Sketch(self.vectors)
            pairs = self._shortlist(x, self.sketch.products(self.sketch(x)), k, most=len(self.vectors) / PAIR_COST)
            self.sketchable = pairs is not None  # rows that fill all their dimensions gain nothing from it
        pairs = pairs or self._shortlist(x, self.products(x), k)
        assert pairs
        row, column = pairs
        if len(row) == len(x) * k:
            return column.view(-1, k)
        # The bits of a float that is not negative sort as it does.
        order = (row * 2**32 + self._squares(x, row, column).view(torch.int32)).argsort(stable=True)
        first = torch.searchsorted(row.contiguous(), torch.arange(len(x), device=x.device))
        return column[order[(first[:, None] + torch.arange(k, device=x.device)).clamp_max(len(row) - 1)]]

    def _shortlist(self, x: Tensor, lower: Tensor, k: int, most: float = math.inf) -> tuple[Tensor, Tensor] | None:
        """The (row, vector) pairs that `lower` leaves in, in order; or None if they are over `most` a row."""
        n = lower.shape[1]
        size = max(1, min(GROUP, n // (8 * k)))
        whole, within = n - n % size, torch.arange(size, device=x.device)
        minima = lower[:, :whole].unflatten(1, (-1, size)).amin(dim=2)
        if whole < n:
            minima = torch.cat([minima, lower[:, whole:].amin(dim=1, keepdim=True)], dim=1)

        # Any k vectors bound the k-th distance. The best of each of the k best groups bound it well.
        groups = minima.topk(k, largest=False).indices
        columns = (groups[:, :, None] * size + within).clamp_max(n - 1)
        best = columns.gather(2, lower.gather(1, columns.flatten(1)).view_as(columns).argmin(dim=2, keepdim=True))
        reach = (self.vectors[best[:, :, 0]] - x[:, None]).square_().sum(dim=2).amax(dim=1)
        norm = torch.linalg.vector_norm(x, dim=1).square()
        bound = reach - norm + 4 * ROUNDING * (3 * norm + reach)

        row, group = (minima <= bound[:, None]).nonzero(as_tuple=True)
        start = (group * size).clamp_max(n - size)  # the last group is read as a whole one that overlaps
        opened = lower.view(-1).unfold(0, size, 1).index_select(0, row * n + start)
        pair, offset = (opened <= bound[row, None]).nonzero(as_tuple=True)
        column = start[pair] + offset
        own = column >= group[pair] * size
        return None if len(column) > (most + k) * len(x) else (row[pair][own], column[own])

    def _squares(self, x: Tensor, row: Tensor, column: Tensor) -> Tensor:
        step = 2**18 // x.shape[1] + 1 if x.is_cpu else 2**16
        gaps = (
            x.index_select(0, r).sub_(self.vectors.index_select(0, c))
            for r, c in zip(row.split(step), column.split(step))
        )
        return torch.cat([gap.square_().sum(dim=1) for gap in gaps])
