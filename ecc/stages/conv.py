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
Sides = int | list[int]  # one number for both axes, or down and across
Borders = int | list[int]  # one number for all four, or the top, the left, the bottom and the right


def _geometry(size: Sides, stride: Sides, padding: Borders) -> WindowGeometry:
    def pair(sides: Sides) -> tuple[int, ...]:
        return (sides, sides) if isinstance(sides, int) else tuple(sides)

    borders = (padding,) * 4 if isinstance(padding, int) else tuple(padding)
    return WindowGeometry(pair(size), pair(stride), borders[:2], borders[2:])


def _padded(images: Tensor, window: WindowGeometry, value: float) -> Tensor:
    top, left = window.before
    bottom, right = window.after
    return F.pad(images, [left, right, top, bottom], value=value) if window.is_padded else images


def grouped_planes(planes: int, filters: int, groups: int) -> Tensor | None:
    """Returns the `planes` of a convolution whose filters and input planes both fall into so many equal groups."""
    if groups == 1:
        return None
    return torch.arange(planes).view(groups, -1).repeat_interleave(filters // groups, dim=0)


class Conv(Weighted):
    """A convolution over images of `shape`, whose borders are padded with `background`.

    `bias` and `step` broadcast over the output, so a bias may belong to a plane or to a unit.
    With `planes`, output plane i reads only the input planes `planes[i]`.
    """

    shape: list[int]
    stride: Sides
    padding: Borders
    background: float
    planes: Tensor | None

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        shape: Sequence[int],
        stride: Sides = 1,
        padding: Borders = 0,
        background: float = 0.0,
        planes: Tensor | None = None,
        step: Tensor | None = None,
    ) -> None:
        geometry = {"shape": list(shape), "stride": stride, "padding": padding, "background": background}
        super().__init__(weight=weight, bias=bias, planes=planes, step=step, **geometry)
        self._in_order = planes is not None and planes.tolist() == [[plane] for plane in range(len(planes))]

    @property
    def out_shape(self) -> list[int]:
        return [len(self.weight), *self.window_geometry.places(self.shape[1:])]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return _geometry([int(side) for side in self.weight.shape[2:]], self.stride, self.padding)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, *self.shape)
        weight = self.weight.to(x.dtype)
        window = self.window_geometry
        padding = window.before
        groups = 1
        if self.background or window.before != window.after:
            x = _padded(x, window, self.background)
            padding = (0, 0)
        if self.is_depthwise and x.dtype == torch.float32:
            groups = self.shape[0]
        elif self.planes is not None and torch.jit.is_tracing():
            x = x.index_select(1, self.planes.flatten())
            groups = weight.shape[0]
        elif self.planes is not None:
            weight = self.spread(weight)  # the same sums; torch's grouped convolutions are slow on batches
        if not torch.jit.is_tracing():
            weight = weight.to(memory_format=torch.channels_last)
        return self.finish(F.conv2d(x, weight, stride=self.stride, padding=padding, groups=int(groups)))

    @property
    def is_depthwise(self) -> bool:
        """Tells whether each output plane reads just the input plane in its own place."""
        return self._in_order and len(self.weight) == self.shape[0]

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
    """The mean or the maximum of each tile of `size`. Rows and columns left over are dropped.

    Tiles lie side by side, unless they have a `stride`. Only a maximum can have `padding`, which never wins.
    """

    shape: list[int]
    size: Sides
    function: Reduction
    stride: Sides | None
    padding: Borders

    def __init__(
        self,
        shape: Sequence[int],
        size: Sides,
        function: Reduction = "mean",
        stride: Sides | None = None,
        padding: Borders = 0,
    ) -> None:
        super().__init__(shape=list(shape), size=size, function=function, stride=stride, padding=padding)

    @classmethod
    def whole(cls, shape: Sequence[int], function: Reduction = "mean") -> "Pool":
        """Returns the pooling of each plane to one value."""
        return cls(shape, list(shape[1:]), function)

    @property
    def taps(self) -> int:
        return math.prod(self.window_geometry.size)

    @property
    def out_shape(self) -> list[int]:
        return [self.shape[0], *self.window_geometry.places(self.shape[1:])]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return _geometry(self.size, self.stride or self.size, self.padding)

    def forward(self, x: Tensor) -> Tensor:
        pool = F.avg_pool2d if self.function == "mean" else F.max_pool2d
        window = self.window_geometry
        return pool(_padded(x.reshape(-1, *self.shape), window, -math.inf), window.size, window.stride)

    def ops(self) -> Ops:
        others = self.taps - 1
        return (Ops(mul=1, add=others) if self.function == "mean" else Ops(cmp=others)) * math.prod(self.out_shape)
