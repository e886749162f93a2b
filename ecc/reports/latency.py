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
    """The points whose C was timed, and the rate that is usual among them."""

    points: list[Point]
    usual_rate: float  # the median µs a FLOP

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Timing | None":
        timed = [point for point in points if point.latency_us and point.flops]
        return cls(timed, median(map(_rate, timed))) if timed else None

    def findings(self) -> list[str]:
        """States the usual rate, and names the slowest model of each family if it is far slower than that."""
        slowest_by_family = {point.model: point for point in sorted(self.points, key=_rate)}
        findings = []
        for point in sorted(slowest_by_family.values(), key=_rate, reverse=True):
            ratio = _rate(point) / self.usual_rate
            if ratio > MISLEADING:
                findings.append(f"{point.label} takes {ratio:.0f} times as long as its FLOPs suggest. {_cause(point)}")
        if not findings:
            findings.append(f"No model takes over {MISLEADING} times as long as its count suggests.")
        return [f"The usual rate here is {count(1e-3 / self.usual_rate)} FLOPs a nanosecond.", *findings]


def _rate(point: Point) -> float:
    return point.latency_us / point.flops


def _cause(point: Point) -> str:
    if point.flops_fvcore is not None:  # it does not branch
        return "Its loops are short, sparse or full of function calls, so they gain little from vector instructions."
    if point.bytes > CACHE_BYTES:
        return f"Each step waits for the one before, and at {size(point.bytes)} it misses the cache."
    return "Each step waits for the one before, and its branches cannot be predicted."
