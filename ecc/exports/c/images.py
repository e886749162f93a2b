"""C for consecutive convolutions and poolings, which run a row of pixels at a time so that no whole plane is kept.

A layer gets the new rows of its band by calling the layer before it.
"""

from collections.abc import Sequence
from functools import cache

from ecc.exports.c.image_layers import ImageLayer
from ecc.exports.c.patches import patch_call
from ecc.exports.c.text import block, literal, loop, loops, times
from ecc.exports.c.writer import CType, Routine, Writer, apart
from ecc.stages import Conv


def fused(layers: Sequence[ImageLayer], c: Writer, first_in_arena: bool) -> list[Routine]:
    """Writes the layers in the groups that need the least memory. Between groups, the whole image is kept."""
    routines = []
    start = 0
    for end in _group_ends(layers, first_in_arena):
        group = layers[start:end]
        routines += [_group(group, c), *group[-1].after]
        start = end
    return routines


def _group_ends(layers: Sequence[ImageLayer], first_in_arena: bool) -> tuple[int, ...]:
    @cache
    def best_from(start: int) -> tuple[int, tuple[int, ...]]:
        """Returns the most bytes that are needed at once from this layer on, and where each group ends."""
        if start == len(layers):
            return 0, ()
        options = []
        held = layers[start].row.bytes if first_in_arena or start > 0 else 0
        for end in range(start + 1, len(layers) + 1):
            last = layers[end - 1]
            held += last.band.bytes
            later_peak, later_ends = best_from(end)
            options.append((max(held + last.out.bytes, later_peak), (end, *later_ends)))
            if end < len(layers) and not layers[end].can_follow(last):
                break
        return min(options)

    return best_from(0)[1]


def _group(layers: Sequence[ImageLayer], c: Writer) -> Routine:
    first = layers[0]
    last = layers[-1]
    row_function = ""
    band_offset = 0
    for layer, following in zip(layers, [*layers[1:], None]):
        with c.writing(layer.stage):
            row_function = _one_row(layer, following, c, first.kind, row_function, band_offset)
        band_offset += layer.band.bytes
    _, height, width = last.window.out_shape
    about = f"{'x'.join(map(str, first.window.shape))} to {'x'.join(map(str, last.window.out_shape))}, row by row."
    rows = loop("y", height, f"{row_function}(in, out + y * {width}, scratch, (int)y);")
    return c.routine("image", about, first.row, last.out, rows, scratch=band_offset)


def _one_row(
    layer: ImageLayer, following: ImageLayer | None, c: Writer, image_type: CType, source: str, band_offset: int
) -> str:
    """Adds a function that writes output row `y` into the band of the `following` layer, or else into planes.

    `source` names that function of the layer before, if there is one.
    """
    planes, height, width = layer.window.out_shape
    pixel_stride = following.column if following else 1
    plane_stride = 1 if following else height * width
    pixels = patch_call(layer, c, pixel_stride, plane_stride).format(
        patch=f"band + x * {layer.stride * layer.column}",
        out=f"out + {times('x', pixel_stride)}",
        pixel=f"y * {width}L + x",
    )
    after = [f"{routine.name}(out + x * {pixel_stride}, {planes});" for routine in layer.after] if following else []
    return c.function(
        "row",
        f"Row y under a {layer.size}x{layer.size} window at stride {layer.stride}. Call it for y = 0, 1, ...",
        f"{apart(layer.kind)}void {{}}(const {image_type} *in, {layer.out.kind} *out, uint8_t *scratch, int y)",
        f"{layer.kind} *band = {layer.band.at(band_offset)};",
        *_move_band(layer, source),
        loop("x", width, pixels, step=layer.pixels),
        loop("x", width, *after) if after else "",
    )


def _move_band(layer: ImageLayer, source: str) -> list[str]:
    """Returns statements that move the band down to output row `y`."""
    planes = layer.window.shape[0]
    new_row = (
        f"int row = y * {layer.stride} + (int)v - {layer.padding};",
        f"{layer.kind} *line = band + {times('v', planes)};",
        _fill_line(layer, source),
    )
    kept_rows = layer.size - layer.stride
    if kept_rows <= 0:
        return [loop("v", layer.size, *new_row)]
    # After this shift only the last rows of each column are wrong, and those are filled next.
    moved = layer.stride * planes
    shift = block("if (y)", loop("i", layer.band.size - moved, f"band[i] = band[i + {moved}];"))
    return [shift, loop("v", layer.size, *new_row, start=f"y ? {kept_rows} : 0")]


def _fill_line(layer: ImageLayer, source: str) -> str:
    """Returns statements that put input row `row` into the band's `line`, from the function `source` or from `in`."""
    planes, height, width = layer.window.shape
    padding = layer.padding
    if source:
        fetch = f"{source}(in, line + {padding * layer.column}, scratch, row);"
    else:
        copy = f"line[(x + {padding}) * {layer.column} + p] = in[(p * {height} + row) * {width} + x];"
        fetch = loops({"p": planes, "x": width}, copy)
    if not (padding and isinstance(layer.window, Conv)):
        return fetch
    background = literal(layer.window.background) if layer.kind == CType.FLOAT else layer.window.background
    each_border_pixel = (
        f"for (long x = 0; x < {width + 2 * padding}; x += inside && x == {padding - 1} ? {width + 1} : 1)"
    )
    border = block(each_border_pixel, loop("p", planes, f"line[x * {layer.column} + p] = {background};"))
    return "\n".join([f"int inside = row >= 0 && row < {height};", border, block("if (inside)", fetch)])
