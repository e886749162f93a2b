"""Exact nearest neighbours for a batch of rows.

Matrix products give lower bounds on all distances, and only the vectors that those cannot rule out are measured, by
subtraction. So neither rounding nor batching ever chooses a neighbour.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.stages.hardware import linear, tuned_for_cpu
from ecc.stages.linear import Affine

ROUNDING = 2.0**-19  # of a float32 squared distance, as a share of the squared norms
GROUP = 64
SKETCH_SAMPLE = 4096  # vectors, from which a sketch's axes are found
MOST_AXES = 191  # with the length of the rest, a sketch then has at most three groups of 64 values
# A sketch repays its making only for so many vectors, features and rows.
FEWEST_SKETCHED_VECTORS = 2048
SKETCHED_FEATURES = range(128, 4097)
FEWEST_SKETCHED_ROWS = 64
PAIR_COST = 100  # measuring one pair by itself takes as long as about this many inside a product


def squared_norms(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=-1).square()


def distance_products(vectors: Tensor) -> Affine:
    """Returns the stage for ‖v‖² − 2 v·x of each vector v, which is the squared distance less x's own norm."""
    norms = [block.double().square().sum(dim=1) for block in vectors.split(2048)]
    return Affine(-2 * vectors, torch.cat(norms))


class Sketch:
    """A row's first principal components, and at least the length of the rest. No dot product shrinks under it."""

    def __init__(self, vectors: Tensor) -> None:
        sample = vectors[:: len(vectors) // SKETCH_SAMPLE + 1]
        axes = torch.linalg.eigh((sample.T @ sample).double()).eigenvectors
        n_axes = min(MOST_AXES, vectors.shape[1] * 3 // 8 - 1)
        self.axes = axes.T[-n_axes:].float().contiguous()
        self.vectors = self(vectors)

    def __call__(self, x: Tensor) -> Tensor:
        along = linear(x, self.axes)
        rest = squared_norms(x).mul_(1 + 4 * ROUNDING).sub_(squared_norms(along)).clamp_min_(0).sqrt_()
        return torch.cat([along, rest[:, None]], dim=1)


class Index:
    """The vectors behind `distance_products`, padded to whole groups with infinitely far ones, for alignment."""

    def __init__(self, products: Affine) -> None:
        assert products.bias is not None
        self.size = len(products.bias)
        padding = -self.size % GROUP
        self.vectors = F.pad(products.dense(), (0, 0, 0, padding)).div_(-2)
        self.norms = F.pad(products.bias, (0, padding), value=math.inf)
        self.sketch: Sketch | None = None
        large = self.size >= FEWEST_SKETCHED_VECTORS and self.vectors.shape[1] in SKETCHED_FEATURES
        self.sketchable = large and tuned_for_cpu(self.vectors)

    @torch.no_grad()
    def nearest(self, x: Tensor, k: int) -> Tensor:
        """Finds each row's k nearest vectors. Of equally near ones, the earlier comes first."""
        pairs = None
        if self.sketchable and len(x) >= FEWEST_SKETCHED_ROWS:
            self.sketch = self.sketch or Sketch(self.vectors)
            pairs = self._shortlist(x, self.sketch(x), self.sketch.vectors, k, most=self.size / PAIR_COST)
            self.sketchable = pairs is not None  # rows that fill all their dimensions gain nothing from it
        pairs = pairs or self._shortlist(x, x, self.vectors, k)
        assert pairs
        row, column = pairs
        if len(row) == len(x) * k:
            return column.view(-1, k)
        # The bits of a float that is not negative sort as it does.
        order = (row * 2**32 + self._squares(x, row, column).view(torch.int32)).argsort(stable=True)
        first = torch.searchsorted(row, torch.arange(len(x), device=x.device))
        return column[order[(first[:, None] + torch.arange(k, device=x.device)).clamp_max(len(row) - 1)]]

    def _shortlist(
        self, x: Tensor, left: Tensor, right: Tensor, k: int, most: float = math.inf
    ) -> tuple[Tensor, Tensor] | None:
        """Lists in order the (row, vector) pairs that may be among the nearest, unless they are over `most` a row.

        The dot products of `left` and `right` are at least those of the rows and the vectors.
        """
        group = min(GROUP, 2 ** (self.size // (16 * k)).bit_length())
        groups = len(right) // group
        lower = linear(left * -2, right, self.norms).view(-1, group)
        minima = lower.amin(dim=1).view(len(x), groups)

        # Any k vectors bound the k-th distance. The best of each of the k best groups bound it well.
        leading = minima.topk(k, largest=False).indices if k > 1 else minima.min(dim=1, keepdim=True).indices
        places = leading + groups * torch.arange(len(x), device=x.device)[:, None]
        best = lower.index_select(0, places.flatten()).min(dim=1).indices.add_(leading.flatten(), alpha=group)
        gaps = self.vectors.index_select(0, best).unflatten(0, (len(x), k)).sub_(x[:, None])
        reach = squared_norms(gaps).amax(dim=1)
        norm = squared_norms(x)
        bound = (reach - norm + 4 * ROUNDING * (3 * norm + reach))[:, None]

        row, opened = (minima <= bound).nonzero(as_tuple=True)
        pair, offset = (lower.index_select(0, row * groups + opened) <= bound[row]).nonzero(as_tuple=True)
        column = offset.add(opened[pair], alpha=group).clamp_max_(self.size - 1)  # an infinite bound lets padding in
        return None if len(column) > (most + k) * len(x) else (row[pair], column)

    def _squares(self, x: Tensor, row: Tensor, column: Tensor) -> Tensor:
        """Measures the squared distance of each (row, vector) pair by subtraction."""
        step = 2**18 // x.shape[1] + 1 if x.is_cpu else 2**16
        pairs = zip(row.split(step), column.split(step))
        gaps = (x.index_select(0, rows).sub_(self.vectors.index_select(0, columns)) for rows, columns in pairs)
        return torch.cat([gap.square_().sum(dim=1) for gap in gaps])
