"""C for the patch under a window: the filters' sums, or each plane's mean or maximum."""

from dataclasses import replace
from functools import partial

from ecc.exports.c import blocks, depthwise
from ecc.exports.c.image_layers import ImageLayer, wiring
from ecc.exports.c.integer_products import integer_sums
from ecc.exports.c.products import Inputs, Store, float_finish, float_sums, sums_on_patches
from ecc.exports.c.rescaling import integer_store
from ecc.exports.c.text import loop, loops, times
from ecc.exports.c.writer import CType, Writer, apart
from ecc.stages import Conv, Pool
from ecc.stages.integer import IntPool, IntProducts
from ecc.stages.integer.rows import MEAN_SHIFT


def row_of_pixels(layer: ImageLayer, c: Writer, pixel_stride: int, plane_stride: int) -> list[str]:
    """Adds the functions that turn patches into pixels, and returns statements that do so for row `y` from `band`.

    The strides say how far apart in `out` its pixels go, and each pixel's planes.
    """
    window = layer.window
    stage = layer.stage
    if isinstance(window, Pool):
        body = _pooled(layer, c, plane_stride)
        return _along_the_row(layer, c, "pool", "Each plane's tile as one value.", body, pixel_stride)
    if isinstance(stage, IntProducts) and blocks.are_used(c, stage, layer.kind):
        if window.planes is None:
            return _in_blocks(layer, stage, c, pixel_stride, plane_stride)
        if depthwise.suits(layer):
            return depthwise.plane_by_plane(layer, stage, c, pixel_stride, plane_stride)
    about = f"{len(window.weight)} filters on {layer.pixels} of a row's patches."
    body = _convolved(layer, window, c, pixel_stride, plane_stride)
    return _along_the_row(layer, c, "conv", about, body, pixel_stride)


def _along_the_row(
    layer: ImageLayer, c: Writer, stem: str, about: str, body: list[str], pixel_stride: int, at: range | None = None
) -> list[str]:
    """Adds a function from a patch at `in` to `out`, and returns a loop that calls it `at` these pixels, or at all."""
    width = layer.window.out_shape[2]
    at = at or range(0, width, layer.pixels)
    parameters = f"const {layer.kind} *RESTRICT in, {layer.out.kind} *RESTRICT out"
    arguments = f"band + x * {layer.patch_distance}, out + {times('x', pixel_stride)}"
    if any("pixel" in line for line in body):
        parameters += ", long pixel"
        arguments += f", y * {width}L + x"
    name = c.function(stem, about, f"{apart(layer.kind)}void {{}}({parameters})", *body)
    return [loop("x", at.stop, f"{name}({arguments});", start=at.start, step=at.step)]


def _in_blocks(layer: ImageLayer, stage: IntProducts, c: Writer, pixel_stride: int, plane_stride: int) -> list[str]:
    """Takes the row's pixels two at a time, and then any that is left."""
    filters = blocks.Filters.of(c, layer.filters, stage)
    statements = []
    for pixels in blocks.in_pairs(layer.window.out_shape[2], layer.patch_distance):
        if pixels.step == 2:
            body = filters.on_patches("in", [0, pixel_stride], plane_stride, layer.patch_distance)
        else:
            body = filters.on_patches("in", [0], plane_stride)
        about = f"{filters.count} filters on {'two' if pixels.step == 2 else 'one'} of a row's patches."
        statements += _along_the_row(layer, c, "conv", about, body, pixel_stride, pixels)
    return statements


def _pooled(layer: ImageLayer, c: Writer, plane_stride: int) -> list[str]:
    planes = layer.window.shape[0]
    taps = layer.taps
    value = "tap[t]"
    if layer.window.function == "mean":
        step = f"tile += {value};"
        result = f"tile / {taps}"
        if isinstance(layer.stage, IntPool):
            result = f"(uint8_t)((tile * {layer.stage.reciprocal} + {2 ** (MEAN_SHIFT - 1)}) >> {MEAN_SHIFT})"
    else:
        step = f"if ({value} > tile) tile = {value};"
        result = "tile" if layer.kind == CType.FLOAT else "(uint8_t)tile"
    start = f"const {layer.kind} *tap = in + p;", f"{layer.kind.wide} tile = tap[0];"
    store = f"out[{times('p', plane_stride)}] = {result};"
    if isinstance(layer.stage, IntPool) and layer.stage.rescale is not None:
        store = integer_store(c, layer.stage.rescale, plane_stride)("tile", "p")
    return [loop("p", planes, *start, loop("t", taps * planes, step, start=planes, step=planes), store)]


def _convolved(layer: ImageLayer, conv: Conv, c: Writer, pixel_stride: int, plane_stride: int) -> list[str]:
    matrix = layer.filters
    if isinstance(layer.stage, IntProducts):
        x, gather = _integer_inputs(layer, conv, c)
        store = integer_store(c, layer.stage.rescale, plane_stride)
        body = gather + integer_sums(c, matrix, layer.stage.bits, x, store)
    else:
        x = _float_inputs(conv, c)
        later = (replace(x, pointer=f"(in + {ahead * layer.patch_distance})") for ahead in range(1, layer.pixels))
        inputs = [x, *later]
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
    taps = layer.taps
    plane = c.each("planes", planes, f"g * {per_group} + p")
    copy = loops({"t": taps, "p": per_group}, f"patch[t * {per_group} + p] = in[t * {depth} + {plane}];")
    return Inputs(layer.kind, "patch", 1, groups), [f"{layer.kind} patch[{taps * per_group}];", copy]
