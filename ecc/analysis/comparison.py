"""Choosing a model: limits first, then the front, then the lowest cost or error."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np

from ecc import measures
from ecc.analysis.answers import Answers, threshold_rule
from ecc.analysis.baseline import Baseline
from ecc.analysis.economics import SECONDS_A_YEAR, Prices
from ecc.analysis.points import HeldOutUnits, Point, pareto
from ecc.analysis.question import Question
from ecc.analysis.statistics import Paired, paired, win_shares
from ecc.cost.ops import FUNCTION_FLOPS
from ecc.runs.judged import Judgement, judged_copy
from ecc.runs.record import MODEL, Part, Run, last_used
from ecc.scores.intervals import Interval, share_interval
from ecc.scores.metrics import Metric
from ecc.scores.performance import Performance
from ecc.scores.rule import Rule
from ecc.targets.compiler import fast_flags

CONTENDERS = 40  # the best points, which are resampled
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Win:
    """The prices of an error at which a point has the lowest total cost."""

    point: Point
    low: float
    high: float


@dataclass(frozen=True)
class Searched:
    """How a search went."""

    trials: int  # that gave a run
    stopped_early: int  # as hopeless, or out of time
    seconds: float
    interrupted: bool = False
    impossible: bool = False  # the smallest model that there is breaks the limits
    # The seconds at which the best within the limits changed, and its error:
    history: tuple[tuple[float, float], ...] = ()
    starved: bool = False  # time ended so many of its trials that the choice is among far fewer models than usual


@dataclass(eq=False)
class Comparison:
    """Points under a question. `choice` is the best, or None when nothing fits, and `run` is its run to deploy."""

    points: list[Point]
    question: Question
    machine: str | None = None  # where the latencies were measured
    outdated: bool = False  # the data has changed since, and other runs were trained on it
    too_large: frozenset[Path] = frozenset()  # the runs that were not built, as they plainly cannot fit the target
    refitted: Point | None = None  # the choice, trained again on the validation rows too, and measured as it ships
    built_by: str | None = None  # tells the compiler and the code that the figures on the target came from
    search: Searched | None = None  # if a search made the runs
    layouts: Mapping[Path, list[dict[str, Any]]] = field(default_factory=dict)  # a run's figures on the target, in each
    _losses: dict[tuple[Point, Part, bool], float] = field(default_factory=dict, repr=False)
    _judged: dict[Run, Run] = field(default_factory=dict, repr=False)
    _alone: dict[Run, Point] = field(default_factory=dict, repr=False)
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
    def cost_rule(self) -> Rule | None:
        if not (asked := self.question).ruled:
            return None
        return Rule.of(self.data["classes"], asked.error_cost, asked.costs, asked.priors, asked.reject_cost)

    @cached_property
    def metric(self) -> Metric | None:
        """Gives the metric that is asked about, or None for the plain error."""
        asked = self.question
        if asked.metric == "error" and asked.positive is None and "false_alarms" not in asked.limit:
            return None  # the plain question needs no calibration of a run
        counts = self.points[0].runs[0].result["calibration"]["counts"]
        return Metric.of(asked.metric, asked.positive, asked.limit.get("false_alarms"), self.data["classes"], counts)

    def check_question(self) -> None:
        """Refuses a question that names a class or a price that the data lacks, before anything is measured."""
        _ = self.cost_rule, self.metric
        self.question.require_prices(self.points[0].input_cost is not None)

    def rule_of(self, run: Run) -> Rule | None:
        """Gives what is shipped with a run: the cost-aware rule, or its own threshold for the metric."""
        return threshold_rule(run, self.metric) if self.metric and self.metric.thresholded else self.cost_rule

    @cached_property
    def rule(self) -> Rule | None:
        return self.rule_of(self.run_of(self.choice)) if self.choice else self.cost_rule

    @property
    def refit(self) -> Run | None:
        """Gives the refit as it was judged. One that breaks a limit is not offered."""
        return self.judged(self.refitted.runs[0]) if self.refitted and not self.broken(self.refitted) else None

    @property
    def units(self) -> HeldOutUnits:
        return self.points[0].units

    def answers(self, point: Point, part: Part) -> Answers:
        if (point, part) not in self._answers:
            self._answers[point, part] = Answers.of(point, part, self.cost_rule, self.metric)
        return self._answers[point, part]

    def performance(self, point: Point) -> Performance:
        """Gives its figures on the test rows, as it would be shipped."""
        return self.answers(point, "test").performance(self.question.error_cost)

    def billed_flops(self, point: Point) -> float | None:
        """Counts the work that is paid for: the model's, at the preset's price of a function call, and the rule's.

        On a target it is the cycles, which include both.
        """
        if self.question.target:
            return point.cycles
        if self.question.cost == "flops_paper" or point.flops is None:
            return point.flops_paper if self.question.cost == "flops_paper" else None
        calls = fmean(run.result["ops"]["fn"] for run in point.runs)
        rule = self.cost_rule and self.cost_rule.ops()
        surcharge = self.question.prices.function_cost - FUNCTION_FLOPS
        return point.flops + surcharge * calls + (rule.flops + surcharge * rule.fn if rule else 0)

    def compute_cost(self, point: Point) -> float | None:
        flops = self.billed_flops(point)
        return None if flops is None else flops * self.question.prices.per_flop

    def loss(self, point: Point, part: Part, plain: bool = False) -> float:
        """Gives the mean cost of a point's mistakes or, with no price, its error. `plain` leaves out any rule."""
        if not (self.cost_rule or self.metric):
            return point.means[f"error_{part}"] * self._price_of_a_loss
        return self._mean_loss(point, part, plain) * self._price_of_a_loss

    def _mean_loss(self, point: Point, part: Part, plain: bool = False) -> float:
        if (key := (point, part, plain)) not in self._losses:
            self._losses[key] = round(float(self.answers(point, part).losses(plain).mean()), 12)
        return self._losses[key]

    def error(self, point: Point, part: Part | None = None) -> float:
        """Gives what the front is taken on: the error, the metric's loss, or the cost-weighted error."""
        part = part or self.part
        if self.metric:
            return self._mean_loss(point, part)
        if self.cost_rule:
            return self.loss(point, part) / (self.question.error_cost or 1)
        return point.means[f"error_{part}"]

    def score(self, point: Point, part: Part) -> float | None:
        """Gives the metric as it is usually given. Under a cost rule, that is its share of wrong answers."""
        if part == "val" and self.part == "test":
            return None
        if self.metric:
            return self.metric.figure(self.error(point, part))
        return float(self.answers(point, part).wrong().mean()) if self.cost_rule else point.means[f"error_{part}"]

    def interval(self, point: Point, part: Part) -> Interval:
        """Gives the 95% interval of its score."""
        if self.metric:
            low, high = sorted(map(self.metric.figure, self.answers(point, part).interval()))
            return low, high
        if self.cost_rule:
            return share_interval(self.answers(point, part).wrong(), self.units[part])
        return cast(Interval, point.interval(part))  # only a part that has no rows lacks one

    def _paired(self, first: Point, second: Point, part: Part) -> Paired:
        return paired(self.answers(first, part).losses(), self.answers(second, part).losses(), self.units[part])

    @property
    def _price_of_a_loss(self) -> float:
        """Gives the price of a loss of 1. A rule's losses are in money already."""
        return 1 if self.cost_rule or self.question.error_cost is None else self.question.error_cost

    def fixed_cost(self, point: Point, part: Part | None = None) -> float | None:
        """Gives what a sample costs whatever the answer: the computing, and the columns that are read."""
        compute = self.compute_cost(point)
        inputs = point.input_cost_test if part == "test" else point.input_cost
        return None if compute is None else compute + (inputs or 0)

    def total_cost(self, point: Point, part: Part | None = None) -> float | None:
        fixed = self.fixed_cost(point, part) if self.question.priced else None
        return None if fixed is None else self.loss(point, part or self.part) + fixed

    def figures(self, point: Point, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Gives all that a limit can be set on: of a point or, given that run's `values`, of one of its runs."""
        values = values or point.means
        error = self.error(point) if self.metric else values[f"error_{self.part}"]
        return {**values, "error": error, "total_cost": self.total_cost(point)}

    def fits(self, point: Point, values: Mapping[str, Any] | None = None) -> bool:
        """Tells whether its means are within the limits or, given one run's `values`, whether those are."""
        return self.question.limit.allow(self.figures(point, values))

    def broken(self, point: Point) -> list[str]:
        """Names the limits that a point's means break or, if none of its runs fits, that one of those does."""
        names = self.question.limit.broken(self.figures(point))
        if names or self._fitting_runs(point):
            return names
        best_seed = point.values[point.runs.index(self.seeds_in_order(point)[0])]
        return self.question.limit.broken(self.figures(point, best_seed))

    @cached_property
    def uncosted(self) -> list[Point]:
        """Lists the points that lack the cost that is asked about."""
        return [point for point in self.points if self._lacks_a_cost(point)]

    def _lacks_a_cost(self, point: Point) -> bool:
        return point.means[self.question.cost] is None or (self.question.priced and self.billed_flops(point) is None)

    @cached_property
    def within_limits(self) -> list[Point]:
        costed = (point for point in self.points if not self._lacks_a_cost(point))
        return [point for point in costed if self.fits(point) and self._fitting_runs(point)]

    def _fitting_runs(self, point: Point) -> list[Run]:
        return [run for run, values in zip(point.runs, point.values) if self.fits(point, values)]

    def cost(self, point: Point) -> float:
        return point.means[self.question.cost]

    def _merit(self, point: Point) -> tuple[float, ...]:
        """Gives the key that sorts points from best to worst."""
        return self.total_cost(point) or 0, self.error(point), self.cost(point), point.loss_val or 0, point.bytes or 0

    @cached_property
    def front(self) -> list[Point]:
        return pareto(sorted(self.within_limits, key=self._merit), self.cost, self.error)

    @cached_property
    def choice(self) -> Point | None:
        return min(self.front, key=self._merit, default=None)

    @cached_property
    def ranking(self) -> list[Point]:
        """Lists the points within the limits: the choice, and then the others from best to worst."""
        return sorted(self.within_limits, key=lambda point: (point is not self.choice, self._merit(point)))

    @cached_property
    def outside(self) -> list[Point]:
        """Lists the points that break a limit or lack a cost."""
        ranked = set(self.ranking)
        return [point for point in self.points if point not in ranked]

    @cached_property
    def undercutting(self) -> list[Point]:
        """Lists the points off the front that cost less in total than the choice, as some can on another axis."""
        return [point for point in self.ranking if self._merit(point) < self._merit(self.ranking[0])]

    @property
    def runner_up(self) -> Point | None:
        return next((point for point in self.ranking[1:] if point not in self.undercutting), None)

    @cached_property
    def best_value(self) -> Point | None:
        """Finds the cheapest point within the limits that the rows that choose can't tell from the choice."""
        for point in sorted(self.ranking, key=lambda point: (self.cost(point), self.error(point))):
            gap = self._paired(point, self.ranking[0], self.part)
            if gap.difference <= 0 or gap.p_value >= SIGNIFICANCE:
                return point
        return None

    @property
    def run(self) -> Run | None:
        """Gives the model to ship: the choice's run as it was judged."""
        return None if self.choice is None else self.judged(self.run_of(self.choice))

    def run_of(self, point: Point) -> Run:
        """Picks a point's median seed among those that meet the limits themselves; of two, the better."""
        fitting = set(self._fitting_runs(point))
        runs = [run for run in self.seeds_in_order(point) if run in fitting]
        return runs[(len(runs) - 1) // 2]

    def judged(self, run: Run) -> Run:
        """Gives the folder that holds this run as it was judged here, and that needs nothing beside it."""
        asked_more = self.cost_rule or self.metric or self.machine or "judged" in run.result
        if not asked_more or MODEL not in run.result.get("files", ()):
            return run
        if run not in self._judged:
            self._judged[run] = judged_copy(run, self.judgement(run))
        return self._judged[run]

    def judgement(self, run: Run) -> Judgement:
        """Gives what this question adds to a run, and how the two together do on the test rows."""
        point = self.alone(run)
        target = self.question.target
        on_chip = None
        if target and point.cycles is not None:
            on_chip = {name: point.values[0][name] for name in measures.from_source("target")}
            on_chip["built_by"] = self.built_by
        return Judgement(
            self.performance(point),
            self.rule_of(run),
            self.metric,
            self.question.error_cost if self.cost_rule else None,
            asdict(target) if target else None,
            point.layout(run),
            on_chip,
            fast_flags() if self.machine and not target else None,
        )

    def seeds_in_order(self, point: Point) -> list[Run]:
        """Sorts a point's runs, the best first."""

        def error(run: Run) -> float:
            return self.error(self.alone(run)) if self.metric and point.runs[1:] else run.result[f"error_{self.part}"]

        return sorted(point.runs, key=lambda run: (error(run), run.loss_val or 0))

    def alone(self, run: Run) -> Point:
        """Gives one run as a point, for the figures of one seed."""
        if not self._alone:
            for point in self.points:
                for seed, values in zip(point.runs, point.values):
                    several = len(point.runs) > 1
                    self._alone[seed] = Point.of([seed], {seed.folder: values}, self.units) if several else point
        if run not in self._alone:
            self._alone[run] = self.refitted if self.refitted and run in self.refitted.runs else Point.of([run], {})
        return self._alone[run]

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.of(self.points[0], self.cost_rule)

    def beats_baseline(self, point: Point) -> bool:
        """Tells whether a point is ahead of the baseline, and beyond chance on the test rows.

        The best of many always looks good on the rows that chose it, so those alone do not tell.
        """
        chosen, test = (self.baseline.gap(self.answers(point, part)) for part in (self.part, "test"))
        return chosen.difference < 0 and test.difference < 0 and test.p_value < SIGNIFICANCE

    def any_beats_baseline(self) -> bool:
        """Tells whether the most accurate point beats the baseline, on test rows or clearly on those that choose."""
        gap = self.baseline.gap(self.answers(self.lowest_error, self.part))
        clear = gap.difference < 0 and gap.p_value < SIGNIFICANCE / len(self.points)  # Bonferroni's correction
        return clear or self.beats_baseline(self.lowest_error)

    @cached_property
    def lowest_error(self) -> Point:
        """Finds the most accurate point, whatever the limits."""
        return min(self.points, key=lambda point: (self.error(point), point.flops or math.inf, point.loss_val or 0))

    @cached_property
    def wins(self) -> list[Win]:
        """Takes the lower convex hull of the front. Under a rule, all its prices move with that of an error."""
        known = [(point, flops) for point in self.front if (flops := self.billed_flops(point)) is not None]
        prices = self.question.prices
        if any(point.input_cost for point, _ in known):  # then a model's fixed cost is counted in money
            known = [(point, self.fixed_cost(point) or 0) for point, _ in known]
            prices = Prices(machine_cost=SECONDS_A_YEAR, speed=1, share=1)
        spans = prices.winners([(work, self.error(point)) for point, work in known])
        return [Win(known[i][0], low, high) for i, low, high in spans]

    def comparison(self, part: Part) -> Paired | None:
        """Tests the choice's loss minus the runner-up's, on the same rows."""
        if self.choice is None or self.runner_up is None:
            return None
        return self._paired(self.choice, self.runner_up, part)

    @cached_property
    def win_shares(self) -> list[tuple[Point, float]]:
        """Gives how often each of the best points is chosen when the rows that choose are resampled."""
        best = [point for point in self.ranking if point not in self.undercutting][:CONTENDERS]
        if not best:
            return []
        losses = np.stack([self.answers(point, self.part).losses() for point in best]) * self._price_of_a_loss
        fixed = np.array([self.fixed_cost(point) if self.question.priced else 0 for point in best])
        order = sorted(range(len(best)), key=lambda i: (self.cost(best[i]), best[i].loss_val or 0))
        shares = dict(zip(order, win_shares(losses[order], fixed[order], self.units[self.part]).tolist()))
        return [(point, shares[i]) for i, point in enumerate(best)]
