"""ONNX nodes for the stages on signals."""

import math

import torch

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.products import finished
from ecc.exports.onnx.registry import nodes
from ecc.stages import Conv1d, Pad1d, Pool1d, Spectrogram, Statistics
from ecc.stages.signal.statistics import Statistic, StatisticKind


@nodes.register
def convolution(stage: Conv1d, g: Graph, x: str) -> str:
    geometry = {"strides": [stage.stride], "dilations": [stage.dilation], "group": stage.groups}
    sums = g.Conv(g.Reshape(x, [0, *stage.shape]), g.float(stage.weight), **geometry)
    return g.Flatten(finished(stage, g, sums))


@nodes.register
def padding(stage: Pad1d, g: Graph, x: str) -> str:
    border = stage(stage.values.new_zeros(1, math.prod(stage.shape)))
    padded = g.Pad(g.Reshape(x, [0, *stage.shape]), [0, 0, stage.before, 0, 0, stage.after])
    return g.Flatten(g.Add(padded, g.table(border)))


@nodes.register
def pooling(stage: Pool1d, g: Graph, x: str) -> str:
    x = g.Reshape(x, [0, *stage.shape])
    if g.integer:  # ONNX's own poolings take no int64
        runs = g.windows(x, stage.out_shape[1], stage.size, stage.stride)
        return g.Flatten(g.ReduceMax(runs, axes=[3]) if stage.function == "max" else g.sum(runs))
    pool = g.MaxPool if stage.function == "max" else g.AveragePool
    x = g.Flatten(pool(x, kernel_shape=[stage.size], strides=[stage.stride]))
    return g.Mul(x, float(stage.size)) if stage.function == "sum" else x


@nodes.register
def spectrogram(stage: Spectrogram, g: Graph, x: str) -> str:
    """Does the transform as a matrix product, which every runtime has."""
    channels = g.Gather(g.Reshape(x, [0, *stage.shape]), stage.channels, axis=1)
    frames = g.windows(channels, stage.frames, stage.frame, stage.stride)
    if stage.centred:
        frames = g.Sub(frames, g.ReduceMean(frames, axes=[3]))
    waves = torch.view_as_real(torch.fft.rfft(torch.diag(2 * stage.taper.double()))).flatten(1)
    spectrum = g.MatMul(frames, waves)  # each frequency's real part, and then its imaginary one
    band_weights = stage.bands.dense().T.repeat_interleave(2, dim=0)
    bands = g.Max(g.MatMul(g.Mul(spectrum, spectrum), band_weights), stage.floors[:, None, None])
    decibels = g.Mul(g.Log(bands), 10 / math.log(10))
    return g.Flatten(g.Transpose(decibels, perm=[0, 1, 3, 2]))


@nodes.register
def statistics(stage: Statistics, g: Graph, x: str) -> str:
    n = stage.shape[1]
    x = g.Reshape(x, [0, *stage.shape])
    floors = torch.tensor(stage.steps)[:, None] / 4  # nothing below a quarter of a step counts
    mean = g.ReduceMean(x, axes=[2])
    centred = g.Sub(x, mean)
    variance = g.Add(g.ReduceMean(g.Mul(centred, centred), axes=[2]), floors**2)
    scaled = g.Div(centred, g.Sqrt(variance))

    def part(values: str, channel: int, start: int = 0, end: int = n) -> str:
        return g.Slice(values, [channel, start], [channel + 1, end], [1, 2])

    def value(statistic: Statistic) -> str:
        channel = statistic.channel
        match statistic.kind:
            case StatisticKind.MEAN:
                return part(mean, channel)
            case StatisticKind.MIN:
                return g.ReduceMin(part(x, channel), axes=[2])
            case StatisticKind.MAX:
                return g.ReduceMax(part(x, channel), axes=[2])
            case StatisticKind.CHANGE:
                changes = g.ReduceL1(g.Sub(part(x, channel, start=1), part(x, channel, end=n - 1)), axes=[2])
                return g.Log(g.Add(g.Div(changes, float(n)), floors[channel]))
            case StatisticKind.VARIANCE:
                return g.Log(part(variance, channel))
            case StatisticKind.SKEW:
                return g.ReduceMean(g.Pow(part(scaled, channel), 3.0), axes=[2])
            case StatisticKind.KURTOSIS:
                return g.Log(g.Add(g.ReduceMean(g.Pow(part(scaled, channel), 4.0), axes=[2]), 1.0))
        back = max(-statistic.lag, 0)
        ahead = max(statistic.lag, 0)
        products = g.Mul(part(scaled, channel, back, n - ahead), part(scaled, statistic.other, ahead, n - back))
        return g.Div(g.ReduceSum(products, [2]), float(n))

    return g.Flatten(g.Concat(*map(value, stage.wanted), axis=1))
