"""C for window statistics in integers."""

from collections.abc import Iterator

from ecc.exports.c.registry import emit
from ecc.exports.c.signals.logarithm import add_whole_log2
from ecc.exports.c.signals.statistics import StatisticsWriter
from ecc.exports.c.text import loop, snippet
from ecc.exports.c.writer import Routine, Row, Writer
from ecc.stages.signal import IntStatistics
from ecc.stages.signal.logarithm import OCTAVE
from ecc.stages.signal.statistics import CORRELATION_BITS, FINE, SKEW_BITS, Statistic, StatisticKind

RAISED_BY = 2**15  # makes any 16-bit reading positive


@emit.register
def statistics(stage: IntStatistics, c: Writer, row: Row) -> Routine:
    return IntStatisticsWriter(stage, c).routine(row)


class IntStatisticsWriter(StatisticsWriter):
    """Writes what `IntStatistics` does. Means are in sixteenths, and centred readings are shifted to fit a byte."""

    reading_type = "int16_t"
    centred_type = "int8_t"
    sum_type = "int32_t"
    unsigned_type = "uint32_t"
    stage: IntStatistics

    def summaries(self) -> Iterator[str]:
        if count := len(self.stage.centred):
            yield from (f"int16_t low[{count}];", f"int16_t high[{count}];", f"uint8_t shift[{count}];")
        for channel in self.stage.averaged:
            mean = self._mean_function()
            if channel in self.stage.centred:
                yield self._summary(channel, mean)
            else:
                yield f"{self.kept('mean', channel)} = {mean}({self.sum_of_readings(channel)});"

    def _mean_function(self) -> str:
        """Adds the function from a sum to its mean. It raises the sum until it is positive, so as to round down."""
        n = self.n
        return self.function(
            "mean",
            "In sixteenths.",
            "int32_t {}(int32_t sum)",
            f"uint32_t raised = (uint32_t)sum + {n * RAISED_BY}UL;",
            f"return (int32_t)(raised / {n} * 16 + raised % {n} * 16 / {n}) - {16 * RAISED_BY}L;",
        )

    def _summary(self, channel: int, mean_function: str) -> str:
        name = self.function(
            "summary",
            "Notes the mean and the extremes, and gives the shift that makes bytes of the centred readings.",
            "uint8_t {}(const int16_t *x, int32_t *mean, int16_t *lowest, int16_t *highest)",
            snippet("summary.c", n=self.n, mean=mean_function),
        )
        results = ", ".join(f"&{self.kept(array, channel)}" for array in ("mean", "low", "high"))
        return f"{self.kept('shift', channel)} = {name}({self.readings(channel)}, {results});"

    def centring(self, channel: int, buffer: str) -> str:
        name = self.function(
            "centre",
            "The readings less their mean.",
            "void {}(const int16_t *x, int32_t mean, int shift, int8_t *centred)",
            "mean -= (1 << shift) >> 1;",
            loop("i", self.n, "centred[i] = (int8_t)(((int32_t)x[i] * 16 - mean) >> shift);"),
        )
        mean = self.kept("mean", channel)
        return f"{name}({self.readings(channel)}, {mean}, {self.kept('shift', channel)}, {buffer});"

    def spreads(self, channel: int, buffer: str) -> Iterator[str]:
        self.c.helper(snippet("root.c"))
        energy = self.kept("energy", channel)
        floor = f"(int32_t)({16 * self.n}L >> 2 * {self.kept('shift', channel)})"
        yield f"{energy} = {self.sum_of_products(buffer, buffer)} + {floor};"
        yield f"{self.kept('root', channel)} = (int32_t)square_root((uint32_t){energy} << {2 * self.stage.root_bits});"

    def value(self, statistic: Statistic) -> str:
        channel = statistic.channel
        if statistic.kind in (StatisticKind.CHANGE, StatisticKind.VARIANCE, StatisticKind.KURTOSIS):
            add_whole_log2(self.c)
        match statistic.kind:
            case StatisticKind.MEAN:
                return f"{self.kept('mean', channel)} >> {FINE - 2}"
            case StatisticKind.MIN | StatisticKind.MAX if channel in self.stage.centred:  # its summary has found them
                return self.kept("low" if statistic.kind == StatisticKind.MIN else "high", channel)
            case StatisticKind.MIN | StatisticKind.MAX:
                return self.extreme(statistic)
            case StatisticKind.CHANGE:
                return f"whole_log2({self.sum_of_changes(channel)} + {(self.n + 3) // 4})"
            case StatisticKind.VARIANCE:
                return f"whole_log2({self.kept('energy', channel)}) + {2 * OCTAVE} * {self.kept('shift', channel)}"
            case StatisticKind.SKEW:
                return self._skew(channel)
            case StatisticKind.KURTOSIS:
                return self._kurtosis(channel)
        return self._correlation(statistic)

    def _sum_of_powers(self, stem: str, factor: str, signed: bool) -> str:
        """Returns a call that sums each centred reading's shortened square times the `factor`."""
        square = f"int32_t square = (centred[i] * centred[i]) >> {self.stage.dropped_bits};"
        add = f"sum += square * {factor};"
        return self.summing(stem, "Their sum.", "const int8_t *centred", square, add, signed=signed) + "(first)"

    def _skew(self, channel: int) -> str:
        cubes = self._sum_of_powers("cubes", "centred[i]", signed=True)
        return f"{cubes} / (({self.kept('energy', channel)} >> 8) + 1) * {2**SKEW_BITS} / {self.kept('root', channel)}"

    def _kurtosis(self, channel: int) -> str:
        fourth_powers = self._sum_of_powers("fourth_powers", "square", signed=False)
        energy = self.kept("energy", channel)
        shortened = f"({energy} >> {self.stage.dropped_bits})"
        floor = f"(uint32_t)({shortened} / {self.n}) * (uint32_t){shortened}"
        return f"whole_log2({fourth_powers} + {floor}) - 2 * whole_log2({energy})"

    def _correlation(self, statistic: Statistic) -> str:
        name = self.function(
            "correlation",
            "A sum of products over two roots.",
            "int32_t {}(int32_t sum, int32_t a, int32_t b)",
            f"return sum * {4**self.stage.root_bits} / (((a * b) >> {CORRELATION_BITS}) + 1);",
        )
        roots = f"{self.kept('root', statistic.channel)}, {self.kept('root', statistic.other)}"
        return f"{name}({self.lagged_products(statistic)}, {roots})"
