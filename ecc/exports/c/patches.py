"""C for the patch under a window: the filters' sums, or each plane's mean or maximum."""

from dataclasses import replace
from functools import partial

from ecc.exports.c.image_layers import ImageLayer, wiring
from ecc.exports.c.integer_products import integer_store, integer_sums
from ecc.exports.c.products import Inputs, Store, float_finish, float_sums, sums_on_patches
from ecc.exports.c.text import loop, loops, times
from ecc.exports.c.writer import CType, Writer, apart
from ecc.stages import Conv, Pool
from ecc.stages.integer import IntPool, IntProducts
from ecc.stages.integer.rows import MEAN_SHIFT


def patch_call(layer: ImageLayer, c: Writer, pixel_stride: int, plane_stride: int) -> str:
    """Adds the function that turns patches into pixels, and returns a call with the holes `patch`, `out` and `pixel`.

    The strides say how far apart it stores its pixels, and each pixel's planes.
    """
    window = layer.window
    if isinstance(window, Pool):
        stem = "pool"
        about = "Each plane's tile as one value."
        body = _pooled(layer, plane_stride)
    else:
        stem = "conv"
        about = f"{len(window.weight)} filters on {layer.pixels} of a row's patches."
        body = _convolved(layer, window, c, pixel_stride, plane_stride)
    parameters = f"const {layer.kind} *RESTRICT in, {layer.out.kind} *RESTRICT out"
    arguments = "{patch}, {out}"
    if any("pixel" in line for line in body):
        parameters += ", long pixel"
        arguments += ", {pixel}"
    name = c.function(stem, about, f"{apart(layer.kind)}void {{}}({parameters})", *body)
    return f"{name}({arguments});"


def _pooled(layer: ImageLayer, plane_stride: int) -> list[str]:
    planes = layer.window.shape[0]
    taps = layer.size**2
    value = f"in[{times('t', planes)} + p]"
    if layer.window.function == "mean":
        step = f"tile += {value};"
        result = f"tile / {taps}"
        if isinstance(layer.stage, IntPool):
            result = f"(uint8_t)((tile * {layer.stage.reciprocal} + {2 ** (MEAN_SHIFT - 1)}) >> {MEAN_SHIFT})"
    else:
        step = f"if ({value} > tile) tile = {value};"
        result = "tile" if layer.kind == CType.FLOAT else "(uint8_t)tile"
    start = f"{layer.kind.wide} tile = in[p];"
    return [loop("p", planes, start, loop("t", taps, step, start=1), f"out[{times('p', plane_stride)}] = {result};")]


def _convolved(layer: ImageLayer, conv: Conv, c: Writer, pixel_stride: int, plane_stride: int) -> list[str]:
    matrix = conv.weight.permute(0, 3, 2, 1).flatten(1)  # in a band's order
    if isinstance(layer.stage, IntProducts):
        x, gather = _integer_inputs(layer, conv, c)
        store = integer_store(c, layer.stage.rescale, plane_stride)
        body = gather + integer_sums(c, matrix, layer.stage.bits, x, store)
    else:
        x = _float_inputs(conv, c)
        patch_stride = layer.stride * layer.column
        inputs = [x, *(replace(x, pointer=f"(in + {ahead * patch_stride})") for ahead in range(1, layer.pixels))]
        patches = list(zip(inputs, _float_stores(conv, c, layer.pixels, pixel_stride, plane_stride)))
        body = sums_on_patches(c, matrix, patches) if len(patches) > 1 else float_sums(c, matrix, *patches[0])
    return body if conv.planes is None else [loop("g", x.groups, *body)]


def _float_stores(conv: Conv, c: Writer, pixels: int, pixel_stride: int, plane_stride: int) -> list[Store]:
    """Returns a store for each of so many pixels along a row."""
    finished = float_finish(c, conv)

    def store(ahead: int, total: str, j: str) -> str:
        start = f"{ahead * pixel_stride} + " if ahead else ""
        pixel = f"(pixel + {ahead})" if ahead else "pixel"
        return f"out[{start}{times(j, plane_stride)}] = {finished(total, j, pixel)};"

    return [partial(store, ahead) for ahead in range(pixels)]


def _float_inputs(conv: Conv, c: Writer) -> Inputs:
    if conv.planes is None:
        return Inputs(CType.FLOAT)
    planes = wiring(conv)
    groups, per_group = planes.shape
    plane = c.each("planes", planes, f"g * {per_group} + ({{0}}) % {per_group}")
    return Inputs(CType.FLOAT, groups=groups, place=f"({{0}}) / {per_group} * {conv.shape[0]} + {plane}")


def _integer_inputs(layer: ImageLayer, conv: Conv, c: Writer) -> tuple[Inputs, list[str]]:
    """Returns the evenly spaced inputs of each group of filters, and the statements that find them."""
    if conv.planes is None:
        return Inputs(layer.kind), []
    planes = wiring(conv)
    groups, per_group = planes.shape
    depth = conv.shape[0]
    if per_group == 1:
        pointer = f"const {layer.kind} *plane = in + {c.each('planes', planes, 'g')};"
        return Inputs(layer.kind, "plane", depth, groups), [pointer]
    taps = layer.size**2
    plane = c.each("planes", planes, f"g * {per_group} + p")
    copy = loops({"t": taps, "p": per_group}, f"patch[t * {per_group} + p] = in[t * {depth} + {plane}];")
    return Inputs(layer.kind, "patch", 1, groups), [f"{layer.kind} patch[{taps * per_group}];", copy]
