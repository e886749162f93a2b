"""Integer dot products, with weights of 8, 4 or 2 bits. torch sums them as floats that hold them exactly."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot, selection
from ecc.stages.base import Stage, WindowGeometry
from ecc.stages.conv import Conv
from ecc.stages.hardware import tuned_for_cpu
from ecc.stages.integer.pointwise import AnyRescale, Rescale
from ecc.stages.linear import SparseAffine, Weighted
from ecc.stages.neighbours import votes


def packed_bytes(weight: Tensor, bits: int) -> int:
    """Counts the bytes of weights of so many `bits`. Each output's weights start on a new byte."""
    return len(weight) * math.ceil(weight[0].numel() * bits / 8)


def _whole(sums: Tensor) -> Tensor:
    """Rounds sums to integers. A GPU may convolve by transforms, which leave them a hair off."""
    return (sums if torch.jit.is_tracing() else sums.round()).long()


class IntSums(Stage):
    """A stage that makes 32-bit sums. With a `rescale` it rescales each as it is made, so that they need no buffer."""

    rescale: AnyRescale | None

    @property
    def planes(self) -> int:
        """Counts the runs of sums that come from one filter or one row of weights each."""
        raise NotImplementedError


class IntProducts(IntSums):
    """The sums of a `layer` that has int8 weights and no bias, and then their `rescale`, if there is one."""

    layer: Weighted
    bits: int

    def __init__(self, layer: Weighted, bits: int, rescale: AnyRescale | None = None) -> None:
        super().__init__(layer=layer, bits=bits, rescale=rescale)

    def forward(self, x: Tensor) -> Tensor:
        counting_sparse = torch.jit.is_tracing() and isinstance(self.layer, SparseAffine)
        if isinstance(self.layer, Conv) and tuned_for_cpu(x) and not torch.jit.is_tracing() and self._fits_float32:
            sums = self.layer(x.float()).long().flatten(1)
        elif self.window_geometry or counting_sparse:
            sums = _whole(self.layer(x.double())).flatten(1)
        else:
            sums = _whole(F.linear(x.double(), self.layer.dense().double()))
        return sums if self.rescale is None else self.rescale(sums)

    @cached_property
    def _fits_float32(self) -> bool:
        """Tells whether every partial sum of a filter on bytes is a whole number that float32 holds."""
        return 255 * int(self.layer.weight.flatten(1).long().abs().sum(dim=1).max()) < 2**24

    def ops(self) -> Ops:
        return sum((part.ops() for part in self.parts()), Ops())

    def n_bytes(self) -> int:
        if isinstance(self.layer, SparseAffine):
            return super().n_bytes()
        return super().n_bytes() - self.layer.weight.numel() + packed_bytes(self.layer.weight, self.bits)

    @property
    def width(self) -> int:
        return 4 * super().width

    @property
    def planes(self) -> int:
        return self.layer.outputs if isinstance(self.layer, SparseAffine) else len(self.layer.weight)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.layer.output_shape(input_shape)

    @property
    def window_geometry(self) -> WindowGeometry | None:
        return self.layer.window_geometry

    @property
    def inner_layer(self) -> Weighted:
        return self.layer

    def inputs_read(self, size: int) -> list[int]:
        return self.layer.inputs_read(size)

    def describe(self) -> str:
        return f"{self.layer.describe()}, {self.bits} bits"


class IntAdd(IntSums):
    """A skip connection: the `size` bytes that each of the `paths` gives, times its one of the `gains`, added."""

    paths: Any
    gains: Tensor
    size: int

    def __init__(self, paths: list[Stage], gains: Tensor, size: int, rescale: AnyRescale | None = None) -> None:
        super().__init__(paths=paths, gains=gains, size=size, rescale=rescale)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (path(x).flatten(1) * gain for path, gain in zip(self.paths, self.gains))
        sums = sum(others, first)
        return sums if self.rescale is None else self.rescale(sums)

    def ops(self) -> Ops:
        adding = Ops(mul=len(self.paths), add=len(self.paths) - 1) * self.size
        return sum((part.ops() for part in self.parts()), adding)

    @property
    def width(self) -> int:
        return super().width + 4 * self.size

    @property
    def planes(self) -> int:
        return 1

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.size]

    def describe(self) -> str:
        return f"Sum of {len(self.paths)} paths, {self.size}"


class IntDistances(IntSums):
    """Squared distances from a row of bytes to vectors, and then their `rescale`, if there is one.

    A vector is `spacing` times its codes. They run from 0 to 2^bits − 1, and `weight` holds them less 2^(bits − 1).
    """

    weight: Tensor
    norms: Tensor
    spacing: int
    bits: int

    def __init__(self, weight: Tensor, norms: Tensor, spacing: int, bits: int, rescale: Rescale | None = None) -> None:
        super().__init__(weight=weight, norms=norms, spacing=spacing, bits=bits, rescale=rescale)
        self._codes = weight.double() + 2 ** (bits - 1)

    def forward(self, x: Tensor) -> Tensor:
        self._codes = self._codes.to(x.device)
        products = _whole(F.linear(x.double(), self._codes))
        squares = products.mul_(-2 * self.spacing).add_(self.norms).add_((x * x).sum(dim=1, keepdim=True))
        return squares if self.rescale is None else self.rescale(squares)

    def ops(self) -> Ops:
        vectors, features = self.weight.shape
        distances = (dot(features) + Ops(mul=1, add=2)) * vectors + dot(features)
        return distances if self.rescale is None else distances + self.rescale.ops()

    def n_bytes(self) -> int:
        return super().n_bytes() - self.weight.numel() + packed_bytes(self.weight, self.bits)

    @property
    def width(self) -> int:
        return 4 * len(self.weight)

    @property
    def planes(self) -> int:
        return len(self.weight)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [len(self.weight)]

    def describe(self) -> str:
        return f"Distances to {len(self.weight)}, {self.bits} bits"


class IntNeighbours(Stage):
    """Votes of the k nearest vectors. Of vectors equally near, the earlier one votes."""

    distances: IntDistances
    labels: Tensor
    k: int
    classes: int

    def __init__(self, distances: IntDistances, labels: Tensor, k: int, classes: int) -> None:
        super().__init__(distances=distances, labels=labels, k=k, classes=classes)

    def forward(self, x: Tensor) -> Tensor:
        keys = self.distances(x)
        if not torch.jit.is_tracing():
            keys = keys.mul_(len(self.labels)).add_(torch.arange(len(self.labels), device=x.device))
        return votes(self.labels[keys.topk(self.k, largest=False).indices], self.classes).long()

    def ops(self) -> Ops:
        return self.distances.ops() + selection(len(self.labels), self.k) + Ops(add=self.k)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.classes]

    def describe(self) -> str:
        return f"{self.k} nearest of {len(self.labels)}, {self.distances.bits} bits"
