"""C for convolutions and pooling, which run a row of pixels at a time so that whole planes need not be kept.

Each layer keeps a band: the few input rows that its window covers. It gets new rows by calling the layer before it.
A band is stored column by column, so the patch under the window is one run of values, by column, row and plane.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import torch
from torch import Tensor

from ecc.exports.c.integer_products import integer_store, integer_sums, kind_after
from ecc.exports.c.products import LANES, MOST_SUMS, Inputs, Store, float_finish, float_sums, sums_on_patches
from ecc.exports.c.text import block, literal, loop, loops, times
from ecc.exports.c.writer import CType, Routine, Row, Writer, apart
from ecc.stages import Conv, Pool, Stage
from ecc.stages.integer import IntPool, IntProducts
from ecc.stages.integer.rows import MEAN_SHIFT


@dataclass(frozen=True)
class Layer:
    """A convolution or a pooling, with the routines that then change its outputs in place."""

    stage: Stage
    window: Conv | Pool
    kind: CType
    after: tuple[Routine, ...] = ()

    @classmethod
    def of(cls, stage: Stage, kind: CType) -> "Layer | None":
        window = stage.layer if isinstance(stage, IntProducts) else stage.pool if isinstance(stage, IntPool) else stage
        return cls(stage, window, kind) if isinstance(window, Conv | Pool) else None

    @property
    def size(self) -> int:
        return self.window.size if isinstance(self.window, Pool) else self.window.weight.shape[-1]

    @property
    def stride(self) -> int:
        return self.window.size if isinstance(self.window, Pool) else self.window.stride

    @property
    def padding(self) -> int:
        return 0 if isinstance(self.window, Pool) else self.window.padding

    @property
    def column(self) -> int:
        """How many values a column of its band holds."""
        return self.size * self.window.shape[0]

    @property
    def pixels(self) -> int:
        """How many of a row's pixels are worked out at once. Float filters then read each weight once for them all."""
        if not isinstance(self.stage, Conv):
            return 1
        filters, width = len(self.stage.weight) // len(_wiring(self.stage)), self.stage.out_shape[2]
        return max(n for n in range(1, 9) if width % n == 0 and n * min(filters, LANES) <= MOST_SUMS)

    @property
    def band(self) -> Row:
        return Row((self.window.shape[2] + 2 * self.padding) * self.column, self.kind)

    @property
    def row(self) -> Row:
        return Row(math.prod(self.window.shape), self.kind)

    @property
    def out(self) -> Row:
        kind = kind_after(self.stage.rescale) if isinstance(self.stage, IntProducts) else self.kind
        return Row(math.prod(self.window.out_shape), kind)

    def can_follow(self, other: "Layer") -> bool:
        """A layer must ask for every row of the one before, in order."""
        return self.stride <= self.size and self.window.shape == other.window.out_shape


def fused(layers: Sequence[Layer], c: Writer, first_in_arena: bool) -> list[Routine]:
    """Consecutive layers, in the groups that need the least memory. Between groups, the whole image is kept."""

    @cache
    def best(start: int) -> tuple[int, tuple[int, ...]]:
        """The most bytes needed at once from this layer on, and where each group ends."""
        options, held = [], layers[start].row.bytes * (first_in_arena or start > 0)
        for end in range(start + 1, len(layers) + 1):
            held += layers[end - 1].band.bytes
            peak, ends = best(end) if end < len(layers) else (0, ())
            options.append((max(held + layers[end - 1].out.bytes, peak), (end, *ends)))
            if end < len(layers) and not layers[end].can_follow(layers[end - 1]):
                break
        return min(options)

    ends = best(0)[1] if layers else ()
    groups = [layers[start:end] for start, end in zip((0, *ends), ends)]
    return [routine for group in groups for routine in (_group(group, c), *group[-1].after)]


def _group(layers: Sequence[Layer], c: Writer) -> Routine:
    row, last = layers[0].row, layers[-1]
    _, height, width = last.window.out_shape
    source, offset = "", 0
    for layer, following in zip(layers, [*layers[1:], None]):
        with c.writing(layer.stage):
            source = _one_row(layer, following, c, row.kind, source, offset)
        offset += layer.band.bytes
    about = f"{'x'.join(map(str, layers[0].window.shape))} to {'x'.join(map(str, last.window.out_shape))}, row by row."
    rows = loop("y", height, f"{source}(in, out + y * {width}, scratch, (int)y);")
    return c.routine("image", about, row, last.out, rows, scratch=offset)


def _one_row(layer: Layer, following: Layer | None, c: Writer, image: CType, source: str, offset: int) -> str:
    """A function that writes output row `y` into the band of the `following` layer, or else into planes."""
    planes, height, width = layer.window.out_shape
    across, plane_stride = (following.column, 1) if following else (1, height * width)
    pixel = _pixels(layer, c, across, plane_stride).format(
        patch=f"band + x * {layer.stride * layer.column}", out=f"out + {times('x', across)}", pixel=f"y * {width}L + x"
    )
    after = [f"{routine.name}(out + x * {across}, {planes});" for routine in layer.after] if following else []
    return c.function(
        "row",
        f"Row y under a {layer.size}x{layer.size} window at stride {layer.stride}. Call it for y = 0, 1, ...",
        f"{apart(layer.kind)}void {{}}(const {image} *in, {layer.out.kind} *out, uint8_t *scratch, int y)",
        f"{layer.kind} *band = {layer.band.at(offset)};",
        *_refilled(layer, source),
        loop("x", width, pixel, step=layer.pixels),
        loop("x", width, *after) if after else "",
    )


def _refilled(layer: Layer, source: str) -> list[str]:
    """Moves the band down to output row `y`. `source` gives its new rows, which otherwise come from `in`."""
    (planes, height, width), pad, column = layer.window.shape, layer.padding, layer.column
    kept, moved = layer.size - layer.stride, layer.stride * planes
    fetch = f"{source}(in, line + {pad * column}, scratch, row);"
    if not source:
        copy = f"line[(x + {pad}) * {column} + p] = in[(p * {height} + row) * {width} + x];"
        fetch = loops({"p": planes, "x": width}, copy)
    if pad and isinstance(layer.window, Conv):
        value = literal(layer.window.background) if layer.kind == CType.FLOAT else layer.window.background
        border = f"for (long x = 0; x < {width + 2 * pad}; x += inside && x == {pad - 1} ? {width + 1} : 1)"
        padded = block(border, loop("p", planes, f"line[x * {column} + p] = {value};"))
        fetch = "\n".join([f"int inside = row >= 0 && row < {height};", padded, block("if (inside)", fetch)])
    each = (
        f"int row = y * {layer.stride} + (int)v - {pad};",
        f"{layer.kind} *line = band + {times('v', planes)};",
        fetch,
    )
    if kept <= 0:
        return [loop("v", layer.size, *each)]
    # Only the last rows of each column are then wrong, and those are fetched next.
    shift = block("if (y)", loop("i", layer.band.size - moved, f"band[i] = band[i + {moved}];"))
    return [shift, loop("v", layer.size, *each, start=f"y ? {kept} : 0")]


def _pixels(layer: Layer, c: Writer, across: int, stride: int) -> str:
    """A call that gives pixels `across` apart, their planes `stride` apart. Its holes are `patch`, `out`, `pixel`."""
    window = layer.window
    body = _pooled(layer, stride) if isinstance(window, Pool) else _convolved(layer, window, c, across, stride)
    by_pixel = any("pixel" in line for line in body)
    parameters = f"const {layer.kind} *RESTRICT in, {layer.out.kind} *RESTRICT out" + ", long pixel" * by_pixel
    stem, about = "pool", "Each plane's tile as one value."
    if isinstance(window, Conv):
        stem, about = "conv", f"{len(window.weight)} filters on {layer.pixels} of a row's patches."
    name = c.function(stem, about, f"{apart(layer.kind)}void {{}}({parameters})", *body)
    return name + ("({patch}, {out}, {pixel});" if by_pixel else "({patch}, {out});")


def _pooled(layer: Layer, stride: int) -> list[str]:
    planes, taps = layer.window.shape[0], layer.size**2
    value, result = f"in[{times('t', planes)} + p]", "tile"
    step = f"if ({value} > tile) tile = {value};"
    if layer.window.function == "mean":
        step, result = f"tile += {value};", f"tile / {taps}"
        if isinstance(layer.stage, IntPool):
            result = f"(uint8_t)((tile * {layer.stage.reciprocal} + {2 ** (MEAN_SHIFT - 1)}) >> {MEAN_SHIFT})"
    elif layer.kind != CType.FLOAT:
        result = "(uint8_t)tile"
    tile = f"{layer.kind.wide} tile = in[p];", loop("t", taps, step, start=1), f"out[{times('p', stride)}] = {result};"
    return [loop("p", planes, *tile)]


def _convolved(layer: Layer, conv: Conv, c: Writer, across: int, stride: int) -> list[str]:
    matrix = conv.weight.permute(0, 3, 2, 1).flatten(1)
    if isinstance(layer.stage, IntProducts):
        x, gather = _integer_inputs(layer, conv, c)
        body = gather + integer_sums(c, matrix, layer.stage.bits, x, integer_store(c, layer.stage.rescale, stride))
    else:
        x, step = _float_inputs(conv, c), layer.stride * layer.column
        inputs = [x, *(replace(x, pointer=f"(in + {u * step})") for u in range(1, layer.pixels))]
        patches = list(zip(inputs, _float_stores(conv, c, layer.pixels, across, stride)))
        body = sums_on_patches(c, matrix, patches) if len(patches) > 1 else float_sums(c, matrix, *patches[0])
    return body if conv.planes is None else [loop("g", x.groups, *body)]


def _float_stores(conv: Conv, c: Writer, pixels: int, across: int, stride: int) -> list[Store]:
    """A store for each of so many pixels along a row."""
    finished = float_finish(c, conv)

    def store(ahead: int, total: str, j: str) -> str:
        first, pixel = (f"{ahead * across} + ", f"(pixel + {ahead})") if ahead else ("", "pixel")
        return f"out[{first}{times(j, stride)}] = {finished(total, j, pixel)};"

    return [partial(store, ahead) for ahead in range(pixels)]


def _wiring(conv: Conv) -> Tensor:
    """The planes that each group of filters reads."""
    if conv.planes is None:
        return torch.arange(conv.shape[0])[None]
    _, runs = conv.planes.unique_consecutive(dim=0, return_counts=True)
    return conv.planes[:: math.gcd(*runs.tolist())]


def _float_inputs(conv: Conv, c: Writer) -> Inputs:
    if conv.planes is None:
        return Inputs(CType.FLOAT)
    groups, read = (wiring := _wiring(conv)).shape
    plane = c.each("planes", wiring, f"g * {read} + ({{0}}) % {read}")
    return Inputs(CType.FLOAT, groups=groups, place=f"({{0}}) / {read} * {conv.shape[0]} + {plane}")


def _integer_inputs(layer: Layer, conv: Conv, c: Writer) -> tuple[Inputs, list[str]]:
    """The evenly spaced inputs of each group of filters, and the statements that find them."""
    if conv.planes is None:
        return Inputs(layer.kind), []
    wiring, taps = _wiring(conv), layer.size**2
    (groups, read), depth = wiring.shape, conv.shape[0]
    if read == 1:
        plane = f"const {layer.kind} *plane = in + {c.each('planes', wiring, 'g')};"
        return Inputs(layer.kind, "plane", depth, groups), [plane]
    copy = f"patch[t * {read} + p] = in[t * {depth} + {c.each('planes', wiring, f'g * {read} + p')}];"
    gather = [f"{layer.kind} patch[{taps * read}];", loops({"t": taps, "p": read}, copy)]
    return Inputs(layer.kind, "patch", 1, groups), gather
