"""C for consecutive convolutions and poolings, which run a row of pixels at a time so that no whole plane is kept.

A layer gets the new rows of its band by calling the layer before it.
"""

import math
from collections.abc import Sequence
from functools import cache

from ecc.exports.c.image_layers import ImageLayer
from ecc.exports.c.patches import row_of_pixels
from ecc.exports.c.text import block, literal, loop, loops, times
from ecc.exports.c.writer import CType, Routine, Writer, apart
from ecc.stages import Conv

MORE_IF_FAST = 1.25  # times the least memory. Each image between two groups costs a copy of its values


def fused(layers: Sequence[ImageLayer], c: Writer, first_in_arena: bool) -> list[Routine]:
    """Writes the layers in the groups that need the least memory. Between groups, the whole image is kept."""
    routines = []
    start = 0
    for end in _group_ends(layers, first_in_arena, c.fast):
        group = layers[start:end]
        routines += [_group(group, c), *group[-1].after]
        start = end
    return routines


def _group_ends(layers: Sequence[ImageLayer], first_in_arena: bool, fast: bool) -> list[int]:
    """Returns where each group ends. If `fast`, they are as long as a little more memory allows."""

    @cache
    def peaks(start: int) -> dict[int, int]:
        """Returns for each end that the group from this layer on can have, the fewest bytes that all the rest need."""
        by_end = {}
        held = layers[start].row.bytes if first_in_arena or start > 0 else 0
        for end in range(start + 1, len(layers) + 1):
            last = layers[end - 1]
            held += last.band.bytes
            later = min(peaks(end).values()) if end < len(layers) else 0
            by_end[end] = max(held + last.out.bytes, later)
            if end < len(layers) and not layers[end].can_follow(last):
                break
        return by_end

    ends = [0]
    while ends[-1] < len(layers):
        options = peaks(ends[-1])
        if fast:
            ends.append(max(end for end, peak in options.items() if peak <= MORE_IF_FAST * min(peaks(0).values())))
        else:
            ends.append(min(options, key=options.__getitem__))
    return ends[1:]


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
    slid = f" + y * {layer.slide}L" if layer.slide else ""
    size = "x".join(map(str, layer.geometry.size))
    after = [f"{routine.name}(out + x * {pixel_stride}, {planes});" for routine in layer.after] if following else []
    return c.function(
        "row",
        f"Row y under a {size} window. Call it for y = 0, 1, ...",
        f"{apart(layer.kind)}void {{}}(const {image_type} *in, {layer.out.kind} *out, uint8_t *scratch, int y)",
        f"{layer.kind} *band = {layer.band.at(band_offset)}{slid};",
        *_move_band(layer, source),
        *row_of_pixels(layer, c, pixel_stride, plane_stride),
        loop("x", width, *after) if after else "",
    )


def _move_band(layer: ImageLayer, source: str) -> list[str]:
    """Returns statements that move the band down to output row `y`."""
    planes = layer.window.shape[0]
    new_row = (
        f"int row = y * {layer.down} + (int)v - {layer.geometry.before[0]};",
        f"{layer.kind} *line = band + {times('v', planes)};",
        _fill_line(layer, source),
    )
    kept_rows = layer.height - layer.down
    if kept_rows <= 0:
        return [loop("v", layer.height, *new_row)]
    filling = loop("v", layer.height, *new_row, start=f"y ? {kept_rows} : 0")
    if layer.slide:
        return [filling]
    # After this shift only the last rows of each column are wrong, and those are filled next.
    moved = layer.down * planes
    shift = block("if (y)", loop("i", layer.band.size - moved, f"band[i] = band[i + {moved}];"))
    return [shift, filling]


def _fill_line(layer: ImageLayer, source: str) -> str:
    """Returns statements that put input row `row` into the band's `line`, from the function `source` or from `in`."""
    planes, height, width = layer.window.shape
    left = layer.geometry.before[1]
    if source:
        fetch = f"{source}(in, line + {left * layer.column}, scratch, row);"
    else:
        copy = f"line[(x + {left}) * {layer.column} + p] = in[(p * {height} + row) * {width} + x];"
        fetch = loops({"p": planes, "x": width}, copy)
    if not layer.geometry.is_padded:
        return fetch
    first = 0 if left else f"inside ? {width} : 0"
    advance = f"x += inside && x == {left - 1} ? {width + 1} : 1" if left else "x++"
    each_border_pixel = f"for (long x = {first}; x < {layer.padded_width}; {advance})"
    border = block(each_border_pixel, loop("p", planes, f"line[x * {layer.column} + p] = {_background(layer)};"))
    return "\n".join([f"int inside = row >= 0 && row < {height};", border, block("if (inside)", fetch)])


def _background(layer: ImageLayer) -> str:
    """Returns the value in the borders, which for a maximum is the lowest that there is."""
    if layer.kind == CType.FLOAT:
        return literal(layer.window.background if isinstance(layer.window, Conv) else -math.inf)
    return str(layer.window.background if isinstance(layer.window, Conv) else 0)
