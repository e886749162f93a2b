"""Building a graph node by node, and the small operations that many stages share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from ecc.stages.base import narrowest

POWERS_OF_TWO = 2 ** np.arange(40)  # more than any value of an integer model has bits


class Graph:
    """The nodes and constants of a graph so far. Code that adds to it calls it `g`.

    `g.Add(a, b)` adds a node and returns its output's name. Any argument that is not a name becomes a constant.
    Stages pass float32, but int64 from a `Quantise` to its `Dequantise`. Meanwhile `integer` is true.
    """

    def __init__(self) -> None:
        self.integer = False
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        return partial(self.node, operator)

    def node(self, operator: str, *inputs: Any, outputs: int = 1, name: str | None = None, **attributes: Any) -> Any:
        sources = [self.constant(value) for value in inputs]
        names = [name or f"{operator}_{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(operator, sources, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def table(self, values: torch.Tensor) -> str:
        """Adds a large constant. The file holds integers in their narrowest type."""
        if values.is_floating_point():
            return self.constant(values)
        return self.long(values.to(narrowest(values)))

    def float(self, x: Any) -> str:
        return self.Cast(x, to=TensorProto.FLOAT)

    def double(self, x: Any) -> str:
        return self.Cast(x, to=TensorProto.DOUBLE)

    def long(self, x: Any) -> str:
        return self.Cast(x, to=TensorProto.INT64)

    def number(self, x: Any) -> str:
        """Casts to the type that the stages pass."""
        return self.long(x) if self.integer else self.float(x)

    def sum(self, x: str) -> str:
        """Sums along the last axis, and keeps it."""
        return self.ReduceSum(x, [-1])

    def squares(self, x: str) -> str:
        """Sums the squares along the last axis, and keeps it."""
        return self.sum(self.Mul(x, x)) if self.integer else self.ReduceSumSquare(x, axes=[-1])

    def margin(self, scores: str) -> str:
        """Returns the lead of the top score over the second."""
        top_two, _ = self.TopK(scores, [2], outputs=2)
        first, second = self.Split(top_two, axis=-1, outputs=2)
        return self.Sub(first, second)

    def one_hot(self, labels: str, classes: int) -> str:
        return self.number(self.Equal(self.Unsqueeze(labels, [-1]), np.arange(classes)))

    def votes(self, labels: str, classes: int) -> str:
        """Counts how often each class is among a row's `labels`."""
        return self.ReduceSum(self.one_hot(labels, classes), [1], keepdims=0)

    def windows(self, x: str, count: int, size: int, stride: int, dilation: int = 1) -> str:
        """Cuts the last axis into `count` × `size` values."""
        starts = self.Unsqueeze(self.Range(0, count * stride, stride), [1])
        return self.Gather(x, self.Add(starts, np.arange(size) * dilation), axis=-1)

    def whole_product(self, x: Any, matrix: Any) -> str:
        """Multiplies integer matrices in float64, where 32-bit sums are exact and runtimes are far quicker."""
        return self.long(self.MatMul(self.double(x), self.double(matrix)))

    def floor_divide(self, x: str, divisor: Any) -> str:
        """Rounds down, where ONNX's own division of integers rounds towards zero."""
        divisor = self.constant(divisor)
        return self.Div(self.Sub(x, self.Mod(x, divisor)), divisor)

    def two_to_the(self, bits: Any) -> Any:
        return self.Gather(POWERS_OF_TWO, bits) if isinstance(bits, str) else 2**bits

    def shift_right(self, x: str, bits: Any) -> str:
        """Shifts signed integers, which ONNX's BitShift does not take."""
        return self.floor_divide(x, self.two_to_the(bits))

    def bit_length(self, x: str) -> str:
        reached = self.GreaterOrEqual(self.Unsqueeze(x, [-1]), POWERS_OF_TWO)
        return self.ReduceSum(self.long(reached), [-1], keepdims=0)

    def whole_root(self, x: str) -> str:
        return self.long(self.Sqrt(self.double(x)))
