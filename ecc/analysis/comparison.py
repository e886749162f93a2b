"""Choosing a model: limits first, then the front, then the lowest cost or error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ecc.analysis.answers import Answers
from ecc.analysis.baseline import Baseline
from ecc.analysis.points import Point, pareto
from ecc.analysis.question import Question
from ecc.analysis.statistics import Paired, paired, win_shares
from ecc.cost.ops import FUNCTION_FLOPS
from ecc.runs.record import Part, Run, last_used
from ecc.scores.rule import Rule

CONTENDERS = 40  # the best points, which are resampled
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Win:
    """The prices of an error at which a point has the lowest total cost."""

    point: Point
    low: float
    high: float


@dataclass(eq=False)
class Comparison:
    """Points under a question. `choice` is the best, or None when nothing fits, and `run` is its run to deploy."""

    points: list[Point]
    question: Question
    machine: str | None = None  # where the latencies were measured
    outdated: bool = False  # the data has changed since, and other runs were trained on it
    too_large: frozenset[Path] = frozenset()  # the runs that were not built, as they plainly cannot fit the target
    _answers: dict[tuple[Point, Part], Answers] = field(default_factory=dict, repr=False)

    @property
    def data(self) -> dict[str, Any]:
        return self.points[0].runs[0].result["data"]

    @property
    def part(self) -> Part:
        return self.points[0].part

    @cached_property
    def date(self) -> datetime:
        return last_used([run for point in self.points for run in point.runs]).astimezone()

    @cached_property
    def rule(self) -> Rule | None:
        asked = self.question
        if asked.costs is None and asked.priors is None and asked.reject_cost is None:
            return None
        return Rule.of(self.data["classes"], asked.error_cost, asked.costs, asked.priors, asked.reject_cost)

    def answers(self, point: Point, part: Part) -> Answers:
        if (point, part) not in self._answers:
            self._answers[point, part] = Answers.of(point, part, self.rule)
        return self._answers[point, part]

    def billed_flops(self, point: Point) -> float | None:
        """The work that is paid for: the model's, at the preset's price of a function call, and the rule's.

        On a target it is the cycles, which include both.
        """
        if self.question.target:
            return point.cycles
        if self.question.cost == "flops_paper" or point.flops is None:
            return point.flops_paper if self.question.cost == "flops_paper" else None
        calls, rule = fmean(run.result["ops"]["fn"] for run in point.runs), self.rule.ops() if self.rule else None
        surcharge = self.question.prices.function_cost - FUNCTION_FLOPS
        return point.flops + surcharge * calls + (rule.flops + surcharge * rule.fn if rule else 0)

    def compute_cost(self, point: Point) -> float | None:
        flops = self.billed_flops(point)
        return None if flops is None else flops * self.question.prices.per_flop

    def loss(self, point: Point, part: Part, plain: bool = False) -> float:
        """The mean cost of its mistakes or, with no price, its error."""
        if self.rule:
            return round(float(self.answers(point, part).losses(plain).mean()), 12)
        return point.means[f"error_{part}"] * self._unit

    def error(self, point: Point, part: Part | None = None) -> float:
        """What the front is taken on: the error or, under a rule, the cost of its mistakes in plain errors."""
        part = part or self.part
        return self.loss(point, part) / (self.question.error_cost or 1) if self.rule else point.means[f"error_{part}"]

    @property
    def _unit(self) -> float:
        return 1 if self.rule or self.question.error_cost is None else self.question.error_cost

    def total_cost(self, point: Point, part: Part | None = None) -> float | None:
        compute = self.compute_cost(point)
        return None if compute is None or not self.question.priced else self.loss(point, part or self.part) + compute

    def excess(self, point: Point, values: Mapping[str, Any] | None = None) -> float:
        """How far beyond the limits it is, or one of its runs is, given that run's `values`."""
        values = values or point.means
        total = None if self.question.limit.total_cost is None else self.total_cost(point)
        return self.question.limit.excess({**values, "error": values[f"error_{self.part}"], "total_cost": total})

    @cached_property
    def uncosted(self) -> list[Point]:
        """Points that lack the cost that is asked about."""
        cost, priced = self.question.cost, self.question.priced
        return [p for p in self.points if p.means[cost] is None or (priced and self.billed_flops(p) is None)]

    @cached_property
    def within_limits(self) -> list[Point]:
        costed = (point for point in self.points if point not in self.uncosted)
        return [point for point in costed if not self.excess(point) and self._fitting_runs(point)]

    def _fitting_runs(self, point: Point) -> list[Run]:
        return [run for run, values in zip(point.runs, point.values) if not self.excess(point, values)]

    def cost(self, point: Point) -> float:
        return point.means[self.question.cost]

    def _merit(self, point: Point) -> tuple[float, ...]:
        """Lower is better."""
        return self.total_cost(point) or 0, self.error(point), self.cost(point), point.loss_val or 0, point.bytes or 0

    @cached_property
    def front(self) -> list[Point]:
        return pareto(sorted(self.within_limits, key=self._merit), self.cost, self.error)

    @cached_property
    def choice(self) -> Point | None:
        return min(self.front, key=self._merit, default=None)

    @cached_property
    def ranking(self) -> list[Point]:
        """The points within the limits: the choice, and then the others from best to worst."""
        return sorted(self.within_limits, key=lambda point: (point is not self.choice, self._merit(point)))

    @cached_property
    def undercutting(self) -> list[Point]:
        """Points off the front that cost less in total than the choice, as some can when the axis is not FLOPs."""
        return [point for point in self.ranking if self._merit(point) < self._merit(self.ranking[0])]

    @property
    def runner_up(self) -> Point | None:
        return next((point for point in self.ranking[1:] if point not in self.undercutting), None)

    @cached_property
    def best_value(self) -> Point | None:
        """The cheapest point within the limits that the rows that choose can't tell from the choice."""
        for point in sorted(self.ranking, key=lambda point: (self.cost(point), self.error(point))):
            gap = paired(*(self.answers(own, self.part).losses() for own in (point, self.ranking[0])))
            if gap.difference <= 0 or gap.p_value >= SIGNIFICANCE:
                return point
        return None

    @property
    def run(self) -> Run | None:
        return None if self.choice is None else self.run_of(self.choice)

    def run_of(self, point: Point) -> Run:
        """Its median seed among those that meet the limits themselves; of two, the better."""
        error = f"error_{self.part}"
        runs = sorted(self._fitting_runs(point), key=lambda run: (run.result[error], run.loss_val or 0))
        return runs[(len(runs) - 1) // 2]

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.of(self.points[0], self.rule)

    def beats_baseline(self, point: Point) -> bool:
        """Beyond chance on the test rows too, since the best of many always looks good on the rows that chose it."""
        chosen, test = (self.baseline.gap(self.answers(point, part)) for part in (self.part, "test"))
        return chosen.difference < 0 and test.difference < 0 and test.p_value < SIGNIFICANCE

    def any_beats_baseline(self) -> bool:
        """A gap on the rows that choose counts too, if it is more than the best of so many would show by luck."""
        gap = self.baseline.gap(self.answers(self.lowest_error, self.part))
        clear = gap.difference < 0 and gap.p_value < SIGNIFICANCE / len(self.points)  # Bonferroni's correction
        return clear or self.beats_baseline(self.lowest_error)

    @cached_property
    def lowest_error(self) -> Point:
        """Whatever the limits."""
        return min(self.points, key=lambda point: (self.error(point), point.flops or math.inf, point.loss_val or 0))

    @cached_property
    def nearest(self) -> Point | None:
        """When nothing fits, the point that comes closest."""
        costed = [point for point in self.points if point not in self.uncosted]
        return None if self.ranking else min(costed, key=lambda point: (self.excess(point), point.error), default=None)

    @cached_property
    def wins(self) -> list[Win]:
        """The lower convex hull of the front. Under a rule, all its prices move with that of an error."""
        known = [(point, flops) for point in self.front if (flops := self.billed_flops(point)) is not None]
        spans = self.question.prices.winners([(flops, self.error(point)) for point, flops in known])
        return [Win(known[i][0], low, high) for i, low, high in spans]

    def comparison(self, part: Part) -> Paired | None:
        """The choice's loss minus the runner-up's, row by row."""
        if self.choice is None or self.runner_up is None:
            return None
        return paired(*(self.answers(point, part).losses() for point in (self.choice, self.runner_up)))

    @cached_property
    def win_shares(self) -> list[tuple[Point, float]]:
        """How often each of the best points is chosen when the rows that choose are resampled."""
        best = [point for point in self.ranking if point not in self.undercutting][:CONTENDERS]
        if not best:
            return []
        losses = np.stack([self.answers(point, self.part).losses() for point in best]) * self._unit
        fixed = np.array([self.compute_cost(point) if self.question.priced else 0 for point in best])
        order = sorted(range(len(best)), key=lambda i: (self.cost(best[i]), best[i].loss_val or 0))
        shares = dict(zip(order, win_shares(losses[order], fixed[order]).tolist()))
        return [(point, shares[i]) for i, point in enumerate(best)]
