"""ONNX nodes for each stage. Register a new stage with `@nodes.register`.

A graph runs all its nodes on all rows, so trees and cascades give their early exits' answers but do all the work.
"""

from collections.abc import Callable
from functools import reduce, singledispatch
from typing import Any

import numpy as np
import torch

from ecc import stages
from ecc.errors import EccError
from ecc.exports.onnx import integer_spectrogram, integer_statistics, integers, signals, trees
from ecc.exports.onnx.graph import Graph
from ecc.stages import Stage, integer
from ecc.stages.elementwise import BLANK, EXP_FLOOR, TINY, MarkBlanks
from ecc.stages.linear import Weighted
from ecc.stages.search import ROUNDING, distance_products
from ecc.stages.signal import IntSpectrogram, IntStatistics


@singledispatch
def nodes(stage: Stage, g: Graph, x: str) -> str:
    """Adds the nodes of `stage` on the flat rows `x`."""
    match stage:
        case stages.Chain():
            for part in stage.stages:
                x = nodes(part, g, x)
            return x
        case stages.Affine():
            return _finish(stage, g, g.MatMul(x, g.float(stage.weight.T)))
        case stages.SparseAffine():  # runtimes multiply dense matrices faster
            weight = stage.replace(step=None).dense().to(stage.weight.dtype)
            return nodes(stages.Affine(weight, stage.bias, stage.step), g, x)
        case stages.Scale():
            x = x if stage.gain is None else g.Mul(x, stage.gain)
            return x if stage.shift is None else g.Add(x, stage.shift)
        case stages.Select():
            return g.Gather(x, stage.columns, axis=1)
        case stages.Activation(function="exp"):
            return g.Exp(g.Max(g.Mul(x, float(stage.amount)), EXP_FLOOR))
        case stages.Activation(function="pow"):
            return g.Pow(x, float(stage.amount))
        case stages.Activation(function="step"):
            return g.float(g.Greater(x, 0.0))
        case stages.Activation():
            return g.node(stage.function.capitalize(), x)
        case stages.Normalise():
            x = g.Pad(x, [0, 0, 0, 1], float(stage.extra)) if stage.extra else x
            return g.Div(x, g.Sqrt(g.Add(g.squares(x), TINY)))
        case stages.Powers():
            return g.Concat(*(g.Pow(x, float(power + 1)) for power in range(stage.degree)), axis=1)
        case stages.SumSquares():
            return g.Sub(stage.bias, g.Flatten(g.squares(g.Reshape(x, [0, len(stage.bias), stage.size]))))
        case stages.Maxima():
            return g.ReduceMax(g.Reshape(x, [0, stage.runs, stage.size]), axes=[2], keepdims=0)
        case stages.Conv():
            borders = [0, 0, stage.padding, stage.padding] * 2
            images = g.Pad(g.Reshape(x, [0, *stage.shape]), borders, float(stage.background))
            sums = g.Conv(images, g.float(stage.spread(stage.weight)), strides=[stage.stride] * 2)
            return g.Flatten(_finish(stage, g, sums))
        case stages.Pool():
            pool = g.AveragePool if stage.function == "mean" else g.MaxPool
            tile = [stage.size] * 2
            return g.Flatten(pool(g.Reshape(x, [0, *stage.shape]), kernel_shape=tile, strides=tile))
        case stages.Distances():
            norm = g.squares(x)
            squares = g.Add(nodes(stage.products, g, x), norm)
            return g.Where(g.Greater(squares, g.Mul(norm, ROUNDING)), squares, 0.0)
        case stages.Neighbours():
            nearest = g.TopK(nodes(stage.products, g, x), [stage.k], largest=0, outputs=2)[1]
            return g.ReduceSum(g.one_hot(g.Gather(stage.labels, nearest), stage.classes), [1], keepdims=0)
        case stages.Aesa():  # its search only skips vectors that cannot vote
            plain = stages.Neighbours(distance_products(stage.vectors), stage.labels, stage.k, stage.classes)
            return nodes(plain, g, x)
        case stages.Parallel():
            results = [nodes(path, g, x) for path in stage.paths]
            return g.Concat(*results, axis=1) if stage.side_by_side else reduce(g.Add, results)
        case stages.Sum():
            return reduce(g.Add, [g.Mul(nodes(member, g, x), gain) for member, gain in zip(stage.members, stage.gains)])
    raise EccError(
        f"The stage {type(stage).__name__} has no ONNX form. docs/adding-a-model.md says how to give it one."
    )


def _finish(stage: Weighted, g: Graph, sums: str) -> str:
    sums = sums if stage.step is None else g.Mul(sums, stage.step)
    return sums if stage.bias is None else g.Add(sums, stage.bias)


def _encode(stage: stages.Encode, g: Graph, x: str) -> str:
    def is_blank(values: str) -> str:
        return g.Equal(values, BLANK) if g.integer else g.IsNaN(values)

    parts = []
    if len(stage.plain):
        parts.append(g.Gather(x, stage.plain, axis=1))
    if len(stage.blank):
        values = g.Gather(x, stage.blank, axis=1)
        parts.append(g.Where(is_blank(values), stage.fill, values))
    if len(stage.coded):
        parts.append(g.number(g.Equal(g.Gather(x, stage.coded, axis=1), stage.codes)))
    if len(stage.flagged):
        parts.append(g.number(is_blank(g.Gather(x, stage.flagged, axis=1))))
    return g.Concat(*parts, axis=1)


def _mark_blanks(stage: MarkBlanks, g: Graph, x: str) -> str:
    columns = stage.columns.cpu()
    if stage.levels is None:
        markers = torch.full((stage.size,), np.nan).index_fill(0, columns, stage.marker)
        return g.Where(g.Equal(x, markers), np.nan, x)
    levels = torch.full((stage.size,), BLANK).index_copy(0, columns, stage.levels.cpu())
    return g.Where(g.Equal(x, levels), BLANK, x)


def _cascade(stage: stages.Cascade, g: Graph, x: str) -> str:
    answer = g.Mul(nodes(stage.members[-1], g, x), stage.gains[-1])
    for i in reversed(range(len(stage.thresholds))):
        scores = nodes(stage.members[i], g, x)
        unsure = g.Less(g.margin(scores), stage.thresholds[i])
        answer = g.Where(unsure, answer, g.Mul(scores, stage.gains[i]))
    return answer


_BUILDERS: dict[type, Callable[[Any, Graph, str], str]] = {
    stages.Cascade: _cascade,
    stages.Conv1d: signals.convolution,
    stages.Encode: _encode,
    stages.Forest: trees.forest,
    stages.Pad1d: signals.padding,
    stages.Pool1d: signals.pooling,
    stages.Spectrogram: signals.spectrogram,
    stages.Statistics: signals.statistics,
    stages.Trees: trees.trees,
    MarkBlanks: _mark_blanks,
    IntSpectrogram: integer_spectrogram.spectrogram,
    IntStatistics: integer_statistics.statistics,
    integer.Dequantise: integers.dequantise,
    integer.Expand: integers.expand,
    integer.IntDistances: integers.distances,
    integer.IntNeighbours: integers.neighbours,
    integer.IntNormalise: integers.normalise,
    integer.IntPool: integers.pool,
    integer.IntPowers: integers.powers,
    integer.IntProducts: integers.products,
    integer.Lookup: integers.lookup,
    integer.Quantise: integers.quantise,
    integer.Rescale: integers.rescale,
}
for _kind, _builder in _BUILDERS.items():
    nodes.register(_kind, _builder)
