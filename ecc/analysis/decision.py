"""`ecc.front`, `ecc.choose` and `ecc.report`, and what they return."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ecc.analysis import caveats, wording
from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Axis, Latencies, Point, points
from ecc.analysis.question import Question
from ecc.errors import require
from ecc.exports.latency import time_runs
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.runs.record import Run, read_failures, stored_runs
from ecc.targets.target import Target


class Front(list[Point]):
    """Points, cheapest first. A notebook shows them as a table and a figure."""

    def __init__(self, found: Iterable[Point], comparison: Comparison) -> None:
        super().__init__(found)
        self._comparison = comparison

    def _repr_html_(self) -> str:
        from ecc.analysis.report.page import fragment

        return fragment(self._comparison, verdict=False)


class Decision(Comparison):
    """A comparison, and its verdict in words. A notebook shows that above the front."""

    def __repr__(self) -> str:
        return f"Decision({self.reason!r})"

    def _repr_html_(self) -> str:
        from ecc.analysis.report.page import fragment

        return fragment(self, verdict=True)

    @cached_property
    def front(self) -> Front:
        return Front(super().front, self)

    @property
    def reason(self) -> str:
        return wording.reason(self)

    @property
    def warnings(self) -> list[str]:
        return caveats.warnings(self)


def choose(
    runs: Iterable[Run],
    *,
    latencies: Latencies | None = None,
    latency: bool | Literal["again"] = False,
    **question: Any,
) -> Decision:
    """Takes `Question`'s fields. The exported C is measured if the question needs that, or `latency` asks for it."""
    require(latency in (True, False, "again"), f"latency={latency} must be true, false or again.")
    runs, asked = list(runs), Question.of(**question)
    return decide(runs, asked, latencies, latency)


def decide(
    runs: list[Run], asked: Question, latencies: Latencies | None = None, latency: bool | Literal["again"] = False
) -> Decision:
    unmeasured, machine = Decision(points(runs), asked), None
    _ = unmeasured.cost_rule, unmeasured.metric  # a mistake in the question should not wait for the measuring
    asked.require_prices(runs[0].input_cost is not None)
    refits = tuple(run for run in runs if run.result.get("refit_of"))
    runs = [run for run in runs if run not in refits]
    if asked.target:
        return replace(_on_target(runs, unmeasured, asked.target), refits=refits)
    if latencies is None and (latency or asked.cost == "latency_us" or asked.limit.latency_us is not None):
        latencies, machine = time_runs(runs, Progress(sys.stderr), again=latency == "again")
    timed = {run: {"latency_us": own} for run, own in (latencies or {}).items()}
    return Decision(points(runs, timed), asked, machine, refits=refits)


def _on_target(runs: list[Run], unmeasured: Decision, target: Target) -> Decision:
    """A run with trees competes in the layout that suits the question."""
    from ecc.exports.on_chip import best_layout, measure_runs, note_layout

    asked, limits = unmeasured.question, unmeasured.question.limit.given()
    layouts = measure_runs(runs, target, unmeasured.rule_of, limits, Progress(sys.stderr))
    measured = {folder: best_layout(own, limits, asked.cost) for folder, own in layouts.items() if own}
    for run in runs:
        if layout := measured.get(run.folder, {}).get("layout"):
            note_layout(run, target, layout)
    machine, too_large = f"{target.name} at {target.clock / 1e6:g} MHz", frozenset(layouts.keys() - measured.keys())
    return Decision(points(runs, measured), asked, machine, too_large=too_large, layouts=layouts)


def front(runs: Iterable[Run], cost: Axis | None = None, target: Any = None) -> Front:
    """The points that no other beats on both `cost` and validation error, cheapest first."""
    return choose(runs, cost=cost, target=target).front


def report(runs: Iterable[Run] | str | Path, out: str | Path = "outputs/report", **question: Any) -> Path:
    """Writes what `ecc evaluate` does, for some runs or a store, and gives the page. Takes `choose`'s arguments."""
    from ecc.analysis.report.folder import write_report

    runs = stored_runs(runs) if isinstance(runs, str | os.PathLike) else list(runs)
    failures = [failure for folder in sorted({run.folder.parent for run in runs}) for failure in read_failures(folder)]
    return write_report(choose(runs, **question), as_path(out), failures)
