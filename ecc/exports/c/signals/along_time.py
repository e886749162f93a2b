"""C for convolutions, padding and pooling along time."""

from ecc.exports.c import blocks
from ecc.exports.c.integer_products import integer_sums
from ecc.exports.c.products import Inputs, float_finish, float_sums
from ecc.exports.c.registry import emit
from ecc.exports.c.rescaling import integer_store, kind_after
from ecc.exports.c.text import block, literal, loop, loops, times
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Conv1d, Pad1d, Pool1d
from ecc.stages.integer import IntProducts


@emit.register
def convolution(stage: Conv1d, c: Writer, row: Row) -> Routine:
    _, length = stage.out_shape
    finished = float_finish(c, stage)

    def store(total: str, j: str) -> str:
        return f"out[({j}) * {length} + pixel] = {finished(total, j)};"

    sums = float_sums(c, stage.weight.flatten(1), _patch(stage, row), store)
    return _routine(stage, c, row, row.kind, _sliding(stage, row, sums))


def integer_convolution(stage: IntProducts, c: Writer, row: Row) -> Routine:
    conv = stage.layer
    assert isinstance(conv, Conv1d)
    if conv.groups == 1 and blocks.are_used(c, stage, row.kind):
        return _routine(conv, c, row, kind_after(stage.rescale), *_in_blocks(conv, stage, c, row))
    _, length = conv.out_shape
    store = integer_store(c, stage.rescale, index=f"{{j}} * {length} + pixel")
    sums = integer_sums(c, conv.weight.flatten(1), stage.bits, _patch(conv, row), store)
    return _routine(conv, c, row, kind_after(stage.rescale), _sliding(conv, row, sums))


def _in_blocks(conv: Conv1d, stage: IntProducts, c: Writer, row: Row) -> list[str]:
    """Returns loops that take the steps of time two at once, and then any that is left."""
    filters = blocks.Filters.of(c, conv.weight.flatten(1), stage)
    _, length = conv.out_shape
    parameters = f"const uint8_t *RESTRICT in, {kind_after(stage.rescale)} *RESTRICT out"
    statements = []
    for steps in blocks.in_pairs(length, filters.inputs):
        patches = range(steps.step)
        name = c.function(
            "steps",
            f"{filters.count} filters on {'two steps' if len(patches) > 1 else 'one step'} of time.",
            f"APART void {{}}({parameters})",
            f"uint8_t patch[{len(patches) * filters.inputs}], *place = patch;",
            *(block("", *_gathering(conv, row, f"in + {ahead * conv.stride}")) for ahead in patches),
            *filters.on_patches("patch", patches, length, filters.inputs if len(patches) > 1 else 0),
        )
        call = f"{name}(in + {times('pixel', conv.stride)}, out + pixel);"
        statements.append(loop("pixel", steps.stop, call, start=steps.start, step=steps.step))
    return statements


def _patch(conv: Conv1d, row: Row) -> Inputs:
    pointer = f"(patch + g * {conv.weight[0].numel()})" if conv.groups > 1 else "patch"
    return Inputs(row.kind, pointer, groups=conv.groups)


def _sliding(conv: Conv1d, row: Row, sums: list[str]) -> str:
    """Returns a loop that at each step of time copies what is under the filters into `patch`, and does the `sums`."""
    return loop(
        "pixel",
        conv.out_shape[1],
        f"{row.kind} patch[{conv.shape[0] * conv.taps}], *place = patch;",
        *_gathering(conv, row, f"in + {times('pixel', conv.stride)}"),
        *([loop("g", conv.groups, *sums)] if conv.groups > 1 else sums),
    )


def _gathering(conv: Conv1d, row: Row, start: str) -> list[str]:
    """Returns statements that copy each channel's taps, from `start` on, to `place`, and move that on."""
    inputs, readings = conv.shape
    taps = (f"place[{tap}] = from[{tap * conv.dilation}];" for tap in range(conv.taps))
    return [
        f"const {row.kind} *from = {start};",
        loop("i", inputs, f"if (i) from += {readings};", *taps, f"place += {conv.taps};"),
    ]


def _routine(conv: Conv1d, c: Writer, row: Row, out_type: CType, *body: str) -> Routine:
    inputs, readings = conv.shape
    outputs, length = conv.out_shape
    about = f"{inputs}x{readings} to {outputs}x{length}, along time."
    return c.routine("convolution", about, row, Row(outputs * length, out_type), *body)


@emit.register
def padding(stage: Pad1d, c: Writer, row: Row) -> Routine:
    channels, readings = stage.shape
    _, length = stage.out_shape
    inside = f"t >= {stage.before} && t < {stage.before + readings}"
    value = f"{inside} ? in[j * {readings} + t - {stage.before}] : {c.each('border', stage.values, 'j')}"
    body = loops({"j": channels, "t": length}, f"out[j * {length} + t] = ({row.kind})({value});")
    return c.routine("pad", "Lengthens each channel.", row, Row(channels * length, row.kind), body)


@emit.register
def pooling(stage: Pool1d, c: Writer, row: Row) -> Routine:
    channels, length = stage.out_shape
    kind = row.kind if stage.function == "max" else row.kind.wide
    step = "if (run[i] > value) value = run[i];" if stage.function == "max" else "value += run[i];"
    result = f"value * {literal(1 / stage.size)}" if stage.function == "mean" else "value"
    body = loops(
        {"j": channels, "t": length},
        f"const {row.kind} *run = in + j * {stage.shape[1]} + t * {stage.stride};",
        f"{kind} value = run[0];",
        loop("i", stage.size, step, start=1),
        f"out[j * {length} + t] = {result};",
    )
    about = f"The {stage.function} of each {stage.size} steps of time."
    return c.routine("pool", about, row, Row(channels * length, kind), body)
