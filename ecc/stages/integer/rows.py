"""Integer stages that have no weights: pooling, and what prepares a row for a kernel."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Stage, WindowGeometry
from ecc.stages.conv import Pool
from ecc.stages.integer.pointwise import AnyRescale

FRACTION = 14  # bits after the point, in values from -1 to 1
MEAN_SHIFT = 22
RECIPROCAL_BITS = 30  # after the point, of 1 / length


class IntPool(Stage):
    """`pool` on bytes. A mean is the sum times `reciprocal`, shifted, since small chips divide slowly.

    With a `rescale`, that turns each sum into its mean instead.
    """

    pool: Pool
    rescale: AnyRescale | None

    def __init__(self, pool: Pool, rescale: AnyRescale | None = None) -> None:
        super().__init__(pool=pool, rescale=rescale)

    @property
    def reciprocal(self) -> int:
        return 2**MEAN_SHIFT // self.pool.taps

    def forward(self, x: Tensor) -> Tensor:
        if self.pool.function == "max":
            return self.pool(x.float()).long().flatten(1)
        tiles = x.reshape(-1, *self.pool.shape)
        for axis, size, stride in zip((2, 3), self.window_geometry.size, self.window_geometry.stride):
            tiles = tiles.unfold(axis, size, stride)
        sums = tiles.sum(dim=(4, 5)).flatten(1)
        if self.rescale is not None:
            return self.rescale(sums)
        return (sums * self.reciprocal + 2 ** (MEAN_SHIFT - 1)) >> MEAN_SHIFT

    def ops(self) -> Ops:
        if self.pool.function == "max":
            return self.pool.ops()
        tiles = math.prod(self.pool.out_shape)
        dividing = Ops(mul=1, add=2) * tiles if self.rescale is None else self.rescale.ops()
        return Ops(add=self.pool.taps) * tiles + dividing

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.pool.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return self.pool.window_geometry

    @property
    def inner_layer(self) -> Pool:
        return self.pool


class IntNormalise(Stage):
    """Scales a row to length 2^FRACTION, after appending `extra` if that is not zero."""

    size: int
    extra: int

    def __init__(self, size: int, extra: int = 0) -> None:
        super().__init__(size=size, extra=extra)

    def forward(self, x: Tensor) -> Tensor:
        x = F.pad(x, (0, 1), value=self.extra) if self.extra else x
        length = (x * x).sum(dim=1, keepdim=True).double().sqrt().long() + 1
        reciprocal = torch.full_like(length, 2**RECIPROCAL_BITS).div(length, rounding_mode="floor")
        return (x * reciprocal) >> (RECIPROCAL_BITS - FRACTION)

    def ops(self) -> Ops:
        [size] = self.output_shape([self.size])
        return dot(size) + Ops(mul=size + 1, add=size + 1, fn=1)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.size + 1 if self.extra else self.size]


class IntPowers(Stage):
    """x, x², … up to `degree`, side by side, for values of which 2^FRACTION stands for 1."""

    size: int
    degree: int

    def __init__(self, size: int, degree: int) -> None:
        super().__init__(size=size, degree=degree)

    def forward(self, x: Tensor) -> Tensor:
        powers = [x]
        for _ in range(self.degree - 1):
            powers.append((powers[-1] * x) >> FRACTION)
        return torch.cat(powers, dim=1)

    def ops(self) -> Ops:
        return Ops(mul=1, add=1) * (self.size * (self.degree - 1))

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.size * self.degree]
