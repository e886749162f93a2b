"""`ecc.front`, `ecc.choose` and `ecc.report`, and what they return."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ecc.analysis import relaxing, searches
from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Axis, Latencies, Measured, Point, points
from ecc.analysis.question import Question
from ecc.errors import require
from ecc.exports.caching import code_digest
from ecc.exports.latency import time_runs
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.reports import caveats, wording
from ecc.runs.finding import note_verdict
from ecc.runs.record import Run, read_failures, stored_runs
from ecc.targets.firmware import compiler_version
from ecc.targets.target import Target


class Front(list[Point]):
    """Points, cheapest first. A notebook shows them as a table and a figure."""

    def __init__(self, found: Iterable[Point], comparison: Comparison) -> None:
        super().__init__(found)
        self._comparison = comparison

    def _repr_html_(self) -> str:
        from ecc.reports.page import fragment

        return fragment(self._comparison, verdict=False)


class Decision(Comparison):
    """A comparison, and its verdict in words. A notebook shows that above the front."""

    def __repr__(self) -> str:
        return f"Decision({self.reason!r})"

    def _repr_html_(self) -> str:
        from ecc.reports.page import fragment

        return fragment(self, verdict=True)

    @cached_property
    def front(self) -> Front:
        return Front(super().front, self)

    @cached_property
    def nearest(self) -> Point | None:
        """When nothing fits, gives the point that comes closest."""
        return relaxing.nearest(self)

    @property
    def reason(self) -> str:
        return wording.reason(self)

    @property
    def warnings(self) -> list[str]:
        return caveats.warnings(self)

    def remember(self) -> None:
        """Makes this the latest verdict, whose choice `predict`, `export`, `score` and `load` take by default."""
        note_verdict(self.points[0].runs[0], self.run)
        searches.note_search(self)


def choose(
    runs: Iterable[Run],
    *,
    latencies: Latencies | None = None,
    latency: bool | Literal["again"] = False,
    **question: Any,
) -> Decision:
    """Takes `Question`'s fields. The exported C is measured if the question needs that, or `latency` asks for it."""
    require(latency in (True, False, "again"), f"latency={latency} must be true, false or again.")
    decision = decide(list(runs), Question.of(**question), latencies, latency)
    decision.remember()
    return decision


def decide(
    runs: list[Run], asked: Question, latencies: Latencies | None = None, latency: bool | Literal["again"] = False
) -> Decision:
    runs = [*map(_without_judgement, runs)]
    unmeasured = Decision(points(runs), asked)
    _ = unmeasured.cost_rule, unmeasured.metric  # a mistake in the question should not wait for the measuring
    asked.require_prices(runs[0].input_cost is not None)
    refits = {run.result["refit_of"]: run for run in runs if run.result.get("refit_of")}
    runs = [run for run in runs if not run.result.get("refit_of")]
    timed = bool(latency or asked.cost == "latency_us" or asked.limit.latency_us is not None)
    if asked.target:
        decision = _on_target(runs, unmeasured, asked.target)
    elif timed and latencies is None:
        times, machine = time_runs(runs, Progress(sys.stderr), again=latency == "again")
        decision = Decision(points(runs, _as_figures(times)), asked, machine)
    else:
        decision = Decision(points(runs, _as_figures(latencies or {})), asked)
    if decision.choice and (refit := refits.get(decision.run_of(decision.choice).folder.name)):
        decision.refitted = _measured_refit(refit, decision, timed)
    return decision


def _without_judgement(run: Run) -> Run:
    """A folder that an earlier verdict printed competes as the run that it holds."""
    return replace(run, result=run.result | {"judged": None}) if run.result.get("judged") else run


def _as_figures(latencies: Latencies) -> Measured:
    return {folder: {"latency_us": microseconds} for folder, microseconds in latencies.items()}


def _on_target(runs: list[Run], unmeasured: Decision, target: Target) -> Decision:
    layouts, measured = _built(runs, unmeasured, target)
    return Decision(
        points(runs, measured),
        unmeasured.question,
        machine=f"{target.name} at {target.clock / 1e6:g} MHz",
        too_large=frozenset(layouts.keys() - measured.keys()),
        built_by=code_digest(compiler_version(target)),
        layouts=layouts,
    )


def _built(runs: list[Run], decision: Decision, target: Target) -> tuple[dict[Path, Any], Measured]:
    """Gives each run's figures in each layout of its trees, and in the one that suits the question."""
    from ecc.exports.on_chip import best_layout, measure_runs

    limits = decision.question.limit.given()
    layouts = measure_runs(runs, target, decision.rule_of, limits, Progress(sys.stderr))
    cost = decision.question.cost
    return layouts, {folder: best_layout(figures, limits, cost) for folder, figures in layouts.items() if figures}


def _measured_refit(refit: Run, decision: Decision, timed: bool) -> Point:
    """A refit is another model than the choice, so none of the choice's costs hold for it."""
    if target := decision.question.target:
        return Point.of([refit], _built([refit], decision, target)[1])
    return Point.of([refit], _as_figures(time_runs([refit], Progress(sys.stderr), again=False)[0]) if timed else {})


def front(runs: Iterable[Run], cost: Axis | None = None, target: Any = None) -> Front:
    """Gives the points that no other beats on both `cost` and validation error, cheapest first."""
    return decide(list(runs), Question.of(cost=cost, target=target)).front


def report(runs: Iterable[Run] | str | Path, out: str | Path = "outputs/report", **question: Any) -> Path:
    """Writes what `ecc evaluate` does, for some runs or a store, and gives the page. Takes `choose`'s arguments."""
    from ecc.reports.folder import write_report

    if isinstance(runs, str | os.PathLike):
        decision = choose(stored_runs(runs), **question)
        decision.search = searches.noted_search(decision)
    else:
        decision = choose(runs, **question)
    folders = sorted({run.folder.parent for point in decision.points for run in point.runs})
    return write_report(decision, as_path(out), [failure for folder in folders for failure in read_failures(folder)])
