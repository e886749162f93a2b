"""Statistics of a window's channels, in floats and in integers. docs/signals.md defines each."""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Stage
from ecc.stages.signal.logarithm import OCTAVE, bit_length, whole_log2

FINE = 4  # bits after the point of a mean, in integers
CORRELATION_BITS = 10
SKEW_BITS = 12


class Kind(IntEnum):
    MEAN, MIN, MAX, CHANGE, VARIANCE, SKEW, KURTOSIS, CORRELATION = range(8)


class Statistic(NamedTuple):
    """A correlation is of `channel` with `other`, `lag` readings later. For the other kinds, `other` is `channel`."""

    channel: int
    other: int
    kind: int
    lag: int = 0


class Statistics(Stage):
    """Each of `statistics`, which are in sorted order. Nothing below a quarter of a channel's `step` counts.

    A chip has room for two centred channels, so a channel is centred again for each that it is correlated with.
    """

    statistics: list[Any]
    shape: list[int]
    steps: list[float]

    def __init__(self, statistics: Sequence[Sequence[int]], shape: Sequence[int], steps: Sequence[float]) -> None:
        super().__init__(statistics=[[*map(int, own)] for own in statistics], shape=list(shape), steps=list(steps))
        self.wanted = [Statistic(*own) for own in self.statistics]
        self.centred = self._channels(Kind.VARIANCE, Kind.SKEW, Kind.KURTOSIS, Kind.CORRELATION)
        self.averaged = sorted({*self.centred, *self._channels(Kind.MEAN)})

    def _channels(self, *kinds: Kind) -> list[int]:
        """Those that statistics of these kinds read."""
        return sorted({channel for own in self.wanted if own.kind in kinds for channel in own[:2]})

    def plan(self) -> Iterator[tuple[Statistic, list[tuple[int, int]]]]:
        """Each statistic, and the channels to centre before it, each with which of the two buffers it goes to."""
        held: list[int | None] = [None, None]
        for own in self.wanted:
            needed = [own.channel, own.other][: 1 + (own.channel != own.other)] if own.kind >= Kind.VARIANCE else []
            loads = [(buffer, channel) for buffer, channel in enumerate(needed) if held[buffer] != channel]
            held[: len(needed)] = needed
            yield own, loads

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, *self.shape).transpose(0, 1)
        summaries = {channel: self._summary(x[channel], channel in self.centred) for channel in self.averaged}
        buffers, spreads, values = dict[int, Tensor](), dict[int, Any](), []
        for own, loads in self.plan():
            for buffer, channel in loads:
                buffers[buffer] = self._centre(x[channel], summaries[channel])
                if channel not in spreads:
                    spreads[channel] = self._spread(buffers[buffer], summaries[channel], channel)
            if own.kind == Kind.CORRELATION:
                first = buffers[0].narrow(1, max(-own.lag, 0), count := self.shape[1] - abs(own.lag))
                products = (first * buffers[own.channel != own.other].narrow(1, max(own.lag, 0), count)).sum(dim=1)
                values.append(self._correlation(products, spreads[own.channel], spreads[own.other]))
            else:
                centred, summary = buffers.get(0, x[0]), summaries.get(own.channel)
                values.append(self._value(own, x[own.channel], centred, summary, spreads.get(own.channel)))
        return torch.stack([own if own.is_floating_point() else own.long() for own in values], dim=1)

    def _summary(self, x: Tensor, centred: bool) -> Any:
        return x.mean(dim=1)

    def _centre(self, x: Tensor, summary: Any) -> Tensor:
        return x - summary[:, None]

    def _spread(self, centred: Tensor, summary: Any, channel: int) -> Any:
        """The sum of squares, and its root."""
        energy = (centred * centred).sum(dim=1) + self.shape[1] * (self.steps[channel] / 4) ** 2
        return energy, energy.sqrt()

    def _correlation(self, products: Tensor, first: Any, second: Any) -> Tensor:
        return products / (first[1] * second[1])

    def _value(self, own: Statistic, x: Tensor, centred: Tensor, summary: Any, spread: Any) -> Tensor:
        n, floor = self.shape[1], self.steps[own.channel] / 4
        if own.kind == Kind.MEAN:
            return summary
        if own.kind in (Kind.MIN, Kind.MAX):
            return x.amin(dim=1) if own.kind == Kind.MIN else x.amax(dim=1)
        if own.kind == Kind.CHANGE:
            return (((x[:, 1:] - x[:, :-1]).abs().sum(dim=1) + n * floor) / n).log()
        if own.kind == Kind.VARIANCE:
            return (spread[0] / n).log()
        scaled = centred * spread[1].reciprocal()[:, None]  # so that no power of it overflows
        squares = scaled * scaled
        if own.kind == Kind.SKEW:
            return (squares * scaled).sum(dim=1) * math.sqrt(n)
        return ((squares * squares).sum(dim=1) * n + 1).log()

    def ops(self) -> Ops:
        n, total = self.shape[1], self._shared_ops(sum(len(loads) for _, loads in self.plan()))
        for own in self.wanted:
            reading = {Kind.MIN: Ops(cmp=n), Kind.MAX: Ops(cmp=n), Kind.CORRELATION: dot(n - abs(own.lag))}
            total += reading.get(Kind(own.kind), Ops()) + self._own_ops().get(Kind(own.kind), Ops())
        return total

    def _shared_ops(self, loads: int) -> Ops:
        n = self.shape[1]
        means, spreads = Ops(add=n, mul=1) * len(self.averaged), (dot(n) + Ops(add=1, fn=1)) * len(self.centred)
        return means + spreads + Ops(add=n) * loads

    def _own_ops(self) -> dict[Kind, Ops]:
        n = self.shape[1]
        return {
            Kind.CHANGE: Ops(add=2 * n - 1, cmp=n - 1, mul=1, fn=1),
            Kind.VARIANCE: Ops(mul=1, fn=1),
            Kind.SKEW: Ops(mul=3 * n + 2, add=n),
            Kind.KURTOSIS: Ops(mul=3 * n + 2, add=n + 1, fn=1),
            Kind.CORRELATION: Ops(mul=2),
        }

    @property
    def width(self) -> int:
        return math.prod(self.shape) // 2 + len(self.wanted)

    def describe(self) -> str:
        return f"{len(self.wanted)} statistics of {'×'.join(map(str, self.shape))}"


class IntStatistics(Statistics):
    """The same from 16-bit levels, in 32 bits. A centred channel is shifted down until it fits a signed byte."""

    @property
    def root_bits(self) -> int:
        """Bits after the point in the root of a sum of squares: as many as fit."""
        return (16 - (self.shape[1] - 1).bit_length()) // 2

    @property
    def dropped_bits(self) -> int:
        """Of a square, so that a sum of fourth powers fits."""
        return max(0, ((self.shape[1] - 1).bit_length() - 2) // 2)

    def meanings(self, offsets: Sequence[float]) -> tuple[Tensor, Tensor]:
        """The step and the shift of each output, in the float stage's units."""
        n, octave = self.shape[1], math.log(2) / OCTAVE

        def meaning(own: Statistic) -> tuple[float, float]:
            step, offset = self.steps[own.channel], offsets[own.channel]
            return {
                Kind.MEAN: (step / 4, offset),
                Kind.CHANGE: (octave, math.log(step / n)),
                Kind.VARIANCE: (octave, math.log((step / 2**FINE) ** 2 / n)),
                Kind.SKEW: (math.sqrt(n) * 2.0 ** (self.dropped_bits + self.root_bits - 8 - SKEW_BITS), 0),
                Kind.KURTOSIS: (octave, math.log(n * 4**self.dropped_bits)),
                Kind.CORRELATION: (2.0**-CORRELATION_BITS, 0),
            }.get(Kind(own.kind), (step, offset))

        steps, shifts = torch.tensor([*map(meaning, self.wanted)], dtype=torch.float64).T
        return steps, shifts

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.int())

    def _summary(self, x: Tensor, centred: bool) -> Any:
        """The mean; and for a centred channel the shift that makes bytes of it, and its extremes."""
        mean = (x.sum(dim=1) * 2**FINE).div(self.shape[1], rounding_mode="floor")
        if not centred:
            return mean, None
        low, high = x.amin(dim=1), x.amax(dim=1)
        reach = torch.maximum(high * 2**FINE - mean, mean - low * 2**FINE)
        return mean, bit_length(reach.div(127, rounding_mode="floor")), low, high

    def _centre(self, x: Tensor, summary: Any) -> Tensor:
        mean, shift = (own.int()[:, None] for own in summary[:2])
        return (x * 2**FINE - (mean - ((torch.ones_like(shift) << shift) >> 1))) >> shift

    def _spread(self, centred: Tensor, summary: Any, channel: int) -> Any:
        floor = torch.full_like(summary[1], 16 * self.shape[1]) >> (2 * summary[1])
        energy = (centred * centred).sum(dim=1) + floor
        return energy, (energy << 2 * self.root_bits).double().sqrt().long()

    def _correlation(self, products: Tensor, first: Any, second: Any) -> Tensor:
        both = ((first[1] * second[1]) >> CORRELATION_BITS) + 1
        return (products * 4**self.root_bits).div(both, rounding_mode="trunc")

    def _value(self, own: Statistic, x: Tensor, centred: Tensor, summary: Any, spread: Any) -> Tensor:
        n = self.shape[1]
        if own.kind == Kind.MEAN:
            return summary[0] >> (FINE - 2)
        if own.kind in (Kind.MIN, Kind.MAX):
            known = own.channel in self.centred
            return summary[2 + (own.kind == Kind.MAX)] if known else super()._value(own, x, centred, summary, spread)
        if own.kind == Kind.CHANGE:
            return whole_log2((x[:, 1:] - x[:, :-1]).abs().sum(dim=1) + (n + 3) // 4)
        if own.kind == Kind.VARIANCE:
            return whole_log2(spread[0]) + 2 * OCTAVE * summary[1]
        squares = (centred * centred) >> self.dropped_bits
        if own.kind == Kind.SKEW:
            ratio = (squares * centred).sum(dim=1).div((spread[0] >> 8) + 1, rounding_mode="trunc")
            return (ratio * 2**SKEW_BITS).div(spread[1], rounding_mode="trunc")
        # log(fourth powers / energy² + 1 / n), with the second term over the same denominator.
        part = spread[0] >> self.dropped_bits
        least = part.div(n, rounding_mode="floor") * part
        return whole_log2((squares * squares).sum(dim=1) + least) - 2 * whole_log2(spread[0])

    def _shared_ops(self, loads: int) -> Ops:
        n = self.shape[1]
        shifts = Ops(cmp=2 * n + 1, mul=3, add=2, fn=1)
        spreads = (shifts + dot(n) + Ops(mul=1, add=3, fn=1)) * len(self.centred)
        known = sum(own.kind in (Kind.MIN, Kind.MAX) and own.channel in self.centred for own in self.wanted)
        centring = Ops(mul=n, add=2 * n + 3) * loads
        return Ops(add=n, mul=2) * len(self.averaged) + spreads + centring + Ops(cmp=-n) * known

    def _own_ops(self) -> dict[Kind, Ops]:
        n = self.shape[1]
        return {
            Kind.MEAN: Ops(add=1),
            Kind.CHANGE: Ops(add=2 * n - 1, cmp=n - 1, fn=1),
            Kind.VARIANCE: Ops(mul=1, add=1, fn=1),
            Kind.SKEW: Ops(mul=2 * n + 3, add=2 * n + 2),
            Kind.KURTOSIS: Ops(mul=2 * n + 3, add=2 * n + 3, fn=2),
            Kind.CORRELATION: Ops(mul=3, add=2),
        }

    def describe(self) -> str:
        return f"{super().describe()}, in integers"
