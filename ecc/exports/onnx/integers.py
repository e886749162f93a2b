"""ONNX nodes for the stages of `ecc/stages/integer/`. They give the very integers that Python does."""

from functools import reduce, singledispatch

import torch
from onnx import TensorProto

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.products import padded_images
from ecc.exports.onnx.registry import nodes
from ecc.stages import Conv, Conv1d
from ecc.stages.elementwise import BLANK
from ecc.stages.integer import (
    Dequantise,
    Expand,
    FineRescale,
    IntAdd,
    IntDistances,
    IntNeighbours,
    IntNormalise,
    IntPool,
    IntPowers,
    IntProducts,
    Lookup,
    Quantise,
    Rescale,
)
from ecc.stages.integer.pointwise import MOST_LEVEL, MOST_SHIFT
from ecc.stages.integer.rows import FRACTION, MEAN_SHIFT, RECIPROCAL_BITS
from ecc.stages.linear import Weighted

ZERO_POINT = 128  # of a convolution's weights. Runtimes may saturate sums of products of signed and unsigned bytes.


@nodes.register
def quantise(stage: Quantise, g: Graph, x: str) -> str:
    g.integer = True
    levels = g.Div(g.Sub(x, stage.offset), stage.scale)
    if stage.bits is not None:
        levels = _compressed(g, levels, (1 << stage.bits).float())
    levels = g.Clip(levels, float(stage.low), float(stage.high))
    twice = g.long(g.Mul(g.Where(g.IsNaN(x), float(BLANK), levels), 2.0))
    return g.Div(g.Add(twice, g.Sign(twice)), 2)


def _compressed(g: Graph, steps: str, octave: torch.Tensor) -> str:
    """Moves values onto growing steps. It finds the number of halvings bit by bit."""
    size = g.Abs(steps)
    added = g.constant(0.0)
    for halvings in (64, 32, 16, 8, 4, 2, 1):
        large = g.GreaterOrEqual(size, octave * 2.0**halvings)
        size = g.Where(large, g.Mul(size, 2.0**-halvings), size)
        added = g.Add(added, g.Mul(g.float(large), octave * halvings))
    return g.Mul(g.Sign(steps), g.Add(size, added))


@nodes.register
def dequantise(stage: Dequantise, g: Graph, x: str) -> str:
    g.integer = False
    return g.Mul(g.float(x), stage.unit)


@nodes.register
def expand(stage: Expand, g: Graph, x: str) -> str:
    octave = 1 << stage.bits
    doublings = g.Max(g.Sub(g.Div(g.Abs(x), octave), 1), 0)
    mantissa = g.Sub(g.Abs(x), g.Mul(doublings, octave))
    times = g.two_to_the(g.Clip(g.Sub(doublings, stage.shift), 0, MOST_SHIFT))
    divisor = g.two_to_the(g.Clip(g.Sub(stage.shift, doublings), 0, MOST_SHIFT))
    size = g.Div(g.Add(g.Mul(mantissa, times), g.Div(divisor, 2)), divisor)
    levels = g.Clip(g.Add(g.Mul(g.Sign(x), size), stage.offset), -MOST_LEVEL, MOST_LEVEL)
    return g.Where(g.Equal(x, BLANK), x, levels)


@nodes.register
def rescale(stage: Rescale, g: Graph, x: str) -> str:
    x = g.Reshape(x, [0, stage.planes, stage.size // stage.planes])
    if stage.reach is not None:
        x = g.Clip(x, -stage.reach, stage.reach)
    if stage.drop:
        x = g.shift_right(x, stage.drop)
    x = g.shift_right(g.Add(g.Mul(x, stage.multiplier), stage.offset), stage.shift)
    return g.Flatten(g.Clip(x, stage.low, stage.high))


@nodes.register
def fine_rescale(stage: FineRescale, g: Graph, x: str) -> str:
    x = g.Add(g.Reshape(x, [0, stage.planes, stage.size // stage.planes]), stage.bias)
    halves = g.shift_right(g.Mul(x, stage.multiplier << stage.lift), 32 + stage.shift)
    return g.Flatten(g.Clip(g.shift_right(g.Add(halves, 2 * stage.zero + 1), 1), stage.low, stage.high))


@nodes.register
def lookup(stage: Lookup, g: Graph, x: str) -> str:
    table = g.table(stage.table)
    if not stage.shift:
        return g.Gather(table, x)
    place = g.shift_right(x, stage.shift)
    below = g.Gather(table, place)
    above = g.Gather(table, g.Add(place, 1))
    rise = g.Mul(g.Sub(above, below), g.Mod(x, 2**stage.shift))
    return g.Add(below, g.shift_right(g.Add(rise, 2 ** (stage.shift - 1)), stage.shift))


@nodes.register
def products(stage: IntProducts, g: Graph, x: str) -> str:
    sums = _sums(stage.layer, g, x)
    return sums if stage.rescale is None else nodes(stage.rescale, g, sums)


@nodes.register
def addition(stage: IntAdd, g: Graph, x: str) -> str:
    sums = reduce(g.Add, [g.Mul(nodes(path, g, x), gain) for path, gain in zip(stage.paths, stage.gains)])
    return sums if stage.rescale is None else nodes(stage.rescale, g, sums)


@singledispatch
def _sums(layer: Weighted, g: Graph, x: str) -> str:
    """Adds the nodes for a layer's integer sums, by default as one matrix product."""
    return g.whole_product(x, layer.dense().T.to(torch.int8))


@_sums.register
def _over_images(layer: Conv, g: Graph, x: str) -> str:
    """Convolves images, which are always bytes."""
    images = padded_images(layer, g, x, int(layer.background))
    weight = (layer.spread(layer.weight).short() + ZERO_POINT).to(torch.uint8)
    zero_points = torch.tensor([0, ZERO_POINT], dtype=torch.uint8)
    strides = layer.window_geometry.stride
    sums = g.ConvInteger(g.Cast(images, to=TensorProto.UINT8), weight, *zero_points, strides=strides)
    return g.Flatten(g.long(sums))


@_sums.register
def _along_time(layer: Conv1d, g: Graph, x: str) -> str:
    """Convolves 16-bit values, for which ONNX has no operator, as one matrix product for each group of channels."""
    channels, length = layer.out_shape
    windows = g.windows(g.Reshape(x, [0, *layer.shape]), length, layer.taps, layer.stride, layer.dilation)
    columns = g.Reshape(g.Transpose(windows, perm=[0, 1, 3, 2]), [0, layer.groups, -1, length])
    return g.Flatten(g.whole_product(layer.weight.reshape(layer.groups, channels // layer.groups, -1), columns))


@nodes.register
def distances(stage: IntDistances, g: Graph, x: str) -> str:
    codes = (stage.weight.short() + 2 ** (stage.bits - 1)).to(torch.uint8)
    crossed = g.Mul(g.whole_product(x, codes.T), -2 * stage.spacing)
    squares = g.Add(g.Add(crossed, g.table(stage.norms)), g.squares(x))
    return squares if stage.rescale is None else nodes(stage.rescale, g, squares)


@nodes.register
def neighbours(stage: IntNeighbours, g: Graph, x: str) -> str:
    # Of equal distances, TopK takes the earlier, as the stage does.
    _, nearest = g.TopK(distances(stage.distances, g, x), [stage.k], largest=0, outputs=2)
    return g.votes(g.Gather(g.table(stage.labels), nearest), stage.classes)


@nodes.register
def pool(stage: IntPool, g: Graph, x: str) -> str:
    window = stage.window_geometry
    _, height, width = stage.pool.out_shape
    by_column = g.windows(padded_images(stage.pool, g, x, 0), width, window.size[1], window.stride[1])
    by_row = g.windows(g.Transpose(by_column, perm=[0, 1, 3, 4, 2]), height, window.size[0], window.stride[0])
    tiles = g.Transpose(by_row, perm=[0, 1, 4, 5, 2, 3])
    if stage.pool.function == "max":
        return g.Flatten(g.ReduceMax(tiles, axes=[3, 5]))
    sums = g.Flatten(g.ReduceSum(tiles, [3, 5]))
    if stage.rescale is not None:
        return nodes(stage.rescale, g, sums)
    return g.shift_right(g.Add(g.Mul(sums, stage.reciprocal), 2 ** (MEAN_SHIFT - 1)), MEAN_SHIFT)


@nodes.register
def normalise(stage: IntNormalise, g: Graph, x: str) -> str:
    if stage.extra:
        x = g.Pad(x, [0, 0, 0, 1], stage.extra)
    length = g.Add(g.whole_root(g.squares(x)), 1)
    return g.shift_right(g.Mul(x, g.Div(2**RECIPROCAL_BITS, length)), RECIPROCAL_BITS - FRACTION)


@nodes.register
def powers(stage: IntPowers, g: Graph, x: str) -> str:
    parts = [x]
    for _ in range(stage.degree - 1):
        parts.append(g.shift_right(g.Mul(parts[-1], x), FRACTION))
    return g.Concat(*parts, axis=1)
