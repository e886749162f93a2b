"""Small kernel machines whose vectors are learned rather than picked from the training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ecc.errors import NotApplicable, at_least
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.descent import Descent, Standardised, standardiser
from ecc.learners.features import principal_axes
from ecc.learners.naming import family
from ecc.learners.networks import spaces
from ecc.learners.selection import forward_selection, k_means
from ecc.learners.svm.learner import SVC
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Distances, Stage
from ecc.stages.elementwise import EXP_FLOOR
from ecc.stages.search import distance_products

STARTING_ROWS = 4096  # from which ProtoNN's first projection and centres are made
SELECTING_ROWS = 5000  # on which a reduced machine's vectors are selected
CANDIDATES = 1500  # the most vectors that they are selected from


class _Gaussians(nn.Module):
    """Gaussians of one width around movable centres. The centres are kept in units of `size`."""

    def __init__(self, centres: Tensor, gamma: float, size: float = 1.0) -> None:
        super().__init__()
        self.size = size
        self.gamma = gamma
        self.centres = nn.Parameter(centres / size)
        self.widening = nn.Parameter(centres.new_zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        centres = self.centres * self.size
        squares = F.linear(x, -2 * centres, centres.square().sum(dim=1)) + x.square().sum(dim=1, keepdim=True)
        return (squares * (-self.gamma * self.widening.exp())).clamp_min(EXP_FLOOR).exp()

    def stage(self) -> Stage:
        gaussian = Activation("exp", len(self.centres), -self.gamma * float(self.widening.exp()))
        return Chain([Distances(distance_products(self.centres * self.size)), gaussian])


@dataclass(frozen=True)
class ProtoNN(Descent):
    """A projection to `dimensions`, Gaussians around `prototypes` centres and a linear layer, trained together.

    It follows Gupta et al. (2017).
    """

    traits = Traits(headline=("dimensions", "prototypes"), space=spaces.protonn)
    dimensions: int = 16
    prototypes: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, dimensions=self.dimensions, prototypes=self.prototypes)

    def fit(self, train: Rows, context: Context) -> Stage:
        scale = standardiser(train, each=True)
        order = torch.randperm(len(train), generator=context.generator())[:STARTING_ROWS].to(train.x.device)
        x = scale(train.x[order])
        targets = train.one_hot()[order]
        axes = principal_axes(x)[1][: self.dimensions].float()
        axes = axes / (x @ axes.T).std(correction=0).clamp_min(1e-6)
        centres = k_means(x @ axes.T, self.prototypes)
        gaussians = _Gaussians(centres, gamma=1 / len(axes))
        near = gaussians(x @ axes.T).detach()
        votes = (targets.T @ near) / near.sum(dim=0).clamp_min(1e-12)
        project = Affine(axes, torch.zeros_like(axes[:, 0]))
        vote = Affine(votes, torch.zeros_like(votes[:, 0]))
        # The gain lets the logits grow as large as they must within the steps there are.
        module = Standardised(scale, project, gaussians, vote, _Gain(8))
        self.descend(module, train, context, project.ops().flops + 2 * centres.numel())
        return Chain([scale, project, gaussians.stage(), vote])


class _Gain(nn.Module):
    def __init__(self, gain: float) -> None:
        super().__init__()
        self.gain = gain

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain


@dataclass(frozen=True)
class Reduced(Descent):
    """A trained kernel `machine` shrunk to a few `vectors`: the best of its own, moved to match its scores."""

    traits = Traits(raw=True, headline=("vectors",), space=spaces.reduced)
    machine: Learner = SVC()
    vectors: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, vectors=self.vectors)

    def fit(self, train: Rows, context: Context) -> Stage:
        member = context.run(self.machine)
        whole = Chain([member.stage()])
        function = whole.stages[-2] if len(whole.stages) > 2 else None
        if not (isinstance(function, Activation) and function.function in ("exp", "pow")):
            raise NotApplicable(f"{family(self.machine)} here has no vectors to shrink. Use a non-linear kernel.")
        before = Chain(list(whole.stages[:-3]))
        products = whole.stages[-3]
        logits = whole.map(train.x) * member.gain
        train = replace(train.through(before, object()), soft=logits)

        x = train.sample(SELECTING_ROWS)
        scores = logits[:: math.ceil(len(train) / SELECTING_ROWS)]
        vector_count = len(_matrix_of(products).weight)
        candidates = torch.arange(0, vector_count, math.ceil(vector_count / CANDIDATES), device=x.device)
        kernel_values = Chain([products, function]).map(x)[:, candidates]
        chosen = forward_selection(kernel_values, scores, min(self.vectors, len(candidates)))
        kernel_values = kernel_values[:, chosen]

        layer = _movable(products, function, candidates[chosen])
        unit = _typical_size(kernel_values)
        vote = _ridge_regression(kernel_values / unit, scores)
        self.descend(nn.Sequential(layer, _Gain(1 / unit), vote), train, context, 2 * len(chosen) * train.features)
        context.note(support_vectors=len(chosen))
        return Chain([before, layer.stage(), Affine(vote.weight / unit, vote.bias)])


def _matrix_of(products: Stage) -> Any:
    """Returns the stage whose weight has a row for each of a kernel machine's vectors."""
    return products.products if isinstance(products, Distances) else products


def _movable(products: Stage, function: Activation, kept: Tensor) -> "_Gaussians | _Powers":
    """Returns a machine's kernels around its `kept` vectors, as a layer in which training can move those."""
    matrix = _matrix_of(products)
    if isinstance(products, Distances):
        centres = matrix.weight[kept] / -2
        return _Gaussians(centres, -function.amount, size=_typical_size(centres))
    return _Powers(matrix.weight[kept], None if matrix.bias is None else matrix.bias[kept], int(function.amount))


def _ridge_regression(inputs: Tensor, targets: Tensor) -> Affine:
    design = F.pad(inputs, (0, 1), value=1).double()
    ridge = 1e-4 * len(design) * torch.eye(design.shape[1], device=inputs.device)
    solved = torch.linalg.solve(design.T @ design + ridge, design.T @ targets.double()).T
    return Affine(solved[:, :-1], solved[:, -1])


def _typical_size(values: Tensor) -> float:
    """Returns the root mean square, or 1 where that is 0."""
    return float(values.square().mean().sqrt()) or 1.0


class _Powers(nn.Module):
    """Polynomial kernels with movable vectors, which are kept in units of their own size."""

    def __init__(self, vectors: Tensor, offsets: Tensor | None, degree: int) -> None:
        super().__init__()
        self.size = _typical_size(vectors)
        self.offsets = offsets
        self.degree = degree
        self.vectors = nn.Parameter(vectors / self.size)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.vectors * self.size, self.offsets).pow(self.degree)

    def stage(self) -> Stage:
        products = Affine(self.vectors * self.size, self.offsets)
        return Chain([products, Activation("pow", len(self.vectors), self.degree)])
