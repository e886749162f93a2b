"""C for the integer stages that have no weights."""

from torch import Tensor

from ecc.exports.c.elementwise import powers_by
from ecc.exports.c.registry import emit
from ecc.exports.c.rescaling import integer_store, kind_after
from ecc.exports.c.text import block, literal, loop, loops, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages.elementwise import BLANK
from ecc.stages.integer import Dequantise, Expand, FineRescale, IntNormalise, IntPowers, Lookup, Quantise, Rescale
from ecc.stages.integer.pointwise import MOST_LEVEL, MOST_SHIFT
from ecc.stages.integer.rows import FRACTION, RECIPROCAL_BITS


def level_type(stage: Quantise) -> CType:
    """Returns the type of the integers that the stage gives."""
    return CType.holding(stage.low, stage.high)


def quantised(stage: Quantise, c: Writer, value: str, run: int = 1, place: str = "i") -> list[str]:
    """Returns statements that put the integer for the float `value` into `out[i]`.

    Each `run` of features shares a scale and an offset, and `place` is the number of the run.
    """
    offset = c.each("offset", stage.offset[::run], place)
    scale = c.each("scale", stage.scale[::run], place)
    kind = level_type(stage)
    low = literal(stage.low)
    high = literal(stage.high)
    return [
        f"float level = ({value} - {offset}) / {scale};",
        *([] if stage.bits is None else _compressed(stage.bits, stage.high, c, place)),
        f"int32_t twice = {2 * BLANK if kind == CType.SHORT else 0};",
        f"if (level == level) twice = (int32_t)(2 * (level < {low} ? {low} : level > {high} ? {high} : level));",
        f"out[i] = ({kind})((twice + (twice < 0 ? -1 : 1)) / 2);",
    ]


def _compressed(bits: Tensor, high: int, c: Writer, place: str) -> list[str]:
    """Returns statements that move the float `level` onto growing steps."""
    return [
        f"float size = level < 0 ? -level : level, octave = (float)(1L << {c.each('bits', bits, place)}), added = 0;",
        block(f"while (size >= 2 * octave && added < {literal(high)})", "size /= 2;", "added += octave;"),
        "size += added;",
        "level = level < 0 ? -size : size;",
    ]


@emit.register
def quantise(stage: Quantise, c: Writer, row: Row) -> Routine:
    out = Row(row.size, level_type(stage))
    body = loop("i", row.size, *quantised(stage, c, "in[i]"))
    return c.routine("quantise", "Each feature as its nearest integer level.", row, out, body)


@emit.register
def dequantise(stage: Dequantise, c: Writer, row: Row) -> Routine:
    body = loop("k", row.size, f"out[k] = (float)in[k] * {literal(stage.unit)};")
    return c.routine("dequantise", "Integer scores as floats.", row, Row(row.size, CType.FLOAT), body)


@emit.register
def rescale(stage: Rescale | FineRescale, c: Writer, row: Row) -> Routine:
    pixels = stage.size // stage.planes
    if pixels > 1:
        counts = {"j": stage.planes, "pixel": pixels}
        index = f"j * {pixels} + pixel"
    else:
        counts = {"j": row.size}
        index = "j"
    store = integer_store(c, stage, index=index)
    body = loops(counts, store(f"in[{index}]", "j"))
    return c.routine("rescale", "Moves each value onto other levels.", row, Row(row.size, kind_after(stage)), body)


@emit.register
def expand(stage: Expand, c: Writer, row: Row) -> Routine:
    body = loop(
        "i",
        row.size,
        f"int32_t level = in[i], size = level < 0 ? -level : level, bits = {c.each('bits', stage.bits, 'i')};",
        "int32_t doublings = (size >> bits) - 1, by;",
        "if (doublings < 0) doublings = 0;",
        "size -= doublings << bits;",
        f"by = doublings - {c.each('shift', stage.shift, 'i')};",
        f"by = by < -{MOST_SHIFT} ? -{MOST_SHIFT} : by > {MOST_SHIFT} ? {MOST_SHIFT} : by;",
        "size = by < 0 ? ((size >> (-by - 1)) + 1) >> 1 : size << by;",
        f"size = (level < 0 ? -size : size) + {c.each('offset', stage.offset, 'i')};",
        f"size = size < -{MOST_LEVEL} ? -{MOST_LEVEL} : size > {MOST_LEVEL} ? {MOST_LEVEL} : size;",
        f"out[i] = (int16_t)(level == {BLANK} ? level : size);",
    )
    return c.routine("expand", "The input's growing steps as even ones.", row, Row(row.size, CType.SHORT), body)


@emit.register
def lookup(stage: Lookup, c: Writer, row: Row) -> Routine:
    table = c.table(stage.function, stage.table)
    shift = stage.shift
    if not shift:
        body = loop("i", "count", f"values[i] = ({row.kind})ROM({table}[values[i]]);")
        return c.in_place("lookup", f"{stage.function} of each value, from a table.", row, body)
    body = loop(
        "i",
        "count",
        f"int place = values[i] >> {shift}, beyond = values[i] & {2**shift - 1};",
        f"int32_t below = ROM({table}[place]), above = ROM({table}[place + 1]);",
        f"values[i] = ({row.kind})(below + (((above - below) * beyond + {2 ** (shift - 1)}) >> {shift}));",
    )
    return c.in_place("lookup", f"{stage.function} of each value, between two entries of a table.", row, body)


@emit.register
def normalise(stage: IntNormalise, c: Writer, row: Row) -> Routine:
    def scaled(value: str | int) -> str:
        return f"(int16_t)(({value} * factor) >> {RECIPROCAL_BITS - FRACTION})"

    c.helper(snippet("root.c"))
    return c.routine(
        "normalise",
        f"Scales the row to length {2**FRACTION}.",
        row,
        Row(row.size + 1 if stage.extra else row.size, CType.SHORT),
        f"int32_t norm = {stage.extra**2}, factor;",
        loop("i", row.size, "norm += (int32_t)in[i] * in[i];"),
        f"factor = (int32_t)((1UL << {RECIPROCAL_BITS}) / (square_root((uint32_t)norm) + 1));",
        loop("i", row.size, f"out[i] = {scaled('in[i]')};"),
        f"out[{row.size}] = {scaled(stage.extra)};" if stage.extra else "",
    )


@emit.register
def powers(stage: IntPowers, c: Writer, row: Row) -> Routine:
    return powers_by(lambda lower: f"(int16_t)(((int32_t){lower} * in[i]) >> {FRACTION})", stage.degree, c, row)
