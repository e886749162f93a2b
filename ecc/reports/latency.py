"""Where the count of operations misleads about time."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ecc.analysis.points import Point
from ecc.io.text import count, size

MISLEADING = 4  # times the usual time for a FLOP
CACHE_BYTES = 2**20  # about what a core's own caches hold


@dataclass(frozen=True)
class Timing:
    points: list[Point]
    usual_rate: float  # the median µs a FLOP

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Timing | None":
        timed = [point for point in points if point.latency_us and point.flops]
        return cls(timed, median(point.latency_us / point.flops for point in timed)) if timed else None

    def findings(self) -> list[str]:
        """The worst case in each family."""
        worst: dict[str, tuple[float, Point]] = {}
        for point in sorted(self.points, key=lambda point: point.latency_us / point.flops):
            worst[point.model] = point.latency_us / point.flops / self.usual_rate, point
        lines = [f"The usual rate here is {count(1e-3 / self.usual_rate)} FLOPs a nanosecond."]
        for ratio, point in sorted(worst.values(), key=lambda pair: -pair[0]):
            if ratio > MISLEADING:
                lines.append(f"{point.label} takes {ratio:.0f} times as long as its FLOPs suggest. {_cause(point)}")
        return lines + [f"No model takes over {MISLEADING} times as long as its count suggests."] * (len(lines) == 1)


def _cause(point: Point) -> str:
    if point.flops_fvcore is not None:  # it does not branch
        return "Its loops are short, sparse or full of function calls, so they gain little from vector instructions."
    if point.bytes > CACHE_BYTES:
        return f"Each step waits for the one before, and at {size(point.bytes)} it misses the cache."
    return "Each step waits for the one before, and its branches cannot be predicted."
