"""Choosing a model: limits first, then the front, then the lowest cost or error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from ecc.analysis.answers import Answers
from ecc.analysis.points import Point, front_of
from ecc.analysis.question import Question
from ecc.analysis.statistics import Paired, paired, win_shares
from ecc.cost.ops import FUNCTION_FLOPS
from ecc.runs.record import Part, Run
from ecc.scores.rule import Rule

CONTENDERS = 40  # the best points, which are resampled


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
    _answers: dict[tuple[Point, Part], Answers] = field(default_factory=dict, repr=False)

    @property
    def data(self) -> dict[str, Any]:
        return self.points[0].runs[0].result["data"]

    @property
    def part(self) -> Part:
        return self.points[0].part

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
        """The work that is paid for: the model's, at the preset's price of a function call, and the rule's."""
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
    def ranking(self) -> list[Point]:
        """The points within the limits, best first."""

        def merit(point: Point) -> tuple[float, ...]:
            first = self.total_cost(point) if self.question.priced else self.loss(point, self.part)
            return first or 0, point.loss_val or 0, point.means[self.question.cost], point.bytes or 0

        costed = (point for point in self.points if point not in self.uncosted)
        return sorted((point for point in costed if not self.excess(point) and self._fitting_runs(point)), key=merit)

    def _fitting_runs(self, point: Point) -> list[Run]:
        return [run for run, values in zip(point.runs, point.values) if not self.excess(point, values)]

    @cached_property
    def front(self) -> list[Point]:
        return front_of(self.ranking, self.question.cost)

    @property
    def choice(self) -> Point | None:
        return self.ranking[0] if self.ranking else None

    @property
    def runner_up(self) -> Point | None:
        return self.ranking[1] if self.ranking[1:] else None

    @cached_property
    def run(self) -> Run | None:
        """The choice's median seed among those that meet the limits themselves; of two, the better."""
        if self.choice is None:
            return None
        error = f"error_{self.part}"
        runs = sorted(self._fitting_runs(self.choice), key=lambda run: (run.result[error], run.loss_val or 0))
        return runs[(len(runs) - 1) // 2]

    @cached_property
    def lowest_error(self) -> Point:
        """Whatever the limits."""
        return min(self.points, key=lambda point: (point.error, point.loss_val or 0, point.flops or math.inf))

    @cached_property
    def nearest(self) -> Point | None:
        """When nothing fits, the point that comes closest."""
        costed = [point for point in self.points if point not in self.uncosted]
        return None if self.ranking else min(costed, key=lambda point: (self.excess(point), point.error), default=None)

    @cached_property
    def wins(self) -> list[Win]:
        """With every error at one price: the lower convex hull of the points within the limits."""
        known = [(point, flops) for point in self.ranking if (flops := self.billed_flops(point)) is not None]
        spans = self.question.prices.winners([(flops, point.error) for point, flops in known])
        return [Win(known[i][0], low, high) for i, low, high in spans]

    def comparison(self, part: Part) -> Paired | None:
        """The choice's loss minus the runner-up's, row by row."""
        if self.choice is None or self.runner_up is None:
            return None
        return paired(*(self.answers(point, part).losses() for point in (self.choice, self.runner_up)))

    @cached_property
    def win_shares(self) -> list[tuple[Point, float]]:
        """How often each of the best points is chosen when the rows that choose are resampled."""
        best = self.ranking[:CONTENDERS]
        if not best:
            return []
        losses = np.stack([self.answers(point, self.part).losses() for point in best]) * self._unit
        fixed = np.array([self.compute_cost(point) if self.question.priced else 0 for point in best])
        order = sorted(range(len(best)), key=lambda i: (best[i].loss_val or 0, best[i].means[self.question.cost]))
        shares = dict(zip(order, win_shares(losses[order], fixed[order]).tolist()))
        return [(point, shares[i]) for i, point in enumerate(best)]
