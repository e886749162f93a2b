"""Stages whose work grows only with the number of features."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Chain, Narrowed, Stage

Function = Literal[
    "relu", "relu6", "leaky_relu", "step", "tanh", "sigmoid", "hardsigmoid", "hardswish", "sqrt", "exp", "pow"
]
_ACTIVATION_OPS = {  # the others take one call of a function
    "relu": Ops(cmp=1),
    "relu6": Ops(cmp=2),
    "leaky_relu": Ops(mul=1, cmp=1),
    "step": Ops(cmp=1),
    "hardsigmoid": Ops(mul=1, add=1, cmp=2),
    "hardswish": Ops(mul=2, add=1, cmp=2),
    "exp": Ops(mul=1, cmp=1, fn=1),
}
TINY = 1e-30
BLANK = -(2**15)  # stands for NaN in an integer model's input
# Below this exp gives denormal numbers, which are worth nothing and a hundred times slower to multiply.
EXP_FLOOR = -60.0
# A value this many standard deviations from zero keeps only four of float32's seven digits when it is standardised.
LARGE_OFFSET = 1000
LOG2_E = math.log2(math.e)  # powers of two take half the time of exp


class Scale(Stage):
    """x * gain + shift, feature by feature. Either may be absent.

    A `pinned` stage subtracts a large offset. Folded into weights, it would leave sums of huge terms that cancel.
    """

    gain: Tensor | None
    shift: Tensor | None
    pinned: bool
    treats_values_apart = True
    can_drop_outputs = True

    def __init__(self, gain: Tensor | None = None, shift: Tensor | None = None, pinned: bool = False) -> None:
        super().__init__(gain=gain, shift=shift, pinned=pinned)

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1) if self.gain is None else x.flatten(1) * self.gain
        return x if self.shift is None else x + self.shift

    def ops(self) -> Ops:
        return Ops(mul=0 if self.gain is None else len(self.gain), add=0 if self.shift is None else len(self.shift))

    def for_outputs(self, needed: Tensor) -> Narrowed:
        gain = None if self.gain is None else self.gain[needed]
        shift = None if self.shift is None else self.shift[needed]
        return Narrowed(self.replace(gain=gain, shift=shift), inputs=needed, outputs=needed)


class Select(Stage):
    """Keeps some features."""

    columns: Tensor
    only_copies_values = True
    can_drop_outputs = True

    def __init__(self, columns: Tensor) -> None:
        super().__init__(columns=columns)

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1).index_select(1, self.columns)

    def ops(self) -> Ops:
        return Ops()

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [len(self.columns)]

    def output_sources(self, size: int) -> list[int]:
        return self.columns.tolist()

    def on_inputs_read(self) -> tuple[Stage, Tensor]:
        read, places = self.columns.unique(return_inverse=True)
        in_order = places.tolist() == list(range(len(places)))
        return Chain([]) if in_order else Select(places), read

    def for_outputs(self, needed: Tensor) -> Narrowed:
        stage, read = Select(self.columns[needed]).on_inputs_read()
        return Narrowed(stage, inputs=read, outputs=needed)


class Encode(Stage):
    """A table's row as numbers, in four parts.

    They are the `plain` columns; the `blank` columns, with `fill` for NaN; an indicator for each of the `codes` in
    the `coded` columns; and an indicator of NaN for each of the `flagged` columns.
    """

    plain: Tensor
    blank: Tensor
    fill: Tensor
    coded: Tensor
    codes: Tensor
    flagged: Tensor
    only_copies_values = True

    def __init__(
        self, plain: Tensor, blank: Tensor, fill: Tensor, coded: Tensor, codes: Tensor, flagged: Tensor | None = None
    ) -> None:
        flagged = blank.new_zeros(0) if flagged is None else flagged
        super().__init__(plain=plain, blank=blank, fill=fill, coded=coded, codes=codes, flagged=flagged)

    @property
    def column_groups(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the columns behind each of the output's four parts."""
        return self.plain, self.blank, self.coded, self.flagged

    def forward(self, x: Tensor) -> Tensor:
        plain, blank, coded, flagged = (x.index_select(1, columns) for columns in self.column_groups)
        filled = torch.where(_is_blank(blank), self.fill, blank)
        return torch.cat([plain, filled, (coded == self.codes).to(x.dtype), _is_blank(flagged).to(x.dtype)], dim=1)

    def ops(self) -> Ops:
        return Ops(cmp=len(self.blank) + len(self.coded) + len(self.flagged))

    @property
    def width(self) -> int:
        return sum(map(len, self.column_groups))

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.width]

    def output_sources(self, size: int) -> list[int]:
        return torch.cat(self.column_groups).tolist()


def _is_blank(x: Tensor) -> Tensor:
    return x.isnan() if x.is_floating_point() else x == BLANK


class MarkBlanks(Stage):
    """Takes the value `marker` for a blank, in these `columns` of a row of `size`.

    In an integer model, `levels` has the marker's level in each of those columns.
    """

    columns: Tensor
    marker: float
    size: int
    levels: Tensor | None
    treats_values_apart = True
    only_copies_values = True

    def __init__(self, columns: Tensor, marker: float, size: int, levels: Tensor | None = None) -> None:
        super().__init__(columns=columns, marker=marker, size=size, levels=levels)

    def forward(self, x: Tensor) -> Tensor:
        values = x.flatten(1).index_select(1, self.columns)
        if self.levels is None:
            marked = torch.where(values == self.marker, math.nan, values)
        else:
            marked = torch.where(values == self.levels, BLANK, values)
        return x.flatten(1).index_copy(1, self.columns, marked)

    def ops(self) -> Ops:
        return Ops(cmp=len(self.columns))

    def describe(self) -> str:
        return f"{self.marker:g} as a blank"


class Activation(Stage):
    """A `function` of each of `size` values.

    `amount` is exp's factor on its input, pow's exponent, and leaky_relu's slope below zero.
    """

    function: Function
    size: int
    amount: float

    def __init__(self, function: Function, size: int, amount: float = 1) -> None:
        super().__init__(function=function, size=size, amount=amount)

    def forward(self, x: Tensor) -> Tensor:
        if self.function == "pow":
            return x.pow(self.amount) if torch.jit.is_tracing() else power(x, int(self.amount))
        if self.function == "exp":
            return (x * (self.amount * LOG2_E)).clamp_min_(EXP_FLOOR * LOG2_E).exp2_()
        if self.function == "step":
            return (x > 0).to(x.dtype)
        if self.function == "leaky_relu":
            return F.leaky_relu(x, self.amount)
        if self.function == "relu6":
            return x.clamp(0, 6)
        return x.sqrt() if self.function == "sqrt" else getattr(F, self.function)(x)

    def ops(self) -> Ops:
        square = self.function == "pow" and self.amount == 2
        return (Ops(mul=1) if square else _ACTIVATION_OPS.get(self.function, Ops(fn=1))) * self.size

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return list(input_shape)

    def describe(self) -> str:
        return f"{self.function} {self.size}"


class Normalise(Stage):
    """Scales a row to length 1, after appending `extra` if that is not zero."""

    size: int
    extra: float

    def __init__(self, size: int, extra: float = 0) -> None:
        super().__init__(size=size, extra=extra)

    def forward(self, x: Tensor) -> Tensor:
        x = F.pad(x.flatten(1), (0, 1), value=self.extra) if self.extra else x.flatten(1)
        return x * ((x * x).sum(dim=1, keepdim=True) + TINY).rsqrt()

    def ops(self) -> Ops:
        [size] = self.output_shape([self.size])
        return dot(size) + Ops(mul=size, add=1, fn=1)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.size + 1 if self.extra else self.size]


class Powers(Stage):
    """x, x², … up to `degree`, side by side: the feature space of the additive polynomial kernel."""

    size: int
    degree: int

    def __init__(self, size: int, degree: int) -> None:
        super().__init__(size=size, degree=degree)

    def forward(self, x: Tensor) -> Tensor:
        powers = [x.flatten(1)]
        for _ in range(self.degree - 1):
            powers.append(powers[-1] * powers[0])
        return torch.cat(powers, dim=1)

    def ops(self) -> Ops:
        return Ops(mul=self.size * (self.degree - 1))

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.size * self.degree]


class SumSquares(Stage):
    """bias − the sum of squares of each run of `size` inputs: the end of a quadratic form."""

    bias: Tensor
    size: int

    def __init__(self, bias: Tensor, size: int) -> None:
        super().__init__(bias=bias, size=size)

    def forward(self, x: Tensor) -> Tensor:
        return self.bias - (x * x).unflatten(1, (-1, self.size)).sum(dim=2)

    def ops(self) -> Ops:
        return (dot(self.size) + Ops(add=1)) * len(self.bias)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [len(self.bias)]


class Maxima(Stage):
    """The largest of each run of `size` inputs: a class's score is that of its best subclass."""

    runs: int
    size: int

    def __init__(self, runs: int, size: int) -> None:
        super().__init__(runs=runs, size=size)

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (-1, self.size)).amax(dim=2)

    def ops(self) -> Ops:
        return Ops(cmp=self.runs * self.size)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.runs]


def power(x: Tensor, degree: int, out: Tensor | None = None) -> Tensor:
    """Raises `x` by repeated squaring, which is several times as fast as `pow` beyond the cube. `out` may be `x`."""
    if degree <= 3:
        return x if degree == 1 and (out is None or out is x) else torch.pow(x, degree, out=out)
    half = power(x, degree // 2)
    return torch.mul(half.square(), x, out=out) if degree % 2 else torch.mul(half, half, out=out)
