"""ONNX nodes for the stages whose work grows only with the number of features."""

import numpy as np
import torch

from ecc import stages
from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.registry import nodes
from ecc.stages.elementwise import BLANK, EXP_FLOOR, TINY, MarkBlanks


@nodes.register
def scale(stage: stages.Scale, g: Graph, x: str) -> str:
    x = x if stage.gain is None else g.Mul(x, stage.gain)
    return x if stage.shift is None else g.Add(x, stage.shift)


@nodes.register
def select(stage: stages.Select, g: Graph, x: str) -> str:
    return g.Gather(x, stage.columns, axis=1)


@nodes.register
def encode(stage: stages.Encode, g: Graph, x: str) -> str:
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


@nodes.register
def mark_blanks(stage: MarkBlanks, g: Graph, x: str) -> str:
    columns = stage.columns.cpu()
    if stage.levels is None:
        markers = torch.full((stage.size,), np.nan).index_fill(0, columns, stage.marker)
        return g.Where(g.Equal(x, markers), np.nan, x)
    levels = torch.full((stage.size,), BLANK).index_copy(0, columns, stage.levels.cpu())
    return g.Where(g.Equal(x, levels), BLANK, x)


@nodes.register
def activation(stage: stages.Activation, g: Graph, x: str) -> str:
    match stage.function:
        case "exp":
            return g.Exp(g.Max(g.Mul(x, float(stage.amount)), EXP_FLOOR))
        case "pow":
            return g.Pow(x, float(stage.amount))
        case "relu6":
            return g.Clip(x, 0.0, 6.0)
        case "leaky_relu":
            return g.LeakyRelu(x, alpha=float(stage.amount))
        case "hardsigmoid":
            return g.HardSigmoid(x, alpha=1 / 6)
        case "hardswish":
            return g.HardSwish(x)
        case "step":
            return g.float(g.Greater(x, 0.0))
    return g.node(stage.function.capitalize(), x)


@nodes.register
def normalise(stage: stages.Normalise, g: Graph, x: str) -> str:
    if stage.extra:
        x = g.Pad(x, [0, 0, 0, 1], float(stage.extra))
    return g.Div(x, g.Sqrt(g.Add(g.squares(x), TINY)))


@nodes.register
def powers(stage: stages.Powers, g: Graph, x: str) -> str:
    return g.Concat(*(g.Pow(x, float(power)) for power in range(1, stage.degree + 1)), axis=1)


@nodes.register
def sum_squares(stage: stages.SumSquares, g: Graph, x: str) -> str:
    by_class = g.Reshape(x, [0, len(stage.bias), stage.size])
    return g.Sub(stage.bias, g.Flatten(g.squares(by_class)))


@nodes.register
def maxima(stage: stages.Maxima, g: Graph, x: str) -> str:
    return g.ReduceMax(g.Reshape(x, [0, stage.runs, stage.size]), axes=[2], keepdims=0)
