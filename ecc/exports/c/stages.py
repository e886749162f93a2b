"""A C function for each stage. Register a new stage with `@emit.register`."""

from functools import singledispatch

import torch

from ecc import stages
from ecc.errors import EccError
from ecc.exports.c import products, searches
from ecc.exports.c.writer import Writer, block, literal, loop
from ecc.stages import Stage
from ecc.stages.elementwise import EXP_FLOOR, TINY
from ecc.stages.search import ROUNDING

# Lambert's continued fraction gives tanh(x/2) as p/q, and the doubling formula gives tanh(x) to float32's precision.
# Unlike calls of tanhf, this turns into vector instructions.
_TANH = """float u = 0.5f * out[i], s = u * u;
float p = u * (135135.0f + s * (17325.0f + s * (378.0f + s)));
float q = 135135.0f + s * (62370.0f + s * (3150.0f + s * 28.0f));
out[i] = 2.0f * p * q / (q * q + p * p);"""


@singledispatch
def emit(stage: Stage, c: Writer, inputs: int) -> str:
    """Adds the function for `stage` on `inputs` values, and returns its name."""
    raise EccError(f"The stage {type(stage).__name__} has no C form. docs/adding-a-model.md says how to give it one.")


for _kind, _emitter in (
    (stages.Affine, products.affine),
    (stages.SparseAffine, products.sparse_affine),
    (stages.Conv, products.conv),
    (stages.Forest, searches.forest),
    (stages.Trees, searches.trees),
    (stages.Neighbours, searches.neighbours),
    (stages.Aesa, searches.aesa),
):
    emit.register(_kind, lambda stage, c, inputs, emitter=_emitter: emitter(c, stage))


def outputs_of(stage: Stage, inputs: int) -> int:
    return stage.map(torch.zeros(1, inputs)).shape[1]


@emit.register
def _chain(stage: stages.Chain, c: Writer, inputs: int) -> str:
    calls, sizes = [], {"a": 0, "b": 0}
    source = "in"
    for i, part in enumerate(stage.stages):
        target = "out" if i == len(stage.stages) - 1 else "ab"[i % 2]
        name, inputs = emit(part, c, inputs), outputs_of(part, inputs)
        if len(stage.stages) == 1:
            return name
        calls.append(f"{name}({source}, {target});")
        sizes[target], source = max(sizes.get(target, 0), inputs), target
    return c.function(
        "model", "The stages in turn.", *(c.buffer(name, sizes[name]) for name in "ab" if sizes[name]), *calls
    )


@emit.register
def _scale(stage: stages.Scale, c: Writer, inputs: int) -> str:
    gain = "" if stage.gain is None else f" * {c.table('gain', stage.gain)}[i]"
    shift = "" if stage.shift is None else f" + {c.table('shift', stage.shift)}[i]"
    return c.function("scale", "Scales and shifts each feature.", loop("i", inputs, f"out[i] = in[i]{gain}{shift};"))


@emit.register
def _select(stage: stages.Select, c: Writer, inputs: int) -> str:
    column = c.table("column", stage.columns)
    return c.function("select", "Keeps some features.", loop("i", len(stage.columns), f"out[i] = in[{column}[i]];"))


@emit.register
def _encode(stage: stages.Encode, c: Writer, inputs: int) -> str:
    plain, blank, coded, body = len(stage.plain), len(stage.blank), len(stage.coded), []
    if plain:
        body.append(loop("i", plain, f"out[i] = in[{c.table('plain', stage.plain)}[i]];"))
    if blank:
        value = f"in[{c.table('blank', stage.blank)}[i]]"
        body.append(
            loop("i", blank, f"out[{plain} + i] = isnan({value}) ? {c.table('fill', stage.fill)}[i] : {value};")
        )
    if coded:
        test = f"in[{c.table('coded', stage.coded)}[i]] == {c.table('code', stage.codes)}[i]"
        body.append(loop("i", coded, f"out[{plain + blank} + i] = {test} ? 1.0f : 0.0f;"))
    if flagged := len(stage.flagged):
        test = f"isnan(in[{c.table('flagged', stage.flagged)}[i]])"
        body.append(loop("i", flagged, f"out[{plain + blank + coded} + i] = {test} ? 1.0f : 0.0f;"))
    return c.function("encode", "Fills blanks, and gives each category an indicator.", *body)


@emit.register
def _activation(stage: stages.Activation, c: Writer, inputs: int) -> str:
    if stage.function == "tanh":
        clamps = "out[i] = in[i] < 9.0f ? in[i] : 9.0f;", "out[i] = out[i] > -9.0f ? out[i] : -9.0f;"
        return c.function(
            "tanh",
            "tanh of each value, as a ratio of polynomials.",
            *(loop("i", inputs, line) for line in (*clamps, _TANH)),
        )
    lines = {
        "relu": ["out[i] = in[i] > 0 ? in[i] : 0;"],
        "step": ["out[i] = in[i] > 0 ? 1.0f : 0.0f;"],
        "sqrt": ["out[i] = sqrtf(in[i]);"],
        "exp": [
            f"float x = in[i] * {literal(stage.amount)};",
            f"out[i] = expf(x > {literal(EXP_FLOOR)} ? x : {literal(EXP_FLOOR)});",
        ],
        "pow": [
            "float x = in[i];",
            *(f"x *= x{' * in[i]' * (bit == '1')};" for bit in f"{int(stage.amount):b}"[1:]),
            "out[i] = x;",
        ],
    }[stage.function]
    return c.function(stage.function, f"{stage.function} of each value.", loop("i", inputs, *lines))


def _norm(inputs: int, start: float = 0) -> str:
    return f"float norm = {literal(start)};\n" + loop("i", inputs, "norm += in[i] * in[i];")


@emit.register
def _normalise(stage: stages.Normalise, c: Writer, inputs: int) -> str:
    return c.function(
        "normalise",
        "Scales the row to length 1.",
        _norm(inputs, stage.extra**2 + TINY),
        "norm = 1.0f / sqrtf(norm);",
        loop("i", inputs, "out[i] = in[i] * norm;"),
        f"out[{inputs}] = {literal(stage.extra)} * norm;" if stage.extra else "",
    )


@emit.register
def _powers(stage: stages.Powers, c: Writer, inputs: int) -> str:
    higher = loop(
        "p", stage.degree, loop("i", inputs, f"out[p * {inputs} + i] = out[(p - 1) * {inputs} + i] * in[i];"), start=1
    )
    return c.function("powers", "Each feature's powers.", loop("i", inputs, "out[i] = in[i];"), higher)


@emit.register
def _sum_squares(stage: stages.SumSquares, c: Writer, inputs: int) -> str:
    squares = loop("i", stage.size, f"sum += in[k * {stage.size} + i] * in[k * {stage.size} + i];")
    body = loop("k", len(stage.bias), "float sum = 0;", squares, f"out[k] = {c.table('bias', stage.bias)}[k] - sum;")
    return c.function("quadratic", "Each class's bias, less its sum of squares.", body)


@emit.register
def _maxima(stage: stages.Maxima, c: Writer, inputs: int) -> str:
    each = loop("i", stage.size, f"if (in[k * {stage.size} + i] > out[k]) out[k] = in[k * {stage.size} + i];")
    return c.function("maxima", "Each class's best subclass.", loop("k", stage.runs, "out[k] = -INFINITY;", each))


@emit.register
def _pool(stage: stages.Pool, c: Writer, inputs: int) -> str:
    (planes, height, width), (_, rows, columns), size = stage.shape, stage.out_shape, stage.size
    pixel, mean = f"in[(p * {height} + y * {size} + v) * {width} + x * {size} + u]", stage.function == "mean"
    return c.function(
        "pool",
        f"The {stage.function} of each {size}x{size} tile.",
        loop(
            "p",
            planes,
            loop(
                "y",
                rows,
                loop(
                    "x",
                    columns,
                    f"float tile = {0 if mean else '-INFINITY'};",
                    loop(
                        "v",
                        size,
                        loop("u", size, f"tile += {pixel};" if mean else f"if ({pixel} > tile) tile = {pixel};"),
                    ),
                    f"out[(p * {rows} + y) * {columns} + x] = tile{f' / {size * size}' * mean};",
                ),
            ),
        ),
    )


@emit.register
def _distances(stage: stages.Distances, c: Writer, inputs: int) -> str:
    return c.function(
        "distances",
        "Squared distances. What is within rounding of zero is zero.",
        _norm(inputs),
        f"{emit(stage.products, c, inputs)}(in, out);",
        loop(
            "i",
            len(stage.products.weight),
            "float square = out[i] + norm;",
            f"out[i] = square > norm * {literal(ROUNDING)} ? square : 0;",
        ),
    )


@emit.register
def _sum(stage: stages.Sum, c: Writer, inputs: int) -> str:
    body = [f"float scores[{stage.classes}];", loop("k", stage.classes, "out[k] = 0;")]
    for member, gain in zip(stage.members, stage.gains.tolist()):
        body += [
            f"{emit(member, c, inputs)}(in, scores);",
            loop("k", stage.classes, f"out[k] += scores[k] * {literal(gain)};"),
        ]
    return c.function("ensemble", "The members' weighted scores.", *body)


@emit.register
def _cascade(stage: stages.Cascade, c: Writer, inputs: int) -> str:
    c.helper(searches.MARGIN)
    body = []
    for i, (member, gain) in enumerate(zip(stage.members, stage.gains.tolist())):
        answer = loop("k", stage.classes, f"out[k] *= {literal(gain)};")
        if i < len(stage.thresholds):
            answer = block(
                f"if (margin(out, {stage.classes}) >= {literal(float(stage.thresholds[i]))})", answer, "return;"
            )
        body += [f"{emit(member, c, inputs)}(in, out);", answer]
    return c.function("cascade", "The first member that is sure enough answers.", *body)
