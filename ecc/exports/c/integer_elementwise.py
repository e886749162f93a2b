"""C for the integer stages that have no weights."""

from typing import Any

from torch import Tensor

from ecc.exports.c import elementwise
from ecc.exports.c.integer_products import integer_store, kind_after
from ecc.exports.c.text import block, literal, loop, loops, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages.elementwise import BLANK, MarkBlanks
from ecc.stages.integer import Dequantise, Expand, IntNormalise, Lookup, Quantise, Rescale
from ecc.stages.integer.pointwise import MOST_LEVEL, MOST_SHIFT
from ecc.stages.integer.rows import FRACTION


def quantised(stage: Quantise, c: Writer, value: str, run: int = 1, place: str = "i") -> list[str]:
    """Statements that put the integer for the float `value` into `out[i]`.

    Each `run` of features shares a scale and an offset, and `place` is the number of the run.
    """
    offset, scale = (c.each(name, getattr(stage, name)[::run], place) for name in ("offset", "scale"))
    kind, low, high = CType.holding(stage.low, stage.high), literal(stage.low), literal(stage.high)
    return [
        f"float level = ({value} - {offset}) / {scale};",
        *([] if stage.bits is None else _compressed(stage.bits, stage.high, c, place)),
        f"int32_t twice = {2 * BLANK if kind == CType.SHORT else 0};",
        f"if (level == level) twice = (int32_t)(2 * (level < {low} ? {low} : level > {high} ? {high} : level));",
        f"out[i] = ({kind})((twice + (twice < 0 ? -1 : 1)) / 2);",
    ]


def _compressed(bits: Tensor, high: int, c: Writer, place: str) -> list[str]:
    """Gives statements that move the float `level` onto growing steps."""
    return [
        f"float size = level < 0 ? -level : level, octave = (float)(1L << {c.each('bits', bits, place)}), added = 0;",
        block(f"while (size >= 2 * octave && added < {literal(high)})", "size /= 2;", "added += octave;"),
        "size += added;",
        "level = level < 0 ? -size : size;",
    ]


def quantise(stage: Quantise, c: Writer, row: Row) -> Routine:
    out, each = Row(row.size, CType.holding(stage.low, stage.high)), loop("i", row.size, *quantised(stage, c, "in[i]"))
    return c.routine("quantise", "Each feature as its nearest integer level.", row, out, each)


def dequantise(stage: Dequantise, c: Writer, row: Row) -> Routine:
    each = loop("k", row.size, f"out[k] = (float)in[k] * {literal(stage.unit)};")
    return c.routine("dequantise", "Integer scores as floats.", row, Row(row.size, CType.FLOAT), each)


def rescale(stage: Rescale, c: Writer, row: Row) -> Routine:
    pixels = stage.size // stage.planes
    counts, index = (
        ({"j": stage.planes, "pixel": pixels}, f"j * {pixels} + pixel") if pixels > 1 else ({"j": row.size}, "j")
    )
    each = loops(counts, integer_store(c, stage, index=index)(f"in[{index}]", "j"))
    return c.routine("rescale", "Moves each value onto other levels.", row, Row(row.size, kind_after(stage)), each)


def expand(stage: Expand, c: Writer, row: Row) -> Routine:
    each = loop(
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
    return c.routine("expand", "The input's growing steps as even ones.", row, Row(row.size, CType.SHORT), each)


def mark_blanks(stage: MarkBlanks, c: Writer, row: Row) -> Routine:
    """Serves float models too, where it makes NaN from its bits so as to need no library."""
    if stage.levels is None:
        out = row
        start = "const union { uint32_t bits; float value; } blank = { 0x7FC00000UL };"
        mark = f"if (in[at] == {literal(stage.marker)}) out[at] = blank.value;"
    else:
        out = Row(row.size, CType.SHORT)
        start = ""
        mark = f"if ((int32_t)in[at] == (int32_t){c.each('marker', stage.levels, 'i')}) out[at] = {BLANK + 1} - 1;"
    copy = loop("i", row.size, f"out[i] = ({out.kind})in[i];")
    each = loop("i", len(stage.columns), f"long at = {c.each('marked', stage.columns, 'i')};", mark)
    return c.routine("mark_blanks", f"Takes {stage.marker:g} for a blank.", row, out, start, copy, each)


def lookup(stage: Lookup, c: Writer, row: Row) -> Routine:
    table, shift = c.table(stage.function, stage.table), stage.shift
    each = loop(
        "i",
        "count",
        f"int place = values[i] >> {shift}, beyond = values[i] & {2**shift - 1};",
        f"int32_t below = ROM({table}[place]), above = ROM({table}[place + 1]);",
        f"values[i] = ({row.kind})(below + (((above - below) * beyond + {2 ** (shift - 1)}) >> {shift}));",
    )
    return c.in_place("lookup", f"{stage.function} of each value, between two entries of a table.", row, each)


def normalise(stage: IntNormalise, c: Writer, row: Row) -> Routine:
    c.helper(snippet("root.c"))
    scaled = f"(int16_t)(({{}} * factor) >> {30 - FRACTION})"
    return c.routine(
        "normalise",
        f"Scales the row to length {2**FRACTION}.",
        row,
        Row(row.size + bool(stage.extra), CType.SHORT),
        f"int32_t norm = {stage.extra**2}, factor;",
        loop("i", row.size, "norm += (int32_t)in[i] * in[i];"),
        "factor = (int32_t)((1UL << 30) / (square_root((uint32_t)norm) + 1));",
        loop("i", row.size, f"out[i] = {scaled.format('in[i]')};"),
        f"out[{row.size}] = {scaled.format(stage.extra)};" if stage.extra else "",
    )


def powers(stage: Any, c: Writer, row: Row) -> Routine:
    return elementwise.powers(stage, c, row, f"(int16_t)(((int32_t){{}} * in[i]) >> {FRACTION})")
