"""Convolutions and poolings along time. Their `shape` is channels × time."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Stage
from ecc.stages.linear import Weighted

Reduction = Literal["mean", "max", "sum"]


class Conv1d(Weighted):
    """With no padding. `bias` and `step` have a row for each output channel."""

    shape: list[int]
    stride: int
    dilation: int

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
        self.groups, self.taps = shape[0] // weight.shape[1], weight.shape[2]  # each group has channels of its own

    @property
    def out_shape(self) -> list[int]:
        return [len(self.weight), (self.shape[1] - self.dilation * (self.taps - 1) - 1) // self.stride + 1]

    def forward(self, x: Tensor) -> Tensor:
        x, weight = x.reshape(-1, *self.shape), self.weight.to(x.dtype)
        return self.finish(F.conv1d(x, weight, None, self.stride, 0, self.dilation, self.groups))

    def ops(self) -> Ops:
        units = math.prod(self.out_shape)
        return dot(self.weight[0].numel()) * units + self.finishing(units)

    def by_input(self, values: Tensor) -> Tensor:
        """A value for each input channel, spread so that it broadcasts over `weight`."""
        return values.reshape(self.groups, -1, 1).repeat_interleave(len(self.weight) // self.groups, dim=0)

    @property
    def width(self) -> int:
        return (2 * self.out_shape[0] + self.shape[0] * self.taps) * self.out_shape[1]

    def describe(self) -> str:
        return f"Conv1d {'×'.join(map(str, self.shape))}→{'×'.join(map(str, self.out_shape))}"


class Pad1d(Stage):
    """Puts each channel's own value of `values` `before` and `after` it, so many times."""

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


class Pool1d(Stage):
    """The mean, the maximum or the sum of `size` steps of time, every `stride`."""

    shape: list[int]
    size: int
    stride: int
    function: Reduction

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
        each = Ops(cmp=self.size) if self.function == "max" else Ops(add=self.size, mul=self.function == "mean")
        return each * math.prod(self.out_shape)

    def describe(self) -> str:
        return f"{self.function} over time, {'×'.join(map(str, self.shape))}→{'×'.join(map(str, self.out_shape))}"
