"""C for window statistics: a line for each, and only the functions that those lines call."""

import math
from collections.abc import Iterator

from ecc.exports.c.signals.logarithm import add_whole_log2
from ecc.exports.c.text import literal, loop, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Statistics
from ecc.stages.signal import IntStatistics
from ecc.stages.signal import statistics as constants
from ecc.stages.signal.logarithm import OCTAVE
from ecc.stages.signal.statistics import Kind as Of
from ecc.stages.signal.statistics import Statistic

BUFFERS = "first", "second"


def statistics(stage: Statistics, c: Writer, row: Row) -> Routine:
    writing = _InIntegers(stage, c) if isinstance(stage, IntStatistics) else _InFloats(stage, c)
    buffers = len({buffer for _, loads in stage.plan() for buffer, _ in loads})
    size, kind = Row(stage.shape[1], CType.FLOAT if row.kind == CType.FLOAT else CType.BYTE).bytes, writing.centred
    places = [f"{kind} *{name} = ({kind} *)(scratch + {i * size});" for i, name in enumerate(BUFFERS[:buffers])]
    out, about = Row(len(stage.wanted), row.kind.wide), f"{len(stage.wanted)} statistics of a window."
    return c.routine("statistics", about, row, out, *places, *writing.lines(), scratch=buffers * size)


class _InFloats:
    reading, centred, wide = "float", "float", "float"

    def __init__(self, stage: Statistics, c: Writer) -> None:
        self.stage, self.c, self.n = stage, c, stage.shape[1]
        self._written: dict[str, str] = {}

    def lines(self) -> Iterator[str]:
        stage, spread = self.stage, set[int]()
        if stage.centred:
            yield from (f"{self.wide} {name}[{len(stage.centred)}];" for name in ("energy", "root"))
        if stage.averaged:
            yield f"{self.wide} mean[{len(stage.averaged)}];"
        yield from self.summaries()
        for i, (own, loads) in enumerate(stage.plan()):
            for buffer, channel in loads:
                yield self.centring(channel, BUFFERS[buffer])
                if channel not in spread:
                    spread.add(channel)
                    yield from self.spreads(channel, BUFFERS[buffer])
            yield f"out[{i}] = {self.value(own)};"
        yield "(void)root;" * bool(stage.centred)

    def x(self, channel: int) -> str:
        return f"in + {channel * self.n}"

    def of(self, name: str, channel: int) -> str:
        """What is kept of a channel under this name."""
        return f"{name}[{(self.stage.averaged if name == 'mean' else self.stage.centred).index(channel)}]"

    def helper(self, stem: str, about: str, signature: str, *body: str) -> str:
        if stem not in self._written:
            self._written[stem] = self.c.function(stem, about, f"APART {signature}", *body)
        return self._written[stem]

    def total(self, stem: str, about: str, parameters: str, *each: str, start: int = 0, wide: str = "") -> str:
        """A function in which the statements `each` add to a `sum`."""
        wide = wide or self.wide
        body = f"{wide} sum = 0;", loop("i", self.n, *each, start=start), "return sum;"
        return self.helper(stem, about, f"{wide} {{}}({parameters})", *body)

    def sum(self, channel: int) -> str:
        return f"{self.total('sum', 'Of the readings.', f'const {self.reading} *x', 'sum += x[i];')}({self.x(channel)})"

    def products(self, first: str, second: str, lag: int = 0) -> str:
        signature = f"{self.wide} {{}}(const {self.centred} *a, const {self.centred} *b, int count)"
        body = f"{self.wide} sum = 0;", "while (--count >= 0) sum += a[count] * b[count];", "return sum;"
        name = self.helper("products", "Their sum.", signature, *body)
        return f"{name}({first}{f' + {-lag}' * (lag < 0)}, {second}{f' + {lag}' * (lag > 0)}, {self.n - abs(lag)})"

    def changes(self, channel: int) -> str:
        each = f"{self.wide} step = ({self.wide})x[i] - x[i - 1];", "sum += step < 0 ? -step : step;"
        about, wide = "How far the readings move in all.", "uint32_t" * (self.wide != "float")
        return (
            f"{self.total('changes', about, f'const {self.reading} *x', *each, start=1, wide=wide)}({self.x(channel)})"
        )

    def extreme(self, own: Statistic) -> str:
        stem, sign = ("lowest", "<") if own.kind == Of.MIN else ("highest", ">")
        body = f"{self.reading} best = x[0];", loop("i", self.n, f"if (x[i] {sign} best) best = x[i];"), "return best;"
        name = self.helper(stem, "Of the readings.", f"{self.reading} {{}}(const {self.reading} *x)", *body)
        return f"{name}({self.x(own.channel)})"

    def summaries(self) -> Iterator[str]:
        for channel in self.stage.averaged:
            yield f"{self.of('mean', channel)} = {self.sum(channel)} / {self.n};"

    def centring(self, channel: int, buffer: str) -> str:
        signature, each = "void {}(const float *x, float mean, float *centred)", "centred[i] = x[i] - mean;"
        name = self.helper("centre", "The readings less their mean.", signature, loop("i", self.n, each))
        return f"{name}({self.x(channel)}, {self.of('mean', channel)}, {buffer});"

    def spreads(self, channel: int, buffer: str) -> Iterator[str]:
        energy, floor = self.of("energy", channel), literal(self.n * (self.stage.steps[channel] / 4) ** 2)
        yield f"{energy} = {self.products(buffer, buffer)} + {floor};"
        yield f"{self.of('root', channel)} = sqrtf({energy});"

    def value(self, own: Statistic) -> str:
        n, channel = self.n, own.channel
        match own.kind:
            case Of.MEAN:
                return self.of("mean", channel)
            case Of.MIN | Of.MAX:
                return self.extreme(own)
            case Of.CHANGE:
                return f"logf(({self.changes(channel)} + {literal(n * self.stage.steps[channel] / 4)}) / {n})"
            case Of.VARIANCE:
                return f"logf({self.of('energy', channel)} / {n})"
            case Of.CORRELATION:
                products = self.products("first", BUFFERS[channel != own.other], own.lag)
                return f"{products} / ({self.of('root', channel)} * {self.of('root', own.other)})"
        stem, factor = ("cubes", "value") if own.kind == Of.SKEW else ("fourth_powers", "square")
        each = "float value = centred[i] * scale, square = value * value;", f"sum += square * {factor};"
        name = self.total(stem, "Their sum.", "const float *centred, float scale", *each)
        total = f"{name}(first, 1 / {self.of('root', channel)})"
        return f"{total} * {literal(math.sqrt(n))}" if own.kind == Of.SKEW else f"logf({total} * {n} + 1)"


class _InIntegers(_InFloats):
    reading, centred, wide = "int16_t", "int8_t", "int32_t"
    stage: IntStatistics

    def summaries(self) -> Iterator[str]:
        count, n = len(self.stage.centred), self.n
        if count:
            yield from (f"int16_t low[{count}];", f"int16_t high[{count}];", f"uint8_t shift[{count}];")
        for channel in self.stage.averaged:
            # Raised until it is positive, so that dividing rounds down.
            body = f"uint32_t raised = (uint32_t)sum + {n * 2**15}UL;"
            mean = f"return (int32_t)(raised / {n} * 16 + raised % {n} * 16 / {n}) - {2**19}L;"
            name = self.helper("mean", "In sixteenths.", "int32_t {}(int32_t sum)", body, mean)
            if channel not in self.stage.centred:
                yield f"{self.of('mean', channel)} = {name}({self.sum(channel)});"
                continue
            signature = "uint8_t {}(const int16_t *x, int32_t *mean, int16_t *lowest, int16_t *highest)"
            about = "Notes the mean and the extremes, and gives the shift that makes bytes of the centred readings."
            summary = self.helper("summary", about, signature, snippet("summary.c", n=n, mean=name))
            kept = ", ".join(f"&{self.of(own, channel)}" for own in ("mean", "low", "high"))
            yield f"{self.of('shift', channel)} = {summary}({self.x(channel)}, {kept});"

    def centring(self, channel: int, buffer: str) -> str:
        signature = "void {}(const int16_t *x, int32_t mean, int shift, int8_t *centred)"
        each = loop("i", self.n, "centred[i] = (int8_t)(((int32_t)x[i] * 16 - mean) >> shift);")
        name = self.helper("centre", "The readings less their mean.", signature, "mean -= (1 << shift) >> 1;", each)
        return f"{name}({self.x(channel)}, {self.of('mean', channel)}, {self.of('shift', channel)}, {buffer});"

    def spreads(self, channel: int, buffer: str) -> Iterator[str]:
        self.c.helper(snippet("root.c"))
        energy, floor = self.of("energy", channel), f"(int32_t)({16 * self.n}L >> 2 * {self.of('shift', channel)})"
        yield f"{energy} = {self.products(buffer, buffer)} + {floor};"
        yield f"{self.of('root', channel)} = (int32_t)square_root((uint32_t){energy} << {2 * self.stage.root_bits});"

    def value(self, own: Statistic) -> str:
        channel = own.channel
        if own.kind in (Of.CHANGE, Of.VARIANCE, Of.KURTOSIS):
            add_whole_log2(self.c)
        match own.kind:
            case Of.MEAN:
                return f"{self.of('mean', channel)} >> {constants.FINE - 2}"
            case Of.MIN | Of.MAX:
                known = channel in self.stage.centred
                return self.of("low" if own.kind == Of.MIN else "high", channel) if known else self.extreme(own)
            case Of.CHANGE:
                return f"whole_log2({self.changes(channel)} + {(self.n + 3) // 4})"
            case Of.VARIANCE:
                return f"whole_log2({self.of('energy', channel)}) + {2 * OCTAVE} * {self.of('shift', channel)}"
            case Of.CORRELATION:
                ratio = f"return sum * {4**self.stage.root_bits} / (((a * b) >> {constants.CORRELATION_BITS}) + 1);"
                signature = "int32_t {}(int32_t sum, int32_t a, int32_t b)"
                name = self.helper("correlation", "A sum of products over two roots.", signature, ratio)
                products = self.products("first", BUFFERS[channel != own.other], own.lag)
                return f"{name}({products}, {self.of('root', channel)}, {self.of('root', own.other)})"
        return self._moment(own, self.of("energy", channel))

    def _moment(self, own: Statistic, energy: str) -> str:
        dropped, parameters = self.stage.dropped_bits, "const int8_t *centred"
        square = f"int32_t square = (centred[i] * centred[i]) >> {dropped};"
        if own.kind == Of.SKEW:
            cubes = self.total("cubes", "Their sum.", parameters, square, "sum += square * centred[i];")
            return f"{cubes}(first) / (({energy} >> 8) + 1) * {2**constants.SKEW_BITS} / {self.of('root', own.channel)}"
        powers = self.total(
            "fourth_powers", "Their sum.", parameters, square, "sum += square * square;", wide="uint32_t"
        )
        least = f"(uint32_t)(({energy} >> {dropped}) / {self.n}) * (uint32_t)({energy} >> {dropped})"
        return f"whole_log2({powers}(first) + {least}) - 2 * whole_log2({energy})"
