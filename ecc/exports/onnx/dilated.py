"""ONNX nodes for the counts of dilated kernels. Their sums are whole numbers that float32 holds exactly."""

import numpy as np
import torch

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.registry import nodes
from ecc.stages.signal.dilated import MIDDLE, MOST_LEVEL, TAPS, DilatedCounts, kernel_weights


@nodes.register
def dilated_counts(stage: DilatedCounts, g: Graph, x: str) -> str:
    x = g.Reshape(x, [0, *stage.shape])
    levels = g.float(x) if g.integer else _rounded(stage, g, x)
    # The weights sum to zero, so taking the fill from every level changes no sum, and lets zeros pad.
    padded = g.Pad(g.Sub(levels, stage.fills.float()[:, None]), [0, 0, stage.reach, 0, 0, stage.reach])
    counts = []
    for sweep, features in stage.plan:
        channel = g.Gather(padded, sweep.channel, axis=1)
        first = stage.reach + sweep.start - MIDDLE * sweep.dilation
        taps = g.windows(g.Slice(channel, [first], [2**31], [1]), sweep.span, TAPS, 1, sweep.dilation)
        if sweep.differenced:
            earlier = g.windows(g.Slice(channel, [first - 1], [2**31], [1]), sweep.span, TAPS, 1, sweep.dilation)
            taps = g.Sub(taps, earlier)
        sums = g.MatMul(taps, g.float(kernel_weights(stage.kernels[features]).T.to(torch.int8)))
        above = g.Greater(sums, stage.thresholds[features].float())
        counts.append(g.ReduceSum(g.float(above), [1], keepdims=0))
    return g.number(g.Concat(*counts, axis=1))


def _rounded(stage: DilatedCounts, g: Graph, x: str) -> str:
    levels = g.Div(g.Sub(x, np.array(stage.offsets)[:, None]), np.array(stage.steps)[:, None])
    levels = g.Clip(levels, float(-MOST_LEVEL), float(MOST_LEVEL))
    return g.float(g.long(g.Add(levels, g.Where(g.Less(levels, 0.0), -0.5, 0.5))))
