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


Args = Sequence[Any]
Rule = Callable[[Args, Shape], Ops]  # of an operator's positional arguments and its first output

ADD = Ops(add=1)
MUL = Ops(mul=1)
CMP = Ops(cmp=1)
FN = Ops(fn=1)


def _each_output(ops: Ops) -> Rule:
    return lambda args, out: ops * out.size


def _each_input(ops: Ops) -> Rule:
    return lambda args, out: ops * args[0].size


def _optional(tensor: Any, ops: Ops) -> Ops:
    """Returns `ops` if an optional argument, such as a bias, was given."""
    return ops if isinstance(tensor, Shape) else Ops()


def _product(args: Args, out: Shape) -> Ops:
    return dot(args[0][-1]) * out.size


def _convolution(args: Args, out: Shape) -> Ops:
    """Counts a filter's worth of products for each output or, in a transposed convolution, for each input."""
    x, weight, bias = args[:3]
    transposed = args[6]
    return dot(math.prod(weight[1:])) * (x if transposed else out).size + _optional(bias, ADD * out.size)


def _bilinear(args: Args, out: Shape) -> Ops:
    """Counts x·(W y) for each output, which has a matrix W of its own."""
    _, rows, columns = args[1]
    return (dot(columns) * rows + dot(rows)) * out.size


def _raised(exponent: Any) -> Ops:
    return MUL if exponent == 2 else FN


def _elu(args: Args, out: Shape) -> Ops:
    """Counts an ELU, in which a factor other than 1, such as SELU's, costs a multiplication."""
    scaled = any(factor != 1 for factor in args[1:])
    return Ops(mul=1 if scaled else 0, add=1, cmp=1, fn=1) * out.size


def _length(order: float, values: int, lengths: int) -> Ops:
    """Counts the work of `lengths` vector norms, over `values` values in all."""
    if order in (1, math.inf, -math.inf):
        return (CMP + (ADD if order == 1 else CMP)) * values
    return (dot(1) if order == 2 else CMP + FN + ADD) * values + FN * lengths


def _vector_norm(args: Args, out: Shape) -> Ops:
    return _length(args[1] if args[1:] else 2, args[0].size, out.size)


def _distances(args: Args, out: Shape) -> Ops:
    differences = args[0][-1] * out.size
    return ADD * differences + _length(args[2], differences, out.size)


def _variance(values: int, groups: int) -> Ops:
    """Counts summing, centring, squaring and summing each value, and dividing each group's two sums."""
    return Ops(mul=1, add=3) * values + MUL * (2 * groups)


def _normalisation(out: Shape, groups: int, weight: Any, bias: Any) -> Ops:
    """Counts centring each value by the sample's own statistics, and multiplying it by 1 / sqrt(variance + eps)."""
    per_value = MUL + _optional(weight, MUL) + _optional(bias, ADD)
    return _variance(out.size, groups) + (ADD + FN) * groups + per_value * out.size


def _batch_norm(args: Args, out: Shape) -> Ops:
    """Counts one gain and one shift if statistics are stored. Instance normalisation comes here with none."""
    stored = isinstance(args[3], Shape) and args[5] is not True
    return dot(1) * out.size if stored else _normalisation(out, out[1], args[1], args[2])


def _fixed_windows(args: Args, out: Shape, dimensions: int) -> int:
    """Counts the values that all windows hold together. A kernel size of one number stands for every side."""
    sides = list(args[1])
    return math.prod(sides * (dimensions // len(sides))) * out.size


def _adaptive_windows(args: Args, out: Shape, dimensions: int) -> int:
    """Counts the values in all windows. For n inputs and m outputs, window i is floor(i n / m) to ceil((i+1) n / m)."""
    sides = zip(args[0][-dimensions:], out[-dimensions:])
    held = [sum(-(-(i + 1) * n // m) - i * n // m for i in range(m)) for n, m in sides]
    return math.prod([*out[:-dimensions], *held])


def _pooling(step: Ops, finish: Ops, windows: Callable[[Args, Shape, int], int], dimensions: int) -> Rule:
    """Returns the rule for windows that take a `step` for each value after the first, and then one `finish`."""
    return lambda args, out: step * (windows(args, out, dimensions) - out.size) + finish * out.size


def _embedding_bag(args: Args, out: Shape) -> Ops:
    mode = args[4] if len(args) > 4 else None
    weights = args[6] if len(args) > 6 else None
    values = args[1].size * out[-1]
    reduction = CMP * values if mode == 2 else ADD * values + MUL * (out.size if mode == 1 else 0)  # sum, mean, max
    return reduction + _optional(weights, MUL * values)


def _by_name(table: dict[str, Rule]) -> dict[str, Rule]:
    return {name: rule for names, rule in table.items() for name in names.split()}


# Operators that only move, name, look up or allocate values.
FREE = frozenset(
    """view reshape _unsafe_view _reshape_alias flatten unflatten squeeze unsqueeze permute transpose t slice select
    narrow expand as_strided diagonal unfold contiguous clone copy detach alias cat stack repeat flip roll tril triu
    split split_with_sizes unsafe_split unsafe_split_with_sizes unbind _pack_padded_sequence
    index index_select gather embedding where masked_fill im2col pixel_shuffle pixel_unshuffle channel_shuffle
    pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d max_unpool2d max_unpool3d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
    empty empty_like new_empty zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full
    fill zero arange eye scalar_tensor
    size Int ScalarImplicit to _to_copy lift_fresh _local_scalar_dense dropout""".split()
)

_ELEMENTWISE = {
    "mul div square reciprocal": MUL,
    "add sub rsub neg __rshift__ __lshift__ bitwise_right_shift bitwise_left_shift": ADD,
    "eq ne gt ge lt le isnan abs maximum minimum clamp_min clamp_max relu threshold": CMP,
    "logical_and logical_or logical_not bitwise_and bitwise_or bitwise_not __and__": CMP,
    "hardtanh hardshrink sign": CMP * 2,
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt tanh sigmoid gelu sin cos": FN,
    "leaky_relu _prelu_kernel rrelu_with_noise": MUL + CMP,
    "softshrink": ADD + CMP * 2,
    "hardsigmoid": Ops(mul=1, add=1, cmp=2),
    "hardswish": Ops(mul=2, add=1, cmp=2),
    "silu glu": MUL + FN,
    "softplus log_sigmoid_forward": ADD + FN * 2,  # log(1 + exp(x))
    "mish": Ops(mul=1, add=1, fn=3),  # x tanh(softplus(x))
    "_softmax _safe_softmax _log_softmax": Ops(mul=1, add=2, cmp=1, fn=1),
    "addcmul": MUL + ADD,
    # An interpolated value is a weighted sum of its neighbours.
    "upsample_linear1d": dot(2),
    "upsample_bilinear2d": dot(4),
    "upsample_trilinear3d": dot(8),
    "upsample_bicubic2d": dot(16),
}

# torch runs a pooling over one dimension as one over two.
_POOLINGS = {
    names.format(dimensions): _pooling(step, finish, windows, dimensions)
    for dimensions in (2, 3)
    for names, step, finish, windows in [
        ("max_pool{0}d max_pool{0}d_with_indices", CMP, Ops(), _fixed_windows),
        ("avg_pool{0}d", ADD, MUL, _fixed_windows),
        ("adaptive_max_pool{0}d", CMP, Ops(), _adaptive_windows),
        ("_adaptive_avg_pool{0}d", ADD, MUL, _adaptive_windows),
    ]
}

RULES: dict[str, Rule] = _by_name(
    {
        **{names: _each_output(ops) for names, ops in _ELEMENTWISE.items()},
        **_POOLINGS,
        "pow": lambda args, out: _raised(args[1]) * out.size,
        "elu celu": _elu,
        "clamp": lambda args, out: CMP * (sum(bound is not None for bound in args[1:]) * out.size),
        "argmax argmin amax amin max min any all equal": _each_input(CMP),
        "sum cumsum col2im": _each_input(ADD),
        "prod": _each_input(MUL),
        "mean": lambda args, out: ADD * args[0].size + MUL * out.size,
        "var var_mean": lambda args, out: _variance(args[0].size, out.size),
        "std std_mean": lambda args, out: _variance(args[0].size, out.size) + FN * out.size,
        "norm linalg_vector_norm": _vector_norm,
        "_cdist_forward": _distances,
        "topk": lambda args, out: selection(args[0].size, args[1]),
        "mm bmm mv dot vdot matmul": _product,
        "linear": lambda args, out: _product(args, out) + _optional(args[2], ADD * out.size),
        "addmm addmv baddbmm": lambda args, out: _product(args[1:], out) + ADD * out.size,
        "convolution _convolution": _convolution,
        "_trilinear": _bilinear,
        "native_batch_norm _native_batch_norm_legit_no_training": _batch_norm,
        "native_layer_norm": lambda args, out: _normalisation(out, out.size // math.prod(args[1]), *args[2:4]),
        "native_group_norm": lambda args, out: _normalisation(out, out[0] * args[6], *args[1:3]),
        "_weight_norm_interface": lambda args, out: (
            _length(2, out.size, args[1].size) + MUL * (args[1].size + out.size)
        ),
        "_embedding_bag _embedding_bag_forward_only": _embedding_bag,
        "index_add": lambda args, out: ADD * args[3].size,
        "scatter_add": lambda args, out: ADD * args[2].size,
    }
)
