"""Integer stages that treat each value by itself."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.cost.ops import Ops
from ecc.stages.base import Stage
from ecc.stages.elementwise import BLANK
from ecc.stages.integer.ends import split_levels

MOST_LEVEL = 2**15 - 1
MOST_SHIFT = 16  # either way, in `Expand`. No result in 16 bits needs more.


class Rescale(Stage):
    """((x >> `drop`) * multiplier + offset) >> shift, held within `low` and `high`. With `low` at 0 it rectifies.

    x is first held within ±`reach`, if that is given, so that nothing overflows. The `size` values are `planes` runs.
    Each tensor has a row for each plane or one for all, and `offset` may have a column for each value of a plane.
    """

    multiplier: Tensor
    offset: Tensor
    shift: Tensor
    size: int
    planes: int
    drop: int
    reach: int | None
    low: int
    high: int
    treats_values_apart = True

    def __init__(
        self,
        multiplier: Tensor,
        offset: Tensor,
        shift: Tensor,
        size: int,
        planes: int,
        drop: int,
        reach: int | None,
        low: int,
        high: int,
    ) -> None:
        tensors = {"multiplier": multiplier, "offset": offset, "shift": shift}
        super().__init__(**tensors, size=size, planes=planes, drop=drop, reach=reach, low=low, high=high)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, self.planes, self.size // self.planes)
        x = x if self.reach is None else x.clamp(-self.reach, self.reach)
        x = x >> self.drop if self.drop else x
        return ((x * self.multiplier + self.offset) >> self.shift).clamp(self.low, self.high).flatten(1)

    def ops(self) -> Ops:
        per_value = Ops(mul=1, add=3 if self.drop else 2, cmp=2 if self.reach is None else 4)
        return per_value * self.size

    @property
    def width(self) -> int:
        return 4 * self.size

    def describe(self) -> str:
        return f"Rescale {self.size}"


class FineRescale(Stage):
    """`zero` + (x + bias) * multiplier / 2^(33 + shift - lift), rounded and held within `low` and `high`.

    Its multipliers have 31 bits, so that it can round as a trained file's own arithmetic does. The `size` values are
    `planes` runs, and each tensor has a row for each plane.
    """

    bias: Tensor
    multiplier: Tensor
    shift: Tensor
    size: int
    planes: int
    lift: int
    zero: int
    low: int
    high: int
    treats_values_apart = True

    def __init__(
        self,
        bias: Tensor,
        multiplier: Tensor,
        shift: Tensor,
        size: int,
        planes: int,
        lift: int,
        zero: int,
        low: int,
        high: int,
    ) -> None:
        tensors = {"bias": bias, "multiplier": multiplier, "shift": shift}
        super().__init__(**tensors, size=size, planes=planes, lift=lift, zero=zero, low=low, high=high)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, self.planes, self.size // self.planes) + self.bias
        x = x << self.lift if self.lift else x
        halves = x * self.multiplier >> 32 >> self.shift
        return (halves + (2 * self.zero + 1) >> 1).clamp(self.low, self.high).flatten(1)

    def ops(self) -> Ops:
        return Ops(mul=1, add=6 if self.lift else 5, cmp=2) * self.size

    @property
    def width(self) -> int:
        return 4 * self.size

    def describe(self) -> str:
        return f"Rescale {self.size}"


AnyRescale = Rescale | FineRescale


class Lookup(Stage):
    """A `function` of each of `size` values from 0 up, by straight lines between table entries 2^`shift` apart."""

    table: Tensor
    shift: int
    size: int
    function: str

    def __init__(self, table: Tensor, shift: int, size: int, function: str) -> None:
        super().__init__(table=table, shift=shift, size=size, function=function)

    def forward(self, x: Tensor) -> Tensor:
        if not self.shift:
            return self.table[x]
        place = x >> self.shift
        below = self.table[place]
        rise = self.table[1:][place] - below
        along = x & (2**self.shift - 1)
        return below + ((rise * along + 2 ** (self.shift - 1)) >> self.shift)

    def ops(self) -> Ops:
        return Ops(mul=1, add=5, cmp=1) * self.size if self.shift else Ops()

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return list(input_shape)

    @property
    def width(self) -> int:
        return 8 * self.size

    def describe(self) -> str:
        return f"{self.function} {self.size}, by table"


class Expand(Stage):
    """Turns an input's growing levels of `bits` into even ones: their size in steps, >> `shift`, plus `offset`.

    It comes before a member that computes with its input, where the trees beside it need growing steps.
    """

    bits: Tensor
    shift: Tensor
    offset: Tensor
    treats_values_apart = True

    def __init__(self, bits: Tensor, shift: Tensor, offset: Tensor) -> None:
        super().__init__(bits=bits, shift=shift, offset=offset)

    def forward(self, x: Tensor) -> Tensor:
        mantissa, doublings = split_levels(x, self.bits)
        left = (doublings - self.shift).clamp(0, MOST_SHIFT)
        right = (self.shift - doublings).clamp(0, MOST_SHIFT)
        size = ((mantissa << left) + (torch.ones_like(right) << right >> 1)) >> right
        return torch.where(x == BLANK, x, (x.sign() * size + self.offset).clamp(-MOST_LEVEL, MOST_LEVEL))

    def ops(self) -> Ops:
        return Ops(add=13, cmp=10) * len(self.bits)

    @property
    def width(self) -> int:
        return 12 * len(self.bits)

    def describe(self) -> str:
        return f"Expand {len(self.bits)}"
