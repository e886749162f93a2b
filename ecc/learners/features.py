"""Feature steps: each maps rows to fewer or better features, and is charged like any other stage."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor

from ecc.cost import paper
from ecc.errors import NotApplicable, at_least, one_of
from ecc.learners.base import Context, Rows
from ecc.learners.gaussian import scatter
from ecc.learners.selection import forward_selection, k_means
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Distances, Pool, Select, Stage
from ecc.stages.centring import centring
from ecc.stages.search import distance_products

CANDIDATES = 1000
SELECTING_ROWS = 20_000
Method = Literal["random", "kmeans", "forward"]


@dataclass(frozen=True)
class PCA:
    """The first m principal components."""

    traits = Traits(headline=("m",))
    m: int = 32

    def __post_init__(self) -> None:
        at_least(1, "features", m=self.m)

    def fit(self, train: Rows, context: Context) -> Stage:
        if self.m > min(len(train), train.features):
            sizes = f"{len(train):,} training rows of {train.features:,} features"
            raise NotApplicable(f"features.m={self.m} is more components than {sizes} have. Lower it.")
        mean, axes = context.shared(train, "principal axes", lambda: principal_axes(train.x))
        context.note(flops_paper=paper.projection(train.features, self.m))
        return Affine(axes[: self.m], -axes[: self.m] @ mean)


def principal_axes(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and the axes by falling variance."""
    mean = torch.stack([block.sum(dim=0, dtype=torch.float64) for block in x.split(4096)]).sum(dim=0) / len(x)
    if len(x) < x.shape[1]:
        axes = torch.linalg.svd(x - mean, full_matrices=False).Vh
    else:
        axes = torch.linalg.eigh(scatter(x, mean, exact=True)).eigenvectors.T.flip(0)
    # An axis has no sign of its own, and devices disagree on which to give.
    return mean, axes * axes.gather(1, axes.abs().argmax(dim=1, keepdim=True)).sign()


@dataclass(frozen=True)
class Prototypes:
    """Distances to `per_class` prototypes of each class, or to `m` in all: the paper's representation set.

    They are `random` training rows, `kmeans` centres, or rows chosen by greedy `forward` selection.
    """

    traits = Traits(headline=("selection",))
    per_class: int = 4
    m: int | None = None
    selection: Method = "random"

    def __post_init__(self) -> None:
        at_least(1, "features", per_class=self.per_class, m=self.m)
        one_of("features.selection", self.selection, get_args(Method))

    def fit(self, train: Rows, context: Context) -> Stage:
        m, centre, generator = self.m or self.per_class * train.classes, centring(train.x), context.generator(1)
        if m > len(train):
            raise NotApplicable(f"{m:,} prototypes are more than the {len(train):,} training rows. Ask for fewer.")
        order = torch.randperm(len(train), generator=generator)[: max(SELECTING_ROWS, m)].to(train.x.device)
        x, y = centre(train.x[order]), train.y[order]
        if self.selection == "forward":
            candidates = x[: max(CANDIDATES, m)]
            vectors = candidates[forward_selection(_distances(candidates).map(x), train.one_hot()[order], m)]
        else:
            groups = [x[y == k] for k in range(train.classes)]
            shares = [(rows, n) for rows, n in zip(groups, _shares(m, [len(rows) for rows in groups])) if n]
            vectors = torch.cat([k_means(rows, n) if self.selection == "kmeans" else rows[:n] for rows, n in shares])
        context.note(flops_paper=paper.projection(train.features, m))
        return Chain([centre, _distances(vectors)])


def _distances(vectors: Tensor) -> Chain:
    return Chain([Distances(distance_products(vectors)), Activation("sqrt", len(vectors))])


def _shares(total: int, sizes: list[int]) -> list[int]:
    """`total` dealt as evenly as the classes' sizes allow."""
    turns = sorted((turn, k) for k, size in enumerate(sizes) for turn in range(min(size, total)))[:total]
    return [sum(owner == k for _, owner in turns) for k in range(len(sizes))]


@dataclass(frozen=True)
class Pooling:
    """Averages tiles of `size` × `size` pixels or, given `side`, the smallest that leave no more pixels a side."""

    traits = Traits(name="pool")
    size: int = 2
    side: int | None = None

    def __post_init__(self) -> None:
        at_least(1, "features", size=self.size, side=self.side)

    def fit(self, train: Rows, context: Context) -> Stage:
        shape = train.images("features=pool")
        size = self.size if self.side is None else min(-(-max(shape[1:]) // self.side), min(shape[1:]))
        if size > min(shape[1:]):
            raise NotApplicable(f"features.size={size} is larger than images of {shape[1]}×{shape[2]}.")
        return Pool(shape, size) if size > 1 else Chain([])


@dataclass(frozen=True)
class Selection:
    """The m features that greedy forward selection finds best for a least-squares classifier."""

    traits = Traits(name="select", headline=("m",), revision=2)
    m: int = 16

    def __post_init__(self) -> None:
        at_least(1, "features", m=self.m)

    def fit(self, train: Rows, context: Context) -> Stage:
        if self.m > train.features:
            raise NotApplicable(f"features.m={self.m} is more than the {train.features:,} features. Lower it.")
        step = -(-len(train) // SELECTING_ROWS)
        return Select(forward_selection(train.x[::step], train.one_hot()[::step], self.m).sort().values)
