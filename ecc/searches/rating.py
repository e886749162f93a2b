"""How good a run or a set of scores is, on the rows that choose. Test rows are never looked at here."""

import io
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.analysis.question import Question
from ecc.data import Data
from ecc.errors import DiskFull, EccError
from ecc.exports import on_chip
from ecc.exports.latency import time_runs
from ecc.io.progress import Progress
from ecc.runs.record import Run
from ecc.scores.calibration import ABSENT, Calibration, fit_gain
from ecc.scores.metrics import Metric
from ecc.scores.rule import Rule
from ecc.searches.budgets import Limits
from ecc.targets.firmware import compiler_version

BLUR = 0.2  # of the usual margin: rows this near the boundary count as partly wrong


@dataclass(frozen=True)
class Rated:
    run: Run
    figures: dict[str, Any]  # its costs, by the names of the limits
    error: float  # or the loss of the metric
    loss: float  # what the choice is made by: that and, with a price, the costs
    objective: float  # a smoother figure, which steers the search
    build_seconds: float = 0.0  # that it took to build and measure its C


def margins(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far the true class's score is above the best of the others."""
    rows, others = np.arange(len(y)), scores.copy()
    others[rows, y] = ABSENT
    return scores[rows, y] - others.max(axis=1)


def blurred_errors(margin: np.ndarray) -> np.ndarray:
    """A third the error itself, and two thirds a smooth step at the boundary. A few lucky rows move their mean less."""
    width = BLUR * np.median(np.abs(margin[:: len(margin) // 500 + 1])) + 1e-20
    return (3 - np.sign(margin) - 2 * np.tanh(np.clip(margin, -20 * width, 20 * width) / width)) / 6


class Rater:
    def __init__(self, question: Question, data: Data) -> None:
        self.question = asked = question
        counts = np.bincount((data.val if data.folds is None else data.train).y, minlength=len(data.classes))
        self.metric = Metric.of(
            asked.metric, asked.positive, asked.limit.get("false_alarms"), data.classes, counts.tolist()
        )
        prices = asked.error_cost, asked.costs, asked.priors, asked.reject_cost
        self.rule = Rule.of(data.classes, *prices) if asked.ruled else None
        self.compiler = compiler_version(asked.target) if asked.target else ""

    @property
    def timed(self) -> bool:
        """Whether the C must be timed on this machine."""
        asked = self.question
        return not asked.target and (asked.cost == "latency_us" or "latency_us" in asked.limit)

    def objective(self, scores: np.ndarray, y: np.ndarray, costs: Mapping[str, Any]) -> float:
        """In errors. With a price, it counts the work and the columns too."""
        if self.metric:
            answers = (scores + self.metric.offsets(scores, y)).argmax(axis=1)
            ranking = Metric("auc", self.metric.positive).losses(y, answers, scores).mean()
            loss = self.metric.losses(y, answers, scores).mean() + ranking
        elif self.rule:
            plain = Calibration(fit_gain(scores, y), (0.0,) * scores.shape[1])
            answers = self.rule.decide(self.rule.shifted(plain, np.bincount(y, minlength=scores.shape[1]))(scores))
            loss = self.rule.losses(y, answers).mean() / (self.question.error_cost or 1)
        else:
            loss = blurred_errors(margins(scores, y)).mean()
        return float(loss) + self._price(costs)

    def _price(self, costs: Mapping[str, Any]) -> float:
        asked, work = self.question, costs.get("cycles") or costs.get("flops") or 0
        return (work * asked.prices.per_flop + (costs.get("input_cost") or 0)) / (asked.error_cost or 1) * asked.priced

    def rate(self, run: Run, build_within: Limits | None = None) -> Rated:
        """With `build_within`, its C is measured too if the question needs that and it may meet those limits."""
        point, rows = Point.of([run], {}), run.scored("val")
        start = time.monotonic()
        figures = point.means | self.measured(run, build_within)
        build_seconds = time.monotonic() - start
        error = Comparison([point], self.question).error(point)
        objective = self.objective(rows.scores, rows.y, figures)
        return Rated(run, figures, error, error + self._price(figures), objective, build_seconds)

    def measured(self, run: Run, build_within: Limits | None) -> dict[str, Any]:
        """The figures of its C, where they are stored or may be had."""
        if run.result["foreign"] or not (self.timed or self.question.target):
            return {}
        build = build_within is not None and on_chip.least_excess(run, build_within) <= 1
        if not (target := self.question.target):
            times = time_runs([run], Progress(io.StringIO()), again=False, stored_only=not build)[0]
            return {"latency_us": times.get(run.folder)}
        bench = on_chip.Bench(target, Comparison([Point.of([run], {})], self.question).rule_of(run), self.compiler)
        try:
            if layouts := bench.known(run) or (bench.measure(run) if build else None):
                return on_chip.best_layout(layouts, build_within or self.question.limit, self.question.cost)
        except EccError as error:
            if full := DiskFull.behind(error):
                raise full from None
        return {}
