"""C for convolutions, padding and pooling along time."""

import math

from ecc.exports.c.integer_products import integer_store, integer_sums, kind_after
from ecc.exports.c.products import Inputs, float_finish, float_sums
from ecc.exports.c.text import literal, loop, loops, times
from ecc.exports.c.writer import Routine, Row, Writer
from ecc.stages import Conv1d, Pad1d, Pool1d
from ecc.stages.integer import IntProducts


def convolution(stage: Conv1d | IntProducts, c: Writer, row: Row) -> Routine:
    """At each step of time, the values under the filters are copied side by side, and the filters are then a matrix."""
    conv = stage.layer if isinstance(stage, IntProducts) else stage
    assert isinstance(conv, Conv1d)
    (inputs, readings), (outputs, length), matrix = conv.shape, conv.out_shape, conv.weight.flatten(1)
    x = Inputs(row.kind, f"(patch + g * {matrix.shape[1]})" if conv.groups > 1 else "patch", groups=conv.groups)
    if isinstance(stage, IntProducts):
        store = integer_store(c, stage.rescale, index=f"{{j}} * {length} + pixel")
        kind, sums = kind_after(stage.rescale), integer_sums(c, matrix, stage.bits, x, store)
    else:
        finished, kind = float_finish(c, conv), row.kind
        sums = float_sums(c, matrix, x, lambda total, j: f"out[({j}) * {length} + pixel] = {finished(total, j)};")
    taps = (f"place[{k}] = from[{k * conv.dilation}];" for k in range(conv.taps))
    gather = (
        f"{row.kind} patch[{inputs * conv.taps}], *place = patch;",
        f"const {row.kind} *from = in + {times('pixel', conv.stride)};",
        loop("i", inputs, f"if (i) from += {readings};", *taps, f"place += {conv.taps};"),
    )
    each = loop("pixel", length, *gather, *([loop("g", conv.groups, *sums)] if conv.groups > 1 else sums))
    about = f"{inputs}x{readings} to {outputs}x{length}, along time."
    return c.routine("convolution", about, row, Row(outputs * length, kind), each)


def padding(stage: Pad1d, c: Writer, row: Row) -> Routine:
    (channels, readings), length = stage.shape, stage.out_shape[1]
    inside = f"t >= {stage.before} && t < {stage.before + readings}"
    value = f"{inside} ? in[j * {readings} + t - {stage.before}] : {c.each('border', stage.values, 'j')}"
    each = loops({"j": channels, "t": length}, f"out[j * {length} + t] = ({row.kind})({value});")
    return c.routine("pad", "Lengthens each channel.", row, Row(channels * length, row.kind), each)


def pooling(stage: Pool1d, c: Writer, row: Row) -> Routine:
    (channels, length), kind = stage.out_shape, row.kind if stage.function == "max" else row.kind.wide
    step = "if (run[i] > value) value = run[i];" if stage.function == "max" else "value += run[i];"
    each = loops(
        {"j": channels, "t": length},
        f"const {row.kind} *run = in + j * {stage.shape[1]} + t * {stage.stride};",
        f"{kind} value = run[0];",
        loop("i", stage.size, step, start=1),
        f"out[j * {length} + t] = value{f' * {literal(1 / stage.size)}' * (stage.function == 'mean')};",
    )
    about = f"The {stage.function} of each {stage.size} steps of time."
    return c.routine("pool", about, row, Row(math.prod(stage.out_shape), kind), each)
