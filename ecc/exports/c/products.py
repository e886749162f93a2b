"""C for float dot products.

The loops keep many independent sums, so that a compiler can use vector instructions without reordering any one sum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.exports.c.text import block, loop, times
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Affine, SparseAffine
from ecc.stages.linear import Weighted

LANES = 32  # outputs summed at once
MOST_SUMS = 64  # over all the patches that a convolution takes at once

Store = Callable[[str, str], str]  # the statements that finish a sum, given it and the number of its output


@dataclass(frozen=True)
class Inputs:
    """Where a dot product's inputs are. With several `groups` of outputs, a loop over `g` surrounds it."""

    kind: CType
    pointer: str = "in"
    stride: int = 1
    groups: int = 1
    place: str = "{0}"  # of an input, given its number

    def __getitem__(self, index: str) -> str:
        return f"{self.pointer}[{times(self.place.format(index), self.stride)}]"

    def in_group(self, index: str, size: int) -> str:
        return f"g * {size} + {index}" if self.groups > 1 else index


def float_finish(c: Writer, stage: Weighted) -> Callable[..., str]:
    """An output's value, given its sum, its number and, in an image, its pixel."""
    step = "" if stage.step is None else f" * {c.each('step', stage.step, '{j}')}"
    bias = ""
    if stage.bias is not None:
        bias = " + " + by_plane(c, "bias", stage.bias.reshape(len(stage.bias), -1), "{j}", "{pixel}")
    return lambda total, j, pixel="pixel": total + (step + bias).format(j=j, pixel=pixel)


def float_store(c: Writer, stage: Weighted) -> Store:
    finished = float_finish(c, stage)
    return lambda total, j: f"out[{j}] = {finished(total, j)};"


def by_plane(c: Writer, stem: str, values: Tensor, plane: str, pixel: str = "pixel") -> str:
    """Reads `values`, which has a row for each plane or one for all, and a column for each `pixel` or one for all."""
    planes, pixels = values.shape
    index = plane if pixels == 1 else pixel if planes == 1 else f"{pixel} * {planes} + {plane}"
    return c.each(stem, values.T, index)


def float_sums(c: Writer, matrix: Tensor, x: Inputs, store: Store) -> list[str]:
    outputs, inputs = len(matrix) // x.groups, matrix.shape[1]
    if inputs >= 2 * LANES > 2 * outputs:
        return [_output_by_output(c.table("weight", matrix), outputs, inputs, x, store)]
    return sums_on_patches(c, matrix, [(x, store)])


def sums_on_patches(c: Writer, matrix: Tensor, patches: Sequence[tuple[Inputs, Store]]) -> list[str]:
    """The same weights on several sets of inputs. Each has an array of its own, which then stays in registers."""
    layout = patches[0][0]
    outputs, inputs = len(matrix) // layout.groups, matrix.shape[1]
    tiles = [rows.T.flatten() for group in matrix.split(outputs) for rows in group.split(LANES)]
    weight, whole = c.table("weight", torch.cat(tiles)), outputs - outputs % LANES
    sums = {f"sum{number or ''}": patch for number, patch in enumerate(patches)}

    def tile(first: str, size: int) -> list[str]:
        start = layout.in_group(first, outputs)
        factor = f"ROM({weight}[{times(start, inputs)} + i * {size} + k])"
        products = loop("k", size, *(f"{name}[k] += {factor} * {x['i']};" for name, (x, _) in sums.items()))
        return [
            *(f"float {name}[{size}];" for name in sums),
            loop("k", size, *(f"{name}[k] = 0;" for name in sums)),
            loop("i", inputs, f"KEEP_LOOP({max(1, size // 2)})" * (len(sums) > 1), products),
            loop("k", size, *(store(f"{name}[k]", f"{start} + k") for name, (_, store) in sums.items())),
        ]

    return [
        f"/* Weights are stored input by input, for {min(LANES, outputs)} outputs at a time. */",
        loop("j", whole, *tile("j", LANES), step=LANES) if whole else "",
        *(tile(f"{whole}L", outputs - whole) if outputs > whole else []),
    ]


def _output_by_output(weight: str, outputs: int, inputs: int, x: Inputs, store: Store) -> str:
    whole, j = inputs - inputs % LANES, x.in_group("j", outputs)

    def products(first: str, count: int) -> str:
        return loop("k", count, f"part[k] += ROM({weight}[{times(j, inputs)} + {first} + k]) * {x[f'{first} + k']};")

    return loop(
        "j",
        outputs,
        f"float part[{LANES}], sum = 0;",
        loop("k", LANES, "part[k] = 0;"),
        loop("i", whole, products("i", LANES), step=LANES),
        products(str(whole), inputs - whole) * (inputs > whole),
        loop("k", 8, "sum += (part[k] + part[k + 8]) + (part[k + 16] + part[k + 24]);"),
        store("sum", j),
    )


def affine(stage: Affine, c: Writer, row: Row) -> Routine:
    sums = float_sums(c, stage.weight, Inputs(row.kind), float_store(c, stage))
    out = Row(len(stage.weight), row.kind)
    return c.routine("affine", f"{row.size} inputs to {out.size} outputs.", row, out, *sums)


def sparse_affine(stage: SparseAffine, c: Writer, row: Row) -> Routine:
    """Where its indices would take more flash than the zeros, it is written with the zeros."""
    matrix = stage.replace(step=None).dense().to(stage.weight.dtype)
    if (dense := Affine(matrix, stage.bias, stage.step)).n_bytes() <= stage.n_bytes():
        return affine(dense, c, row)
    weight, column = c.table("weight", stage.weight), c.table("column", stage.columns)
    start, term = c.table("start", stage.starts), f"ROM({weight}[i]) * in[ROM({column}[i])]"
    one_output = (
        "float even = 0, odd = 0;",
        f"long i = ROM({start}[j]), end = ROM({start}[j + 1]);",
        block("for (; i + 1 < end; i += 2)", f"even += {term};", f"odd += {term.replace('[i]', '[i + 1]')};"),
        f"if (i < end) even += {term};",
        float_store(c, stage)("(even + odd)", "j"),
    )
    about = f"{stage.inputs} inputs to {stage.outputs} outputs, by {len(stage.weight)} weights."
    return c.routine("sparse", about, row, Row(stage.outputs, row.kind), loop("j", stage.outputs, *one_output))
