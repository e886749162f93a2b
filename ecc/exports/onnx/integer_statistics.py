"""ONNX nodes for a window's statistics in integers."""

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.integer_spectrogram import whole_log2
from ecc.exports.onnx.registry import nodes
from ecc.stages.signal import IntStatistics
from ecc.stages.signal.logarithm import OCTAVE
from ecc.stages.signal.statistics import CORRELATION_BITS, FINE, SKEW_BITS, Statistic, StatisticKind

LARGEST_CENTRED = 127  # centred readings are shifted to fit a signed byte


@nodes.register
def statistics(stage: IntStatistics, g: Graph, x: str) -> str:
    shared = _SharedNodes(stage, g, x)
    return g.Flatten(g.Concat(*map(shared.value, stage.wanted), axis=1))


class _SharedNodes:
    """Holds what the statistics share, for all channels at once: rows × channels × time, or × 1."""

    def __init__(self, stage: IntStatistics, g: Graph, x: str) -> None:
        self.stage = stage
        self.g = g
        self.n = stage.shape[1]
        self.x = g.Reshape(x, [0, *stage.shape])
        fine = g.Mul(self.x, 2**FINE)
        self.mean = g.floor_divide(g.sum(fine), self.n)
        deviations = g.Sub(fine, self.mean)
        self.shift = g.bit_length(g.Div(g.ReduceMax(g.Abs(deviations), axes=[2]), LARGEST_CENTRED))
        self.centred = g.shift_right(g.Add(deviations, g.Div(g.two_to_the(self.shift), 2)), self.shift)
        floor = g.Div(16 * self.n, g.two_to_the(g.Mul(self.shift, 2)))
        self.energy = g.Add(g.squares(self.centred), floor)
        self.root = g.whole_root(g.Mul(self.energy, 4**stage.root_bits))

    def value(self, statistic: Statistic) -> str:
        g = self.g
        channel = statistic.channel
        match statistic.kind:
            case StatisticKind.MEAN:
                return g.shift_right(self._part(self.mean, channel), FINE - 2)
            case StatisticKind.MIN:
                return g.ReduceMin(self._part(self.x, channel), axes=[2])
            case StatisticKind.MAX:
                return g.ReduceMax(self._part(self.x, channel), axes=[2])
            case StatisticKind.CHANGE:
                changes = g.Sub(self._part(self.x, channel, start=1), self._part(self.x, channel, dropped=1))
                return whole_log2(g, g.Add(g.sum(g.Abs(changes)), (self.n + 3) // 4))
            case StatisticKind.VARIANCE:
                octaves = g.Mul(self._part(self.shift, channel), 2 * OCTAVE)
                return g.Add(whole_log2(g, self._part(self.energy, channel)), octaves)
            case StatisticKind.SKEW:
                return self._skew(channel)
            case StatisticKind.KURTOSIS:
                return self._kurtosis(channel)
        return self._correlation(statistic)

    def _part(self, values: str, channel: int, start: int = 0, dropped: int = 0) -> str:
        """Returns one channel from `start` on, less the `dropped` last readings."""
        return self.g.Slice(values, [channel, start], [channel + 1, self.n - dropped], [1, 2])

    def _squares(self, channel: int) -> str:
        centred = self._part(self.centred, channel)
        return self.g.shift_right(self.g.Mul(centred, centred), self.stage.dropped_bits)

    def _skew(self, channel: int) -> str:
        g = self.g
        cubes = g.sum(g.Mul(self._squares(channel), self._part(self.centred, channel)))
        ratio = g.Div(cubes, g.Add(g.shift_right(self._part(self.energy, channel), 8), 1))
        return g.Div(g.Mul(ratio, 2**SKEW_BITS), self._part(self.root, channel))

    def _kurtosis(self, channel: int) -> str:
        g = self.g
        energy = self._part(self.energy, channel)
        shortened = g.shift_right(energy, self.stage.dropped_bits)
        fourth_powers = g.Add(g.squares(self._squares(channel)), g.Mul(g.Div(shortened, self.n), shortened))
        return g.Sub(whole_log2(g, fourth_powers), g.Mul(whole_log2(g, energy), 2))

    def _correlation(self, statistic: Statistic) -> str:
        g = self.g
        back = max(-statistic.lag, 0)
        ahead = max(statistic.lag, 0)
        first = self._part(self.centred, statistic.channel, back, ahead)
        second = self._part(self.centred, statistic.other, ahead, back)
        roots = g.Mul(self._part(self.root, statistic.channel), self._part(self.root, statistic.other))
        products = g.Mul(g.sum(g.Mul(first, second)), 4**self.stage.root_bits)
        return g.Div(products, g.Add(g.shift_right(roots, CORRELATION_BITS), 1))
