"""A trained network, whatever file it came from. Every tensor has a batch of one, and planes come before pixels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from ecc.convert.checking import Unconvertible
from ecc.stages.conv import Reduction
from ecc.stages.elementwise import Function

# What a border stands for, among the places of a tensor's values.
ZERO = -1
NOTHING = -2


@dataclass(frozen=True)
class Levels:
    """A tensor in bytes, of which each stands for (byte - zero) * scale. The scale is a float32."""

    scale: float
    zero: int

    def __post_init__(self) -> None:
        if not (0 < self.scale < math.inf and 0 <= self.zero <= 255):
            raise Unconvertible(f"is damaged: a tensor has the scale {self.scale:g} and the zero point {self.zero}")


@dataclass(frozen=True)
class Weights:
    """Filters or a matrix, output by output. With a scale for each output, the `values` are int8."""

    values: np.ndarray
    scales: np.ndarray | None
    bias: np.ndarray | None

    def __post_init__(self) -> None:
        if not all(part is None or np.isfinite(part).all() for part in (self.values, self.scales, self.bias)):
            raise Unconvertible("is damaged: some of its weights are not finite")

    @property
    def real(self) -> np.ndarray:
        return self.values if self.scales is None else (self.values.T * self.scales).T


@dataclass(frozen=True)
class View:
    """Moves values about, or puts a border around them, with no arithmetic."""

    rearranged: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def reshaping(cls, shape: Sequence[int]) -> "View":
        return cls(lambda places: places.reshape(1, *shape[1:]))

    @classmethod
    def transposing(cls, *order: int) -> "View":
        return cls(partial(np.transpose, axes=order))

    @classmethod
    def padding(cls, before: Sequence[int], after: Sequence[int], value: int = ZERO) -> "View":
        return cls(partial(np.pad, pad_width=list(zip(before, after)), constant_values=value))


@dataclass(frozen=True)
class Convolution:
    weights: Weights
    stride: Sequence[int]


@dataclass(frozen=True)
class Dense:
    weights: Weights


@dataclass(frozen=True)
class Pooling:
    """A mean or a maximum under a window, or with no `size` of each whole plane."""

    function: Reduction
    size: Sequence[int] | None = None
    stride: Sequence[int] | None = None
    ties_leave: int | None = None  # a mean of bytes that lies between two of them goes away from this one


@dataclass(frozen=True)
class Curve:
    function: Function
    amount: float = 1


@dataclass(frozen=True)
class Clamp:
    low: float
    high: float = math.inf


@dataclass(frozen=True)
class Scaling:
    """x * gain + shift, where both broadcast over the tensor."""

    gain: np.ndarray | float = 1.0
    shift: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Joining:
    """Adds its inputs, or puts them side by side along an `axis`."""

    axis: int | None = None


Step = View | Convolution | Dense | Pooling | Curve | Clamp | Scaling | Joining | Levels | Literal["softmax"]


@dataclass(frozen=True)
class Operator:
    """One of the file's operators, as the `steps` that it takes in turn. A step that is `Levels` rounds to them."""

    name: str
    inputs: tuple[str, ...]  # the tensors that depend on the network's input
    steps: list[Step]


@dataclass(frozen=True)
class Network:
    """The `operators` by the tensor that each gives, in an order in which they can run."""

    input: str
    shape: tuple[int, ...]  # of the input, without its batch
    output: str
    channels_last: bool  # is the custom of the file's format
    operators: dict[str, Operator] = field(default_factory=dict)

    @property
    def is_integer(self) -> bool:
        return any(isinstance(step, Levels) for operator in self.operators.values() for step in operator.steps)


def same_borders(sides: Sequence[int], size: Sequence[int], stride: Sequence[int]) -> tuple[list[int], list[int]]:
    """Returns the borders before and after each side that "same" padding adds. An odd one out goes after."""
    totals = [
        max((math.ceil(side / step) - 1) * step + taps - side, 0) for side, taps, step in zip(sides, size, stride)
    ]
    return [total // 2 for total in totals], [total - total // 2 for total in totals]


def unsupported(operator: str, how: str = "") -> Unconvertible:
    return Unconvertible(f"uses {operator}{f' {how}' if how else ''}, which ecc cannot convert")


def needed_operators(input: str, output: str, operator_of: Callable[[str], Operator]) -> dict[str, Operator]:
    """Reads the operators that the output depends on. They come in an order in which they can run."""
    read: dict[str, Operator] = {}
    ordered: dict[str, Operator] = {}
    waiting = [output]
    while waiting:
        tensor = waiting[-1]
        if tensor == input or tensor in ordered:
            waiting.pop()
        elif tensor not in read:
            read[tensor] = operator_of(tensor)
            waiting += read[tensor].inputs
        elif all(source == input or source in ordered for source in read[tensor].inputs):
            ordered[tensor] = read[tensor]
        else:
            raise Unconvertible("is damaged: its operators form a loop")
    return ordered


class Refused(Unconvertible):
    """An operator is used in a way that no stage expresses. The message says how, and follows the operator's name."""
