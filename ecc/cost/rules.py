"""What each torch operator costs, from its shapes alone. Knows nothing of the stages' own formulas."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ecc.cost.ops import Ops, dot, selection


class Shape(tuple[int, ...]):
    """Stands for a tensor among an operator's arguments."""

    @property
    def size(self) -> int:
        return math.prod(self)


Rule = Callable[[Sequence[Any], Shape], Ops]


def _each_output(ops: Ops) -> Rule:
    return lambda args, out: ops * out.size


def _each_input(ops: Ops) -> Rule:
    return lambda args, out: ops * args[0].size


def _bias(bias: Any, out: Shape) -> Ops:
    return Ops(add=out.size if isinstance(bias, Shape) else 0)


def _product(args: Sequence[Any], out: Shape) -> Ops:
    return dot(args[0][-1]) * out.size


def _convolution(args: Sequence[Any], out: Shape) -> Ops:
    if args[6]:
        raise KeyError("transposed convolution")
    return dot(math.prod(args[1][1:])) * out.size + _bias(args[2], out)


def _window(args: Sequence[Any]) -> int:
    return args[1][0] * args[1][-1]


def _power(args: Sequence[Any], out: Shape) -> Ops:
    return (Ops(mul=1) if args[1] == 2 else Ops(fn=1)) * out.size


# Operators that only move, name or allocate values.
FREE = frozenset(
    """view reshape _unsafe_view flatten unflatten squeeze unsqueeze permute transpose t slice select expand
    contiguous clone detach alias cat stack index index_select gather pad constant_pad_nd size Int ScalarImplicit
    to _to_copy zeros new_zeros ones_like zeros_like empty where split unbind lift_fresh _local_scalar_dense
    dropout""".split()
)

RULES: dict[str, Rule] = {
    **dict.fromkeys(["mul", "div", "square", "reciprocal"], _each_output(Ops(mul=1))),
    **dict.fromkeys(["add", "sub", "rsub", "neg"], _each_output(Ops(add=1))),
    **dict.fromkeys(
        ["relu", "threshold", "clamp_min", "clamp_max", "eq", "ne", "gt", "ge", "lt", "le", "isnan", "abs"],
        _each_output(Ops(cmp=1)),
    ),
    **dict.fromkeys(["maximum", "minimum"], _each_output(Ops(cmp=1))),
    **dict.fromkeys("exp exp2 log sqrt rsqrt tanh sigmoid gelu sin cos".split(), _each_output(Ops(fn=1))),
    **dict.fromkeys(["argmax", "argmin", "amax", "amin", "max", "min"], _each_input(Ops(cmp=1))),
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "matmul"], _product),
    **dict.fromkeys(["convolution", "_convolution"], _convolution),
    **dict.fromkeys(["_softmax", "_log_softmax"], _each_output(Ops(mul=1, add=2, cmp=1, fn=1))),
    **dict.fromkeys(["max_pool2d", "max_pool2d_with_indices"], lambda args, out: Ops(cmp=_window(args) - 1) * out.size),
    **dict.fromkeys(["native_batch_norm", "_native_batch_norm_legit_no_training"], _each_output(Ops(mul=1, add=1))),
    "hardtanh": _each_output(Ops(cmp=2)),
    "leaky_relu": _each_output(Ops(mul=1, cmp=1)),
    "silu": _each_output(Ops(mul=1, fn=1)),
    "elu": _each_output(Ops(add=1, cmp=1, fn=1)),
    "pow": _power,
    "sum": _each_input(Ops(add=1)),
    "mean": lambda args, out: Ops(add=args[0].size, mul=out.size),
    "linear": lambda args, out: _product(args, out) + _bias(args[2], out),
    "addmm": lambda args, out: _product(args[1:], out) + _bias(args[0], out),
    "avg_pool2d": lambda args, out: Ops(mul=1, add=_window(args) - 1) * out.size,
    "index_add": lambda args, out: Ops(add=args[3].size),
    "scatter_add": lambda args, out: Ops(add=args[2].size),
    "topk": lambda args, out: selection(args[0].size, args[1]),
}
