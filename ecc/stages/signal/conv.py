"""Convolutions and poolings along time. Their `shape` is channels × time."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Narrowed, Stage, WindowGeometry, places_in_runs, shape_text
from ecc.stages.linear import Weighted

Reduction = Literal["mean", "max", "sum"]


class Conv1d(Weighted):
    """A convolution along time, with no padding. `bias` and `step` have a row for each output channel."""

    shape: list[int]
    stride: int
    dilation: int
    follows_time = True

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        shape: Sequence[int],
        stride: int = 1,
        dilation: int = 1,
        step: Tensor | None = None,
    ) -> None:
        super().__init__(weight=weight, bias=bias, shape=list(shape), stride=stride, dilation=dilation, step=step)
        self.groups = shape[0] // weight.shape[1]  # each group of filters reads channels that no other does
        self.taps = weight.shape[2]

    @property
    def out_shape(self) -> list[int]:
        return [len(self.weight), (self.shape[1] - self.dilation * (self.taps - 1) - 1) // self.stride + 1]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return WindowGeometry((self.taps,), (self.stride,))

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, *self.shape)
        return self.finish(F.conv1d(x, self.weight.to(x.dtype), None, self.stride, 0, self.dilation, self.groups))

    def ops(self) -> Ops:
        units = math.prod(self.out_shape)
        return dot(self.weight[0].numel()) * units + self.finishing(units)

    def by_input(self, values: Tensor) -> Tensor:
        """Spreads a value for each input channel so that it broadcasts over `weight`."""
        return values.reshape(self.groups, -1, 1).repeat_interleave(len(self.weight) // self.groups, dim=0)

    @property
    def can_drop_outputs(self) -> bool:
        """Tells whether it only mixes channels, as the cosine transform of a front end does."""
        return self.taps == 1 and self.stride == 1 and self.step is None

    def for_outputs(self, needed: Tensor) -> Narrowed:
        length = self.out_shape[1]
        filters_per_group = len(self.weight) // self.groups
        channels_per_group = self.weight.shape[1]
        filters = (needed // length).unique()
        groups = (filters // filters_per_group).unique()
        if self.groups > 1:  # all groups must keep the same size
            filters = places_in_runs(groups, filters_per_group)
        bias = None if self.bias is None else self.bias[filters]
        shape = [len(groups) * channels_per_group, length]
        narrower = self.replace(weight=self.weight[filters], bias=bias, shape=shape)
        return Narrowed(narrower, places_in_runs(groups, channels_per_group * length), places_in_runs(filters, length))

    @property
    def width(self) -> int:
        return (2 * self.out_shape[0] + self.shape[0] * self.taps) * self.out_shape[1]

    def describe(self) -> str:
        return f"Conv1d {shape_text(self.shape)}→{shape_text(self.out_shape)}"


class Pad1d(Stage):
    """Repeats each channel's entry of `values` so many times `before` the channel and `after` it."""

    values: Tensor
    shape: list[int]
    before: int
    after: int

    def __init__(self, values: Tensor, shape: Sequence[int], before: int, after: int) -> None:
        super().__init__(values=values, shape=list(shape), before=before, after=after)

    @property
    def out_shape(self) -> list[int]:
        return [self.shape[0], self.before + self.shape[1] + self.after]

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, *self.shape)
        before, after = (self.values[:, None].expand(x.shape[0], -1, size) for size in (self.before, self.after))
        return torch.cat([before, x, after], dim=2)

    def ops(self) -> Ops:
        return Ops()

    def n_parameters(self) -> int:
        return 0  # its values are constants, which nothing learns

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape


class Pool1d(Stage):
    """The mean, the maximum or the sum of `size` steps of time, every `stride`."""

    shape: list[int]
    size: int
    stride: int
    function: Reduction
    can_drop_outputs = True

    def __init__(self, shape: Sequence[int], size: int, stride: int, function: Reduction) -> None:
        super().__init__(shape=list(shape), size=size, stride=stride, function=function)

    @classmethod
    def over_time(cls, shape: Sequence[int], function: Reduction) -> "Pool1d":
        return cls(shape, shape[1], shape[1], function)

    @property
    def out_shape(self) -> list[int]:
        return [self.shape[0], (self.shape[1] - self.size) // self.stride + 1]

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, *self.shape)
        runs = x[:, :, None] if self.size == self.shape[1] else x.unfold(2, self.size, self.stride)
        return getattr(runs, "amax" if self.function == "max" else self.function)(dim=3).flatten(1)

    def ops(self) -> Ops:
        per_window = {"max": Ops(cmp=self.size), "sum": Ops(add=self.size), "mean": Ops(add=self.size, mul=1)}
        return per_window[self.function] * math.prod(self.out_shape)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    @property
    def window_geometry(self) -> WindowGeometry:
        return WindowGeometry((self.size,), (self.stride,))

    def for_outputs(self, needed: Tensor) -> Narrowed:
        readings = self.shape[1]
        length = self.out_shape[1]
        channels = (needed // length).unique()
        narrower = self.replace(shape=[len(channels), readings])
        return Narrowed(narrower, places_in_runs(channels, readings), places_in_runs(channels, length))

    def describe(self) -> str:
        return f"{self.function} over time, {shape_text(self.shape)}→{shape_text(self.out_shape)}"
