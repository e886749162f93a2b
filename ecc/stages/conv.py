"""Stages on images. A flat row holds an image as planes, then rows, then columns."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Stage, WindowGeometry, shape_text
from ecc.stages.linear import Weighted

Reduction = Literal["mean", "max"]


class Conv(Weighted):
    """A square convolution over images of `shape`, whose borders are padded with `background`.

    `bias` and `step` broadcast over the output, so a bias may belong to a plane or to a unit.
    With `planes`, output plane i reads only the input planes `planes[i]`.
    """

    shape: list[int]
    stride: int
    padding: int
    background: float
    planes: Tensor | None

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        shape: Sequence[int],
        stride: int = 1,
        padding: int = 0,
        background: float = 0.0,
        planes: Tensor | None = None,
        step: Tensor | None = None,
    ) -> None:
        geometry = {"shape": list(shape), "stride": stride, "padding": padding, "background": background}
        super().__init__(weight=weight, bias=bias, planes=planes, step=step, **geometry)

    @property
    def out_shape(self) -> list[int]:
        reach = 2 * self.padding - self.weight.shape[-1]
        return [len(self.weight), *((side + reach) // self.stride + 1 for side in self.shape[1:])]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return WindowGeometry(axes=2, size=self.weight.shape[-1], stride=self.stride, padding=self.padding)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, *self.shape)
        weight = self.weight.to(x.dtype)
        padding = self.padding
        groups = 1
        if self.background and padding:
            x = F.pad(x, [padding] * 4, value=self.background)
            padding = 0
        if self.planes is not None and torch.jit.is_tracing():
            x = x.index_select(1, self.planes.flatten())
            groups = weight.shape[0]
        elif self.planes is not None:
            weight = self.spread(weight)  # the same sums; torch's grouped convolutions are slow on batches
        if not torch.jit.is_tracing():
            weight = weight.to(memory_format=torch.channels_last)
        return self.finish(F.conv2d(x, weight, stride=self.stride, padding=padding, groups=int(groups)))

    def spread(self, weight: Tensor) -> Tensor:
        """Returns `weight` over all input planes, with zeros for those that are not read."""
        if self.planes is None:
            return weight
        zeros = weight.new_zeros(len(weight), self.shape[0], *weight.shape[2:])
        return zeros.scatter(1, self.planes[:, :, None, None].expand_as(weight), weight)

    def ops(self) -> Ops:
        units = math.prod(self.out_shape)
        return dot(self.weight[0].numel()) * units + self.finishing(units)

    @property
    def width(self) -> int:
        return 2 * math.prod(self.out_shape)

    def describe(self) -> str:
        return f"Conv {shape_text(self.shape)}→{shape_text(self.out_shape)}"


class Pool(Stage):
    """The mean or the maximum of each `size` × `size` tile. Rows and columns left over are dropped."""

    shape: list[int]
    size: int
    function: Reduction

    def __init__(self, shape: Sequence[int], size: int, function: Reduction = "mean") -> None:
        super().__init__(shape=list(shape), size=size, function=function)

    @property
    def out_shape(self) -> list[int]:
        return [self.shape[0], self.shape[1] // self.size, self.shape[2] // self.size]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return WindowGeometry(axes=2, size=self.size, stride=self.size)

    def forward(self, x: Tensor) -> Tensor:
        pool = F.avg_pool2d if self.function == "mean" else F.max_pool2d
        return pool(x.reshape(-1, *self.shape), self.size)

    def ops(self) -> Ops:
        others = self.size**2 - 1
        return (Ops(mul=1, add=others) if self.function == "mean" else Ops(cmp=others)) * math.prod(self.out_shape)
