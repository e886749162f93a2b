"""Kernels. Each is a few stages that prepare a row, followed by a power of a dot product or a Gaussian."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from ecc.errors import require
from ecc.learners.base import centring
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Distances, Normalise, Powers, Scale, Stage
from ecc.stages.elementwise import EXP_FLOOR, LOG2_E, power
from ecc.stages.hardware import linear
from ecc.stages.linear import affine
from ecc.stages.search import distance_products, squared_norms

CEILING = 1e12  # kernel values are scaled down to this, which leaves float32 room for larger rows and long sums


@dataclass(frozen=True)
class FittedKernel:
    """On rows mapped by `preprocess`: exp(−gamma ‖x − y‖²) if there is a gamma, else (scale x·y + offset)^degree."""

    preprocess: Stage
    degree: int = 1
    scale: float = 1.0
    offset: float = 0.0
    gamma: float | None = None

    def gram(self, a: Tensor, b: Tensor) -> Tensor:
        """In the type of `a` and `b`."""
        if self.gamma is None:
            return self.finish(linear(a if self.scale == 1 else a * self.scale, b))
        rate = self.gamma * LOG2_E
        return self.finish(linear(a * (2 * rate), b, squared_norms(b) * -rate).sub_(squared_norms(a)[:, None] * rate))

    def left_factor(self, x: Tensor) -> Tensor:
        """`gram(a, b)` is `finish(left_factor(a) @ right_factor(b).T)`, which saves work where `b` is used again."""
        if self.gamma is None:
            return x * self.scale
        rate = self.gamma * LOG2_E
        return torch.cat([x * (2 * rate), squared_norms(x)[..., None] * -rate, torch.ones_like(x[..., :1])], dim=-1)

    def right_factor(self, x: Tensor) -> Tensor:
        if self.gamma is None:
            return x
        return torch.cat([x, torch.ones_like(x[..., :1]), squared_norms(x)[..., None] * (-self.gamma * LOG2_E)], dim=-1)

    def finish(self, products: Tensor) -> Tensor:
        """Kernel values, in place."""
        if self.gamma is None:
            return power(products.add_(self.offset) if self.offset else products, self.degree, products)
        floor = (EXP_FLOOR if products.dtype == torch.float32 else -700) * LOG2_E
        return products.clamp_(floor, 0).exp2_()

    def diagonal(self, norms: Tensor) -> Tensor:
        """K(x, x) for rows of these squared lengths."""
        return power(norms * self.scale + self.offset, self.degree) if self.gamma is None else torch.ones_like(norms)

    def sensitivity(self, x: Tensor) -> float:
        """How many times the relative rounding error of a dot product a kernel value inherits."""
        return self.degree if self.gamma is None else 1 + 2 * self.gamma * float(squared_norms(x).max())

    def bounded(self, x: Tensor) -> tuple["FittedKernel", float]:
        """This kernel divided by a constant that keeps it finite in float32 on `x`, and that constant."""
        base = self.scale * float(squared_norms(x.double()).max()) + abs(self.offset) if len(x) else 0
        if self.gamma is not None or base <= CEILING ** (1 / self.degree):
            return self, 1.0
        divisor = base / CEILING ** (1 / self.degree)
        require(self.degree * math.log10(base) < 290, overflow(self.degree))
        return replace(self, scale=self.scale / divisor, offset=self.offset / divisor), divisor**self.degree

    def machine(self, vectors: Tensor, coefficients: Tensor, bias: Tensor | None) -> Stage:
        """Stages for coefficients @ kernel(vectors, x) + bias. With degree 1 they fold into one matrix."""
        space, divisor = self.bounded(vectors)
        # The coefficients make up for the divisor as far as float32 allows. Past that, all scores shrink alike.
        gain = min(divisor, max(1, 1e6 / (float(coefficients.abs().max()) or 1)))
        coefficients, bias = coefficients * gain, None if bias is None else bias * (gain / divisor)
        last = affine(coefficients, bias)
        if self.gamma is not None:
            gaussian = Activation("exp", len(vectors), -self.gamma)
            return Chain([self.preprocess, Distances(distance_products(vectors)), gaussian, last])
        vectors = vectors.double() * space.scale
        if self.degree == 1:
            constant = coefficients.sum(dim=1) * space.offset + (0 if bias is None else bias)
            return Chain([self.preprocess, Affine(coefficients @ vectors, constant)])
        products = Affine(vectors, torch.full_like(vectors[:, 0], space.offset) if space.offset else None)
        return Chain([self.preprocess, products, Activation("pow", len(vectors), self.degree), last])


def overflow(degree: int) -> str:
    return f"The kernel overflows at degree {degree}. Lower kernel.degree, or set kernel.scale=auto."


class Kernel(Protocol):
    @property
    def adaptive(self) -> bool:
        """Whether its values depend on the training rows."""

    def space(self, x: Tensor) -> FittedKernel: ...


def _auto_or_positive(name: str, value: float | str) -> None:
    valid = value == "auto" or (not isinstance(value, str) and 0 < value < math.inf)
    require(valid, f"kernel.{name}={value} must be a positive number or auto.")


@dataclass(frozen=True)
class Poly:
    """(scale x·y)^degree. Scale "auto" makes the mean x·x 1. `normalised` divides by √(K(x,x) K(y,y))."""

    traits = Traits(headline=("degree",))
    degree: int = 3
    scale: float | str = 1.0
    normalised: bool = False

    def __post_init__(self) -> None:
        require(self.degree >= 1 and self.degree % 1 == 0, f"kernel.degree={self.degree} must be 1, 2, 3 or more.")
        _auto_or_positive("scale", self.scale)

    @property
    def adaptive(self) -> bool:
        return self.scale == "auto"

    def space(self, x: Tensor) -> FittedKernel:
        return self._space(x, 0)

    def _scale(self, x: Tensor) -> float:
        return 1 / (float(squared_norms(x).double().mean()) or 1) if self.adaptive else float(self.scale)

    def _space(self, x: Tensor, offset: float) -> FittedKernel:
        if self.normalised:
            return FittedKernel(Normalise(x.shape[1], math.sqrt(offset / self._scale(x))), int(self.degree))
        return FittedKernel(Chain([]), int(self.degree), self._scale(x), offset)


@dataclass(frozen=True)
class CompletePoly(Poly):
    """(scale x·y + offset)^degree."""

    traits = Traits(name="complete_poly", headline=("degree",))
    offset: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.offset >= 0, f"kernel.offset={self.offset} must not be negative, or this is no kernel.")

    def space(self, x: Tensor) -> FittedKernel:
        return self._space(x, self.offset)


@dataclass(frozen=True)
class AdditivePoly(Poly):
    """Σᵢ (scale xᵢyᵢ + 1)^degree, as the first paper prints it.

    By the binomial theorem that is d plus a weighted dot product of the features' powers, so it is linear in them.
    """

    traits = Traits(name="additive_poly", headline=("degree",))

    def space(self, x: Tensor) -> FittedKernel:
        d, p = x.shape[1], int(self.degree)
        scale = self._scale(x) * (d if self.adaptive else 1)
        weights = torch.tensor([math.sqrt(math.comb(p, k) * scale**k) for k in range(1, p + 1)], device=x.device)
        preprocess: list[Stage] = [Powers(d, p), Scale(gain=weights.repeat_interleave(d))]
        require(p * math.log10(max(float(x.abs().max()) * scale**0.5, 1) + 1) < 17, overflow(p))
        if self.normalised:
            return FittedKernel(Chain([*preprocess, Normalise(d * p, math.sqrt(d))]))
        return FittedKernel(Chain(preprocess), offset=d)


@dataclass(frozen=True)
class RBF:
    """exp(−‖x − y‖² / 2σ²). Sigma "auto" makes σ² half the rows' total variance, times `width` squared."""

    traits = Traits(headline=("sigma",))
    sigma: float | str = "auto"
    width: float = 1.0

    def __post_init__(self) -> None:
        _auto_or_positive("sigma", self.sigma)
        _auto_or_positive("width", float(self.width))

    @property
    def adaptive(self) -> bool:
        return self.sigma == "auto"

    def space(self, x: Tensor) -> FittedKernel:
        return self._space(centring(x), x)

    def _space(self, preprocess: Stage, x: Tensor) -> FittedKernel:
        if self.sigma == "auto":
            spread = float(preprocess(x[:: -(-len(x) // 10_000)]).var(dim=0, correction=0).sum()) or 1
        else:
            spread = 2 * float(self.sigma) ** 2
        return FittedKernel(preprocess, gamma=1 / (spread * self.width**2))


@dataclass(frozen=True)
class Mahalanobis(RBF):
    """`RBF` after dividing each feature by its entry of `scales`.

    By default that is its training deviation, but no less than `floor` times the features' mean deviation.
    """

    scales: tuple[float, ...] | None = None
    floor: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.floor > 0 and min(self.scales or [1]) > 0, "kernel.floor and kernel.scales must be positive.")

    @property
    def adaptive(self) -> bool:
        return self.sigma == "auto" or self.scales is None

    def space(self, x: Tensor) -> FittedKernel:
        if self.scales is None:
            scales = x.std(dim=0, correction=0)
            scales = scales.clamp_min(self.floor * float(scales.mean()) or 1)
        else:
            d = x.shape[1]
            require(len(self.scales) == d, f"kernel.scales has {len(self.scales)} numbers for {d} features.")
            scales = torch.tensor(self.scales, dtype=x.dtype, device=x.device)
        return self._space(Chain([centring(x), Scale(gain=1 / scales)]), x)
