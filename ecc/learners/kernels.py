"""Kernels. Each is a few stages that prepare a row, followed by a power of a dot product or a Gaussian."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ecc.errors import require
from ecc.learners.traits import Traits
from ecc.stages import Chain, Normalise, Powers, Scale, Stage
from ecc.stages.centring import centring
from ecc.stages.kernels import FittedKernel, overflow
from ecc.stages.search import squared_norms

MOST_DIGITS = 17  # of a feature's power, so that a sum of products of two still fits float32
VARIANCE_ROWS = 10_000  # the most rows from which sigma "auto" is estimated


class Kernel(Protocol):
    @property
    def adaptive(self) -> bool:
        """Tells whether its values depend on the training rows."""

    def space(self, x: Tensor) -> FittedKernel:
        """Fits the kernel to these training rows."""


def _auto_or_positive(name: str, value: float | str) -> None:
    valid = value == "auto" or (not isinstance(value, str) and 0 < value < math.inf)
    written = value if isinstance(value, str) else f"{value:g}"
    require(valid, f"kernel.{name}={written} must be a positive number or auto.")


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
        features = x.shape[1]
        degree = int(self.degree)
        scale = self._scale(x) * (features if self.adaptive else 1)
        weights = [math.sqrt(math.comb(degree, k) * scale**k) for k in range(1, degree + 1)]
        gain = torch.tensor(weights, device=x.device).repeat_interleave(features)
        preprocess: list[Stage] = [Powers(features, degree), Scale(gain=gain)]
        largest_base = max(float(x.abs().max()) * scale**0.5, 1) + 1
        require(degree * math.log10(largest_base) < MOST_DIGITS, overflow(degree))
        if self.normalised:
            return FittedKernel(Chain([*preprocess, Normalise(features * degree, math.sqrt(features))]))
        return FittedKernel(Chain(preprocess), offset=features)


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
            sample = x[:: math.ceil(len(x) / VARIANCE_ROWS)]
            spread = float(preprocess(sample).var(dim=0, correction=0).sum()) or 1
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
            given = len(self.scales)
            require(given == x.shape[1], f"kernel.scales has {given} numbers for {x.shape[1]} features.")
            scales = torch.tensor(self.scales, dtype=x.dtype, device=x.device)
        return self._space(Chain([centring(x), Scale(gain=1 / scales)]), x)
