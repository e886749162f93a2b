"""The budgets that a search works within, and limits on a chip in terms of what can be counted before training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ecc.analysis.question import Question
from ecc.data import Data
from ecc.data.tables.prices import ColumnPrices
from ecc.exports.on_chip import LARGEST

Limits = Mapping[str, float]
COUNTED = "flops", "flops_worst", "bytes", "input_cost"  # known without building the C
MEANS = "flops", "instructions", "cycles", "latency_us", "input_cost"  # a cascade's rare rows may go far beyond these
SIZES = "bytes", "flash"
RUNGS = {"flops": 30, "bytes": 250, "flash": 1200, "ram": 200, "latency_us": 0.05}  # the first on each axis
LEAST_CODE = 400  # bytes of flash that are not weights
HOST_FLOPS_A_MICROSECOND = 2e4


@dataclass(frozen=True)
class Budget:
    name: str
    limits: Limits
    share: float  # of the time
    delay: float = 1.0  # seconds that it counts as having had already


def budgets(question: Question, data: Data, cascades: bool) -> list[Budget]:
    """The user's own comes first."""
    asked = question.limit
    limits = {name: most for name, most in asked.items() if name not in ("error", "total_cost", "false_alarms")}
    if not limits:
        rungs = _ladder(question, data)
        return [Budget("any", {}, 0.75), *(Budget(f"rung {i}", own, 0.25 / len(rungs)) for i, own in enumerate(rungs))]
    if data.schema.signal:  # a teacher would be fitted anew in every fold, and a cascade still pays for its front end
        return [Budget("limits", limits, 1)]
    found = [Budget("limits", limits, 0.7), Budget("teacher", {}, 0.12, delay=0.3)]
    if cascades and limits.keys() & set(MEANS):
        found.append(Budget("first member", _scaled(limits, mean=0.4, size=0.25), 0.05))
        found.append(Budget("last member", _scaled(limits, mean=4, size=0.72), 0.13))
    return found


def _scaled(limits: Limits, mean: float, size: float) -> Limits:
    factors = dict.fromkeys(MEANS, mean) | dict.fromkeys([*SIZES, "flops_worst", "cycles_worst"], size)
    return {name: most * factors.get(name, 1) for name, most in limits.items()}


def _ladder(question: Question, data: Data) -> list[Limits]:
    """With no limits, these fill the front."""
    axis = "flops" if question.cost == "flops_paper" else question.cost
    if (prices := ColumnPrices.of(data.schema.columns)) and (axis == "input_cost" or question.priced):
        return [{"input_cost": prices.total * share} for share in (0.1, 0.25, 0.5, 0.75)]
    first = RUNGS.get(axis, 400) * (1 + len(data.classes) / 10)
    if axis == "latency_us" and question.target:
        first = 400e6 / question.target.clock
    step = 2 if axis == "ram" else 12 if data.image_shape else 5
    if (signal := data.schema.signal) and axis.removesuffix("_worst") in MEANS:
        first, step = first * signal.window / (8 if axis.startswith("flops") else 25), 3
    return [{axis: float(f"{first * step**rung:.2g}")} for rung in range(4)]


def room_within(limits: Limits, question: Question) -> dict[str, float]:
    """A generous first guess at the counted costs that meet the limits."""
    per_microsecond = question.target.clock / 1e6 if question.target else HOST_FLOPS_A_MICROSECOND
    flash = limits.get("flash", LARGEST if question.target and limits else math.inf)
    guesses = {
        "flops": min(limits.get(name, math.inf) for name in ("instructions", "cycles", "flops_worst")),
        "flops_worst": limits.get("cycles_worst", math.inf),
        "bytes": max(flash - LEAST_CODE, flash / 4),
    }
    guesses["flops"] = min(guesses["flops"], per_microsecond * limits.get("latency_us", math.inf))
    return {name: min(limits.get(name, math.inf), guesses.get(name, math.inf)) for name in COUNTED}


def excess(figures: Mapping[str, float | None], limits: Limits) -> float:
    """The largest ratio of a figure to its limit. One that is unknown is beyond any."""
    known = ((figures.get(name), most) for name, most in limits.items() if most < math.inf)
    return max((math.inf if own is None else own / (most or 1e-12) for own, most in known), default=0)


def tightened(room: Limits, expected: Limits, found: Mapping[str, float], limits: Limits) -> dict[str, float]:
    """The room to try next, after a model with the `expected` costs was `found` to break the limits."""
    less = dict(room)
    for name, most in limits.items():
        if (ratio := most / (found.get(name) or 1e-12)) >= 1:
            continue
        counted = name if name in COUNTED else {"flash": "bytes", "cycles_worst": "flops_worst"}.get(name, "flops")
        if name == "flash":  # the code does not shrink with the weights
            ratio = max(ratio / 3, min(ratio, 1 - (found[name] - most) / found["bytes"]))
        before = expected.get(counted, found[counted])
        less[counted] = min(less[counted], 0.985 * before * ratio ** (1.5 if name == "ram" else 1))
    return less
