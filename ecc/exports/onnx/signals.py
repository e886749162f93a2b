"""ONNX nodes for the stages on signals."""

import math

import torch

from ecc.exports.onnx.graph import Graph
from ecc.stages import Conv1d, Pad1d, Pool1d, Spectrogram, Statistics
from ecc.stages.signal.statistics import Kind, Statistic


def convolution(stage: Conv1d, g: Graph, x: str) -> str:
    geometry = {"strides": [stage.stride], "dilations": [stage.dilation], "group": stage.groups}
    x = g.Conv(g.Reshape(x, [0, *stage.shape]), g.float(stage.weight), **geometry)
    x = x if stage.step is None else g.Mul(x, stage.step)
    return g.Flatten(x if stage.bias is None else g.Add(x, stage.bias))


def padding(stage: Pad1d, g: Graph, x: str) -> str:
    border = stage(stage.values.new_zeros(1, math.prod(stage.shape)))
    padded = g.Pad(g.Reshape(x, [0, *stage.shape]), [0, 0, stage.before, 0, 0, stage.after])
    return g.Flatten(g.Add(padded, g.table(border)))


def pooling(stage: Pool1d, g: Graph, x: str) -> str:
    x = g.Reshape(x, [0, *stage.shape])
    if g.integer:  # ONNX's own poolings take no int64
        runs = g.windows(x, stage.out_shape[1], stage.size, stage.stride)
        return g.Flatten(g.ReduceMax(runs, axes=[3]) if stage.function == "max" else g.sum(runs))
    pool = g.MaxPool if stage.function == "max" else g.AveragePool
    x = g.Flatten(pool(x, kernel_shape=[stage.size], strides=[stage.stride]))
    return g.Mul(x, float(stage.size)) if stage.function == "sum" else x


def spectrogram(stage: Spectrogram, g: Graph, x: str) -> str:
    """The transform is a matrix product, which every runtime has."""
    channels = g.Gather(g.Reshape(x, [0, *stage.shape]), stage.channels, axis=1)
    x = g.windows(channels, stage.frames, stage.frame, stage.stride)
    x = g.Sub(x, g.ReduceMean(x, axes=[3])) if stage.centred else x
    waves = torch.view_as_real(torch.fft.rfft(torch.diag(2 * stage.taper.double()))).flatten(1)
    power = g.Mul(parts := g.MatMul(x, waves), parts)
    bands = g.Max(g.MatMul(power, stage.bands.dense().T.repeat_interleave(2, dim=0)), stage.floors[:, None, None])
    return g.Flatten(g.Transpose(g.Mul(g.Log(bands), 10 / math.log(10)), perm=[0, 1, 3, 2]))


def statistics(stage: Statistics, g: Graph, x: str) -> str:
    n, x = stage.shape[1], g.Reshape(x, [0, *stage.shape])
    floors = torch.tensor(stage.steps)[:, None] / 4
    centred = g.Sub(x, mean := g.ReduceMean(x, axes=[2]))
    variance = g.Add(g.ReduceMean(g.Mul(centred, centred), axes=[2]), floors**2)
    scaled = g.Div(centred, g.Sqrt(variance))

    def part(values: str, channel: int, start: int = 0, end: int = n) -> str:
        return g.Slice(values, [channel, start], [channel + 1, end], [1, 2])

    def value(statistic: Statistic) -> str:
        a, back, ahead = statistic.channel, max(-statistic.lag, 0), max(statistic.lag, 0)
        match statistic.kind:
            case Kind.MEAN:
                return part(mean, a)
            case Kind.MIN | Kind.MAX:
                return (g.ReduceMin if statistic.kind == Kind.MIN else g.ReduceMax)(part(x, a), axes=[2])
            case Kind.CHANGE:
                changes = g.ReduceL1(g.Sub(part(x, a, 1), part(x, a, 0, n - 1)), axes=[2])
                return g.Log(g.Add(g.Div(changes, float(n)), floors[a]))
            case Kind.VARIANCE:
                return g.Log(part(variance, a))
            case Kind.SKEW:
                return g.ReduceMean(g.Pow(part(scaled, a), 3.0), axes=[2])
            case Kind.KURTOSIS:
                return g.Log(g.Add(g.ReduceMean(g.Pow(part(scaled, a), 4.0), axes=[2]), 1.0))
        products = g.Mul(part(scaled, a, back, n - ahead), part(scaled, statistic.other, ahead, n - back))
        return g.Div(g.ReduceSum(products, [2]), float(n))

    return g.Flatten(g.Concat(*map(value, stage.wanted), axis=1))
