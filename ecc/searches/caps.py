"""Caps on the costs that can be counted before training, which stand in for limits on the costs that cannot.

A candidate is sized by its FLOPs, its bytes and the price of its columns. A limit on flash, cycles or any other measure
becomes a cap on the counted cost that the table of measures names as its `shrunk_by`. The first caps are generous, and
they are tightened each time that a model within them breaks a limit.
"""

import math
from collections.abc import Mapping

from ecc import measures
from ecc.analysis.question import Question
from ecc.errors import one_of
from ecc.exports.on_chip import LARGEST
from ecc.measures import MEASURES, Figures, Limits, Measure

LEAST_CODE = 400  # bytes of flash that are not weights
LEAST_SHARE_OF_WEIGHTS = 0.25  # of the flash, however little there is
HOST_FLOPS_A_MICROSECOND = 2e4  # more than any one core does, so that the first cap rules nothing out
DUAL_CORES = "cortex-m4f", "cortex-m33"  # they multiply and add two pairs of integers at once
DUAL_FLOPS_A_CYCLE = 1.25
UNDERSHOOT = 0.985  # aims a little below a limit, so that the next attempt does not miss it by a hair
MOST_EXTRA_CUT = 3  # times, by which the weights are cut beyond their proportion to make room for the code
MEMORY_EXPONENT = 1.5  # RAM falls more slowly than the FLOPs do


def counted_costs() -> list[str]:
    """Names the costs that a candidate is sized by."""
    return [name for name, measure in MEASURES.items() if measure.shrunk_by == name]


def cost_caps(limits: Limits, question: Question) -> Limits:
    """Returns a generous first cap on each counted cost. It is infinite where the limits say nothing of it."""
    caps = Limits(dict.fromkeys(counted_costs(), math.inf))
    for name, most in limits.items():
        measure = _measure(name)
        caps = caps.within({measure.shrunk_by: _first_cap(measure, most, question)})
    if question.target and limits and "flash" not in limits:  # nothing larger is ever built
        caps = caps.within({"bytes": LARGEST - LEAST_CODE})
    return caps.within({"flops": limits.get("flops_worst", math.inf)})  # no mean is above the worst


def _first_cap(measure: Measure, most: float, question: Question) -> float:
    """Returns the most of `measure.shrunk_by` that a model could have within a limit on the measure."""
    if measure.name == measure.shrunk_by:
        return most
    if measure.at_least_shrunk:
        is_dual = measure.shrunk_by == "flops" and question.target and question.target.core in DUAL_CORES
        return DUAL_FLOPS_A_CYCLE * most if is_dual else most
    if measure.name == "flash":
        return max(most - LEAST_CODE, most * LEAST_SHARE_OF_WEIGHTS)
    if measure.name == "latency_us":
        flops_a_microsecond = question.target.clock / 1e6 if question.target else HOST_FLOPS_A_MICROSECOND
        return flops_a_microsecond * most
    if measure.source == "board" and (cycles := _most_cycles(measure.name, most, question)) is not None:
        return cycles
    return math.inf  # until a model has been measured


def _most_cycles(name: str, most: float, question: Question) -> float | None:
    """Turns a limit on what a board draws into the cycles of one prediction, if that can be done."""
    target = question.target
    if target and name == "energy_uj" and target.voltage and target.current:
        return most / 1e3 / (target.voltage * target.current) * target.clock
    if target and question.period and name in ("awake", "cycles_per_second"):
        return most * question.period * (target.clock if name == "awake" else 1)
    return None


def tightened(caps: Limits, expected: Mapping[str, float], figures: Figures, limits: Limits) -> Limits:
    """Returns the caps to try next, after a model with the `expected` costs broke the limits with these `figures`."""
    for name, most in limits.items():
        measure = _measure(name)
        figure = figures.get(name)
        if figure is None or figure <= most:
            continue
        share_kept = most / figure
        if name == "flash":  # the code does not shrink with the weights, so they give up the whole excess
            share_of_weights = 1 - (figure - most) / figures["bytes"]
            share_kept = max(share_kept / MOST_EXTRA_CUT, min(share_kept, share_of_weights))
        elif measure.kind == "memory":
            share_kept **= MEMORY_EXPONENT
        before = expected.get(measure.shrunk_by, figures[measure.shrunk_by])
        caps = caps.within({measure.shrunk_by: UNDERSHOOT * before * share_kept})
    return caps


def overshoot(costs: Figures, caps: Limits) -> float:
    """Returns the largest ratio of one of the `costs` to its cap. A cost that is left out is not held against it."""
    return caps.only(costs).excess(costs)


def is_uncapped(caps: Limits) -> bool:
    return min(caps.values()) == math.inf


def _measure(limit: str) -> Measure:
    one_of("limit", limit, measures.limitable())
    return MEASURES[limit]
