"""C for the stages whose work grows only with the number of features. Those that only move values take any kind."""

from ecc import stages
from ecc.exports.c import products
from ecc.exports.c.text import literal, loop
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages.elementwise import BLANK, EXP_FLOOR, TINY
from ecc.stages.search import ROUNDING

# Lambert's continued fraction gives tanh(x/2) as p/q, and the doubling formula gives tanh(x) to float32's precision.
# Unlike calls of tanhf, this turns into vector instructions.
_TANH = """float u = 0.5f * values[i], s = u * u;
float p = u * (135135.0f + s * (17325.0f + s * (378.0f + s)));
float q = 135135.0f + s * (62370.0f + s * (3150.0f + s * 28.0f));
values[i] = 2.0f * p * q / (q * q + p * p);"""


def scale(stage: stages.Scale, c: Writer, row: Row) -> Routine:
    gain = "" if stage.gain is None else f" * {c.each('gain', stage.gain, 'i')}"
    shift = "" if stage.shift is None else f" + {c.each('shift', stage.shift, 'i')}"
    each = loop("i", row.size, f"out[i] = in[i]{gain}{shift};")
    return c.routine("scale", "Scales and shifts each feature.", row, row, each)


def select(stage: stages.Select, c: Writer, row: Row) -> Routine:
    each = loop("i", len(stage.columns), f"out[i] = in[{c.each('column', stage.columns, 'i')}];")
    return c.routine("select", "Keeps some features.", row, Row(len(stage.columns), row.kind), each)


def encode(stage: stages.Encode, c: Writer, row: Row) -> Routine:
    blank, body, start = "value != value" if row.kind == CType.FLOAT else f"value == {BLANK}", [], 0
    results = {
        "plain": lambda: "value",
        "blank": lambda: f"{blank} ? {c.each('fill', stage.fill, 'i')} : value",
        "coded": lambda: f"value == {c.each('code', stage.codes, 'i')} ? 1 : 0",
        "flagged": lambda: f"{blank} ? 1 : 0",
    }
    for part, result in results.items():
        if count := len(columns := getattr(stage, part)):
            value = f"{row.kind} value = in[{c.each(part, columns, 'i')}];"
            body.append(loop("i", count, value, f"out[{start} + i] = {result()};"))
            start += count
    return c.routine("encode", "Fills blanks, and gives each category an indicator.", row, Row(start, row.kind), *body)


def activation(stage: stages.Activation, c: Writer, row: Row) -> Routine:
    floor, powers = literal(EXP_FLOOR), f"{int(stage.amount):b}"[1:]
    passes = {
        "relu": ["values[i] = values[i] > 0 ? values[i] : 0;"],
        "step": ["values[i] = values[i] > 0 ? 1.0f : 0.0f;"],
        "sqrt": ["values[i] = sqrtf(values[i]);"],
        "tanh": [*(f"values[i] = values[i] {side}9.0f ? values[i] : {side[2:]}9.0f;" for side in ("< ", "> -")), _TANH],
        "exp": [f"float x = values[i] * {literal(stage.amount)};\nvalues[i] = expf(x > {floor} ? x : {floor});"],
        "pow": [
            "\n".join(
                [
                    "float x = values[i];",
                    *(f"x *= x{' * values[i]' * (bit == '1')};" for bit in powers),
                    "values[i] = x;",
                ]
            )
        ],
    }[stage.function]
    return c.in_place(
        stage.function, f"{stage.function} of each value.", row, *(loop("i", "count", own) for own in passes)
    )


def _norm(inputs: int, start: float = 0) -> str:
    return f"float norm = {literal(start)};\n" + loop("i", inputs, "norm += in[i] * in[i];")


def normalise(stage: stages.Normalise, c: Writer, row: Row) -> Routine:
    return c.routine(
        "normalise",
        "Scales the row to length 1.",
        row,
        Row(row.size + bool(stage.extra), row.kind),
        _norm(row.size, stage.extra**2 + TINY),
        "norm = 1.0f / sqrtf(norm);",
        loop("i", row.size, "out[i] = in[i] * norm;"),
        f"out[{row.size}] = {literal(stage.extra)} * norm;" if stage.extra else "",
    )


def powers(stage: stages.Powers, c: Writer, row: Row, product: str = "{} * in[i]") -> Routine:
    d, out = row.size, Row(row.size * stage.degree, row.kind)
    higher = loop("i", d, f"out[p * {d} + i] = {product.format(f'out[(p - 1) * {d} + i]')};")
    body = loop("i", d, "out[i] = in[i];"), loop("p", stage.degree, higher, start=1)
    return c.routine("powers", "Each feature's powers.", row, out, *body)


def sum_squares(stage: stages.SumSquares, c: Writer, row: Row) -> Routine:
    out, value = Row(len(stage.bias), row.kind.wide), f"in[k * {stage.size} + i]"
    squares = loop("i", stage.size, f"sum += ({out.kind}){value} * {value};")
    each = loop("k", out.size, f"{out.kind} sum = 0;", squares, f"out[k] = {c.each('bias', stage.bias, 'k')} - sum;")
    return c.routine("quadratic", "Each class's bias, less its sum of squares.", row, out, each)


def maxima(stage: stages.Maxima, c: Writer, row: Row) -> Routine:
    value = f"in[k * {stage.size} + i]"
    others = loop("i", stage.size, f"if ({value} > out[k]) out[k] = {value};", start=1)
    each = loop("k", stage.runs, f"out[k] = in[k * {stage.size}];", others)
    return c.routine("maxima", "Each class's best subclass.", row, Row(stage.runs, row.kind), each)


def distances(stage: stages.Distances, c: Writer, row: Row) -> Routine:
    multiply = products.affine(stage.products, c, row)
    each = "float square = out[i] + norm;", f"out[i] = square > norm * {literal(ROUNDING)} ? square : 0;"
    body = _norm(row.size), multiply.call("in", "out"), loop("i", multiply.out.size, *each)
    return c.routine(
        "distances", "Squared distances. What is within rounding of zero is zero.", row, multiply.out, *body
    )
