"""C for the stages whose work grows only with the number of features. Those that only move values take any type."""

from collections.abc import Callable

from ecc import stages
from ecc.exports.c.registry import emit
from ecc.exports.c.text import literal, loop
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages.elementwise import BLANK, EXP_FLOOR, TINY, MarkBlanks

# Lambert's continued fraction gives tanh(x/2) as p/q, and the doubling formula gives tanh(x) to float32's precision.
# Unlike calls of tanhf, this turns into vector instructions. Beyond 9 in either direction, tanh is ±1 in float32.
_TANH = [
    "values[i] = values[i] < 9.0f ? values[i] : 9.0f;",
    "values[i] = values[i] > -9.0f ? values[i] : -9.0f;",
    """float u = 0.5f * values[i], s = u * u;
float p = u * (135135.0f + s * (17325.0f + s * (378.0f + s)));
float q = 135135.0f + s * (62370.0f + s * (3150.0f + s * 28.0f));
values[i] = 2.0f * p * q / (q * q + p * p);""",
]
_RAMP = "float ramp = values[i] > 3 ? 1 : values[i] > -3 ? values[i] * (1.0f / 6) + 0.5f : 0;"


@emit.register
def scale(stage: stages.Scale, c: Writer, row: Row) -> Routine:
    gain = "" if stage.gain is None else f" * {c.each('gain', stage.gain, 'i')}"
    shift = "" if stage.shift is None else f" + {c.each('shift', stage.shift, 'i')}"
    body = loop("i", row.size, f"out[i] = in[i]{gain}{shift};")
    return c.routine("scale", "Scales and shifts each feature.", row, row, body)


@emit.register
def select(stage: stages.Select, c: Writer, row: Row) -> Routine:
    out = Row(len(stage.columns), row.kind)
    body = loop("i", out.size, f"out[i] = in[{c.each('column', stage.columns, 'i')}];")
    return c.routine("select", "Keeps some features.", row, out, body)


@emit.register
def encode(stage: stages.Encode, c: Writer, row: Row) -> Routine:
    is_blank = "value != value" if row.kind == CType.FLOAT else f"value == {BLANK}"
    # These are functions, so that a part with no columns adds no table.
    results = {
        "plain": lambda: "value",
        "blank": lambda: f"{is_blank} ? {c.each('fill', stage.fill, 'i')} : value",
        "coded": lambda: f"value == {c.each('code', stage.codes, 'i')} ? 1 : 0",
        "flagged": lambda: f"{is_blank} ? 1 : 0",
    }
    body = []
    written = 0
    for part, result in results.items():
        columns = getattr(stage, part)
        if len(columns):
            read = f"{row.kind} value = in[{c.each(part, columns, 'i')}];"
            body.append(loop("i", len(columns), read, f"out[{written} + i] = {result()};"))
            written += len(columns)
    out = Row(written, row.kind)
    return c.routine("encode", "Fills blanks, and gives each category an indicator.", row, out, *body)


@emit.register
def mark_blanks(stage: MarkBlanks, c: Writer, row: Row) -> Routine:
    """Serves floats and integers. A float model makes NaN from its bits, so as to need no library."""
    if stage.levels is None:
        out = row
        declaration = "const union { uint32_t bits; float value; } blank = { 0x7FC00000UL };"
        mark = f"if (in[at] == {literal(stage.marker)}) out[at] = blank.value;"
    else:
        out = Row(row.size, CType.SHORT)
        declaration = ""
        mark = f"if ((int32_t)in[at] == (int32_t){c.each('marker', stage.levels, 'i')}) out[at] = {BLANK + 1} - 1;"
    copy = loop("i", row.size, f"out[i] = ({out.kind})in[i];")
    marks = loop("i", len(stage.columns), f"long at = {c.each('marked', stage.columns, 'i')};", mark)
    return c.routine("mark_blanks", f"Takes {stage.marker:g} for a blank.", row, out, declaration, copy, marks)


@emit.register
def activation(stage: stages.Activation, c: Writer, row: Row) -> Routine:
    floor = literal(EXP_FLOOR)
    passes = {
        "relu": ["values[i] = values[i] > 0 ? values[i] : 0;"],
        "relu6": ["values[i] = values[i] > 6 ? 6 : values[i] > 0 ? values[i] : 0;"],
        "leaky_relu": [f"values[i] = values[i] > 0 ? values[i] : values[i] * {literal(stage.amount)};"],
        "sigmoid": [f"values[i] = 1 / (1 + expf(values[i] > {floor} ? -values[i] : {literal(-EXP_FLOOR)}));"],
        "hardsigmoid": [f"{_RAMP}\nvalues[i] = ramp;"],
        "hardswish": [f"{_RAMP}\nvalues[i] *= ramp;"],
        "step": ["values[i] = values[i] > 0 ? 1.0f : 0.0f;"],
        "sqrt": ["values[i] = sqrtf(values[i]);"],
        "tanh": _TANH,
        "exp": [f"float x = values[i] * {literal(stage.amount)};\nvalues[i] = expf(x > {floor} ? x : {floor});"],
        "pow": [_power_by_squaring(int(stage.amount))],
    }[stage.function]
    body = [loop("i", "count", statements) for statements in passes]
    return c.in_place(stage.function, f"{stage.function} of each value.", row, *body)


def _power_by_squaring(exponent: int) -> str:
    lower_bits = f"{exponent:b}"[1:]
    steps = ["x *= x * values[i];" if bit == "1" else "x *= x;" for bit in lower_bits]
    return "\n".join(["float x = values[i];", *steps, "values[i] = x;"])


def squared_norm(inputs: int, start: float = 0) -> str:
    """Returns statements that leave `start` plus the inputs' squares in `norm`."""
    return f"float norm = {literal(start)};\n" + loop("i", inputs, "norm += in[i] * in[i];")


@emit.register
def normalise(stage: stages.Normalise, c: Writer, row: Row) -> Routine:
    return c.routine(
        "normalise",
        "Scales the row to length 1.",
        row,
        Row(row.size + 1 if stage.extra else row.size, row.kind),
        squared_norm(row.size, stage.extra**2 + TINY),
        "norm = 1.0f / sqrtf(norm);",
        loop("i", row.size, "out[i] = in[i] * norm;"),
        f"out[{row.size}] = {literal(stage.extra)} * norm;" if stage.extra else "",
    )


@emit.register
def powers(stage: stages.Powers, c: Writer, row: Row) -> Routine:
    return powers_by(lambda lower: f"{lower} * in[i]", stage.degree, c, row)


def powers_by(next_power: Callable[[str], str], degree: int, c: Writer, row: Row) -> Routine:
    """Adds the routine for each feature's powers. `next_power` makes one power's expression from the one below."""
    lower = f"out[(p - 1) * {row.size} + i]"
    first = loop("i", row.size, "out[i] = in[i];")
    higher = loop("p", degree, loop("i", row.size, f"out[p * {row.size} + i] = {next_power(lower)};"), start=1)
    return c.routine("powers", "Each feature's powers.", row, Row(row.size * degree, row.kind), first, higher)


@emit.register
def sum_squares(stage: stages.SumSquares, c: Writer, row: Row) -> Routine:
    out = Row(len(stage.bias), row.kind.wide)
    value = f"in[k * {stage.size} + i]"
    squares = loop("i", stage.size, f"sum += ({out.kind}){value} * {value};")
    body = loop("k", out.size, f"{out.kind} sum = 0;", squares, f"out[k] = {c.each('bias', stage.bias, 'k')} - sum;")
    return c.routine("quadratic", "Each class's bias, less its sum of squares.", row, out, body)


@emit.register
def maxima(stage: stages.Maxima, c: Writer, row: Row) -> Routine:
    value = f"in[k * {stage.size} + i]"
    others = loop("i", stage.size, f"if ({value} > out[k]) out[k] = {value};", start=1)
    body = loop("k", stage.runs, f"out[k] = in[k * {stage.size}];", others)
    return c.routine("maxima", "Each class's best subclass.", row, Row(stage.runs, row.kind), body)
