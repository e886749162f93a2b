"""C for matrix products and convolutions.

The loops keep many independent sums, so that a compiler can use vector instructions without reordering any one sum.
"""

import torch

from ecc.exports.c.writer import Writer, block, literal, loop
from ecc.stages import Affine, Conv, SparseAffine
from ecc.stages.linear import Weighted

LANES = 32  # sums kept at once
TILE = 64  # outputs of a convolution computed at once


KEEP_LOOP = """/* At -O3, GCC would unroll the marked loops before vectorising them, and then vectorise far worse. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__) && !defined(__OPTIMIZE_SIZE__)
#define KEEP_LOOP _Pragma("GCC unroll 8")
#else
#define KEEP_LOOP
#endif"""


def _finished(c: Writer, stage: Weighted) -> str:
    """A template for an output, of its `sum`, the `row` of its weights and its `unit`."""
    step = "" if stage.step is None else f" * {c.table('step', stage.step)}[{{row}}]"
    if stage.bias is None:
        return "{sum}" + step
    index = "{row}" if stage.bias.numel() == len(stage.bias) else "{unit}"
    return f"{{sum}}{step} + {c.table('bias', stage.bias)}[{index}]"


def affine(c: Writer, stage: Affine) -> str:
    outputs, inputs = stage.weight.shape
    finished, about = _finished(c, stage), f"{inputs} inputs to {outputs} outputs."
    if inputs >= 2 * LANES > 2 * outputs:
        weight, whole = c.table("weight", stage.weight), inputs - inputs % LANES
        one_output = (
            f"float part[{LANES}] = {{0}}, sum = 0;",
            loop("i", whole, loop("k", LANES, f"part[k] += {weight}[j * {inputs} + i + k] * in[i + k];"), step=LANES),
            loop("k", inputs - whole, f"part[k] += {weight}[j * {inputs} + {whole} + k] * in[{whole} + k];")
            * (inputs > whole),
            loop("k", 8, "sum += (part[k] + part[k + 8]) + (part[k + 16] + part[k + 24]);"),
            f"out[j] = {finished.format(sum='sum', row='j')};",
        )
        return c.function("affine", f"{about} Weights are stored output by output.", loop("j", outputs, *one_output))

    weight = c.table("weight", torch.cat([rows.T.flatten() for rows in stage.weight.split(LANES)]))
    whole = outputs - outputs % LANES

    def tile(first: str, size: int) -> list[str]:
        return [
            f"float sum[{size}] = {{0}};",
            loop("i", inputs, loop("k", size, f"sum[k] += {weight}[{first} * {inputs} + i * {size} + k] * in[i];")),
            loop("k", size, f"out[{first} + k] = {finished.format(sum='sum[k]', row=f'{first} + k')};"),
        ]

    return c.function(
        "affine",
        f"{about} Weights are stored input by input, for {min(LANES, outputs)} outputs at a time.",
        loop("j", whole, *tile("j", LANES), step=LANES) if whole else "",
        *(tile(f"{whole}L", outputs - whole) if outputs > whole else []),
    )


def sparse_affine(c: Writer, stage: SparseAffine) -> str:
    weight, column = c.table("weight", stage.weight), c.table("column", stage.columns)
    start, term = c.table("start", stage.starts), f"{weight}[i] * in[{column}[i]]"
    one_output = (
        "float even = 0, odd = 0;",
        f"long i = {start}[j], end = {start}[j + 1];",
        block("for (; i + 1 < end; i += 2)", f"even += {term};", f"odd += {term.replace('[i]', '[i + 1]')};"),
        f"if (i < end) even += {term};",
        f"out[j] = {_finished(c, stage).format(sum='(even + odd)', row='j')};",
    )
    about = f"{stage.inputs} inputs to {stage.outputs} outputs, by {len(stage.weight)} weights."
    return c.function("sparse", about, loop("j", stage.outputs, *one_output))


def conv(c: Writer, stage: Conv) -> str:
    """Copies each strip's patches into rows, so that the products run along output pixels."""
    (depth, height, width), (planes, rows, columns) = stage.shape, stage.out_shape
    _, read, size, _ = stage.weight.shape
    pad, stride, taps = stage.padding, stage.stride, size * size
    tall, wide = height + 2 * pad, width + 2 * pad
    strip = _divisor(rows, TILE // columns)
    pixels = strip * columns
    group = _divisor(planes, TILE // pixels)
    weight, finished = c.table("weight", stage.weight), _finished(c, stage)
    c.helper(KEEP_LOOP)
    sums = [f"sum{g}" for g in range(group)]
    source = [f"(o + {g}) * {read} + p" for g in range(group)]
    wiring = None if stage.planes is None else c.table("planes", stage.planes)

    def product(g: int) -> str:
        plane = "p" if wiring is None else f"{wiring}[{source[g]}]"
        term = f"{weight}[({source[g]}) * {taps} + t] * patch[({plane} * {taps} + t) * {pixels} + k]"
        return "KEEP_LOOP\n" + loop("k", pixels, f"{sums[g]}[k] += {term};")

    def store(g: int) -> str:
        unit = f"(o + {g}) * {rows * columns} + top * {columns} + k"
        return loop("k", pixels, f"out[{unit}] = {finished.format(sum=f'{sums[g]}[k]', row=f'o + {g}', unit=unit)};")

    copy = f"padded[(p * {tall} + y + {pad}) * {wide} + x + {pad}] = in[(p * {height} + y) * {width} + x];"
    gather = loops(
        {"p": depth, "v": size, "u": size},
        f"const float *corner = padded + (p * {tall} + top * {stride} + v) * {wide} + u;",
        loops({"y": strip, "x": columns}, f"*next++ = corner[y * {stride * wide} + x * {stride}];"),
    )
    zeros = "float " + ", ".join(f"{name}[{pixels}] = {{0}}" for name in sums) + ";"
    multiply = zeros, loops({"p": read, "t": taps}, *map(product, range(group))), *map(store, range(group))
    return c.function(
        "conv",
        f"{size}x{size} filters at stride {stride}: {depth}x{height}x{width} to {planes}x{rows}x{columns}.",
        c.buffer("padded", depth * tall * wide),
        c.buffer("patch", depth * taps * pixels),
        loop("i", depth * tall * wide, f"padded[i] = {literal(stage.background)};") * bool(pad),
        loops({"p": depth, "y": height, "x": width}, copy),
        loop("top", rows, "float *next = patch;", gather, loop("o", planes, *multiply, step=group), step=strip),
    )


def loops(counts: dict[str, int], *body: str) -> str:
    """Nested, with the first index outermost."""
    (index, count), *inner = counts.items()
    return loop(index, count, loops(dict(inner), *body)) if inner else loop(index, count, *body)


def _divisor(number: int, most: int) -> int:
    return max(divisor for divisor in range(1, max(1, min(most, number)) + 1) if number % divisor == 0)
