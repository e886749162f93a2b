"""C for window statistics: a line for each, and only the functions that those lines call."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from ecc.exports.c.registry import emit
from ecc.exports.c.text import literal, loop
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Statistics
from ecc.stages.signal.statistics import Statistic, StatisticKind

BUFFERS = "first", "second"  # each holds one centred channel


@emit.register
def statistics(stage: Statistics, c: Writer, row: Row) -> Routine:
    return FloatStatisticsWriter(stage, c).routine(row)


class StatisticsWriter(ABC):
    """What the C for statistics has in common, in floats and in integers."""

    # The C types of a reading, a centred reading, a sum, and a sum that is never negative.
    reading_type: str
    centred_type: str
    sum_type: str
    unsigned_type: str

    def __init__(self, stage: Statistics, c: Writer) -> None:
        self.stage = stage
        self.c = c
        self.n = stage.shape[1]
        self._functions: dict[str, str] = {}  # their names, by stem

    @abstractmethod
    def summaries(self) -> Iterator[str]:
        """Yields the statements that find each channel's mean, and whatever else centring it takes."""

    @abstractmethod
    def centring(self, channel: int, buffer: str) -> str:
        """Returns the statement that puts the centred channel into the buffer."""

    @abstractmethod
    def spreads(self, channel: int, buffer: str) -> Iterator[str]:
        """Yields the statements that find the `energy` of the channel in the buffer, and its `root`."""

    @abstractmethod
    def value(self, statistic: Statistic) -> str:
        """Returns an expression for the statistic, whose channels are in the buffers if it needs them centred."""

    def routine(self, row: Row) -> Routine:
        buffers = len({buffer for _, loads in self.stage.plan() for buffer, _ in loads})
        buffer_bytes = Row(self.n, CType.FLOAT if row.kind == CType.FLOAT else CType.BYTE).bytes
        pointers = [
            f"{self.centred_type} *{name} = ({self.centred_type} *)(scratch + {number * buffer_bytes});"
            for number, name in enumerate(BUFFERS[:buffers])
        ]
        out = Row(len(self.stage.wanted), row.kind.wide)
        about = f"{out.size} statistics of a window."
        return self.c.routine("statistics", about, row, out, *pointers, *self._body(), scratch=buffers * buffer_bytes)

    def _body(self) -> Iterator[str]:
        stage = self.stage
        if stage.centred:
            yield f"{self.sum_type} energy[{len(stage.centred)}];"
            yield f"{self.sum_type} root[{len(stage.centred)}];"
        if stage.averaged:
            yield f"{self.sum_type} mean[{len(stage.averaged)}];"
        yield from self.summaries()
        with_spreads: set[int] = set()
        for place, (statistic, loads) in enumerate(stage.plan()):
            for buffer, channel in loads:
                yield self.centring(channel, BUFFERS[buffer])
                if channel not in with_spreads:
                    with_spreads.add(channel)
                    yield from self.spreads(channel, BUFFERS[buffer])
            yield f"out[{place}] = {self.value(statistic)};"
        if stage.centred:
            yield "(void)root;"

    def readings(self, channel: int) -> str:
        return f"in + {channel * self.n}"

    def kept(self, array: str, channel: int) -> str:
        """Returns the channel's entry in one of the local arrays."""
        channels = self.stage.averaged if array == "mean" else self.stage.centred
        return f"{array}[{channels.index(channel)}]"

    def function(self, stem: str, about: str, signature: str, *body: str) -> str:
        """Adds a function, unless it has one of this stem, and returns its name."""
        if stem not in self._functions:
            self._functions[stem] = self.c.function(stem, about, f"APART {signature}", *body)
        return self._functions[stem]

    def summing(self, stem: str, about: str, parameters: str, *adding: str, start: int = 0, signed: bool = True) -> str:
        """Adds a function in which the statements `adding` add to a `sum` for each reading, and returns its name."""
        kind = self.sum_type if signed else self.unsigned_type
        body = f"{kind} sum = 0;", loop("i", self.n, *adding, start=start), "return sum;"
        return self.function(stem, about, f"{kind} {{}}({parameters})", *body)

    def sum_of_readings(self, channel: int) -> str:
        name = self.summing("sum", "Of the readings.", f"const {self.reading_type} *x", "sum += x[i];")
        return f"{name}({self.readings(channel)})"

    def sum_of_changes(self, channel: int) -> str:
        adding = f"{self.sum_type} step = ({self.sum_type})x[i] - x[i - 1];", "sum += step < 0 ? -step : step;"
        parameters = f"const {self.reading_type} *x"
        name = self.summing("changes", "How far the readings move in all.", parameters, *adding, start=1, signed=False)
        return f"{name}({self.readings(channel)})"

    def sum_of_products(self, first: str, second: str, lag: int = 0) -> str:
        signature = f"{self.sum_type} {{}}(const {self.centred_type} *a, const {self.centred_type} *b, int count)"
        body = f"{self.sum_type} sum = 0;", "while (--count >= 0) sum += a[count] * b[count];", "return sum;"
        name = self.function("products", "Their sum.", signature, *body)
        if lag < 0:
            first += f" + {-lag}"
        elif lag > 0:
            second += f" + {lag}"
        return f"{name}({first}, {second}, {self.n - abs(lag)})"

    def lagged_products(self, correlation: Statistic) -> str:
        other_buffer = "first" if correlation.channel == correlation.other else "second"
        return self.sum_of_products("first", other_buffer, correlation.lag)

    def extreme(self, statistic: Statistic) -> str:
        stem = "lowest" if statistic.kind == StatisticKind.MIN else "highest"
        beyond = "<" if statistic.kind == StatisticKind.MIN else ">"
        name = self.function(
            stem,
            "Of the readings.",
            f"{self.reading_type} {{}}(const {self.reading_type} *x)",
            f"{self.reading_type} best = x[0];",
            loop("i", self.n, f"if (x[i] {beyond} best) best = x[i];"),
            "return best;",
        )
        return f"{name}({self.readings(statistic.channel)})"


class FloatStatisticsWriter(StatisticsWriter):
    """Writes what `Statistics` does."""

    reading_type = centred_type = sum_type = unsigned_type = "float"

    def summaries(self) -> Iterator[str]:
        for channel in self.stage.averaged:
            yield f"{self.kept('mean', channel)} = {self.sum_of_readings(channel)} / {self.n};"

    def centring(self, channel: int, buffer: str) -> str:
        signature = "void {}(const float *x, float mean, float *centred)"
        body = loop("i", self.n, "centred[i] = x[i] - mean;")
        name = self.function("centre", "The readings less their mean.", signature, body)
        return f"{name}({self.readings(channel)}, {self.kept('mean', channel)}, {buffer});"

    def spreads(self, channel: int, buffer: str) -> Iterator[str]:
        energy = self.kept("energy", channel)
        floor = literal(self.n * self._floor(channel) ** 2)
        yield f"{energy} = {self.sum_of_products(buffer, buffer)} + {floor};"
        yield f"{self.kept('root', channel)} = sqrtf({energy});"

    def value(self, statistic: Statistic) -> str:
        n = self.n
        channel = statistic.channel
        match statistic.kind:
            case StatisticKind.MEAN:
                return self.kept("mean", channel)
            case StatisticKind.MIN | StatisticKind.MAX:
                return self.extreme(statistic)
            case StatisticKind.CHANGE:
                return f"logf(({self.sum_of_changes(channel)} + {literal(n * self._floor(channel))}) / {n})"
            case StatisticKind.VARIANCE:
                return f"logf({self.kept('energy', channel)} / {n})"
            case StatisticKind.SKEW:
                return f"{self._sum_of_powers('cubes', 'value', channel)} * {literal(math.sqrt(n))}"
            case StatisticKind.KURTOSIS:
                return f"logf({self._sum_of_powers('fourth_powers', 'square', channel)} * {n} + 1)"
        roots = f"{self.kept('root', channel)} * {self.kept('root', statistic.other)}"
        return f"{self.lagged_products(statistic)} / ({roots})"

    def _floor(self, channel: int) -> float:
        """Returns the size below which nothing counts: a quarter of the channel's step."""
        return self.stage.steps[channel] / 4

    def _sum_of_powers(self, stem: str, factor: str, channel: int) -> str:
        """Returns a call that sums each scaled reading's square times the `factor`."""
        adding = "float value = centred[i] * scale, square = value * value;", f"sum += square * {factor};"
        name = self.summing(stem, "Their sum.", "const float *centred, float scale", *adding)
        return f"{name}(first, 1 / {self.kept('root', channel)})"
