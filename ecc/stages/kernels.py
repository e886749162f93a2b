"""A fitted kernel, and the stages of a machine that uses it."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ecc.errors import require
from ecc.stages import Activation, Affine, Chain, Distances, Stage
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
        """Returns the kernel's value for each row of `a` with each row of `b`, in their type."""
        if self.gamma is None:
            return self.finish(linear(a if self.scale == 1 else a * self.scale, b))
        rate = self.gamma * LOG2_E
        return self.finish(linear(a * (2 * rate), b, squared_norms(b) * -rate).sub_(squared_norms(a)[:, None] * rate))

    def left_factor(self, x: Tensor) -> Tensor:
        """Returns the factor for which `gram(a, b)` is `finish(left_factor(a) @ right_factor(b).T)`."""
        if self.gamma is None:
            return x * self.scale
        rate = self.gamma * LOG2_E
        return torch.cat([x * (2 * rate), squared_norms(x)[..., None] * -rate, torch.ones_like(x[..., :1])], dim=-1)

    def right_factor(self, x: Tensor) -> Tensor:
        """Returns the other factor, which is worth keeping where `x` is used again."""
        if self.gamma is None:
            return x
        return torch.cat([x, torch.ones_like(x[..., :1]), squared_norms(x)[..., None] * (-self.gamma * LOG2_E)], dim=-1)

    def finish(self, products: Tensor) -> Tensor:
        """Turns products into kernel values, in place."""
        if self.gamma is None:
            return power(products.add_(self.offset) if self.offset else products, self.degree, products)
        floor = (EXP_FLOOR if products.dtype == torch.float32 else -700) * LOG2_E
        return products.clamp_(floor, 0).exp2_()

    def diagonal(self, norms: Tensor) -> Tensor:
        """Returns K(x, x) for rows of these squared lengths."""
        return power(norms * self.scale + self.offset, self.degree) if self.gamma is None else torch.ones_like(norms)

    def sensitivity(self, x: Tensor) -> float:
        """Estimates how many times the relative rounding error of a dot product a kernel value inherits."""
        return self.degree if self.gamma is None else 1 + 2 * self.gamma * float(squared_norms(x).max())

    def bounded(self, x: Tensor) -> tuple["FittedKernel", float]:
        """Returns this kernel divided by a constant that keeps it finite in float32 on `x`, and that constant."""
        base = self.scale * float(squared_norms(x.double()).max()) + abs(self.offset) if len(x) else 0
        if self.gamma is not None or base <= CEILING ** (1 / self.degree):
            return self, 1.0
        divisor = base / CEILING ** (1 / self.degree)
        require(self.degree * math.log10(base) < 290, overflow(self.degree))
        return replace(self, scale=self.scale / divisor, offset=self.offset / divisor), divisor**self.degree

    def machine(self, vectors: Tensor, coefficients: Tensor, bias: Tensor | None) -> Stage:
        """Returns the stages for coefficients @ kernel(vectors, x) + bias. With degree 1 they fold into one matrix."""
        space, divisor = self.bounded(vectors)
        # The coefficients make up for the divisor as far as float32 allows. Past that, all scores shrink alike.
        gain = min(divisor, max(1, 1e6 / (float(coefficients.abs().max()) or 1)))
        coefficients = coefficients * gain
        bias = None if bias is None else bias * (gain / divisor)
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
