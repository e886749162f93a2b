"""Comparing runs under a question, once their C has been measured as far as the question needs."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Measured, Point, points
from ecc.analysis.question import Question
from ecc.exports import on_chip
from ecc.exports.caching import code_digest
from ecc.exports.latency import time_runs
from ecc.io.progress import Progress
from ecc.runs.record import Run
from ecc.targets.firmware import compiler_version
from ecc.targets.target import Target

Compared = TypeVar("Compared", bound=Comparison)
Latency = bool | Literal["again"]  # whether to time the C though nothing asks for it; "again" ignores the stored times


def compare(kind: type[Compared], runs: Sequence[Run], asked: Question, latency: Latency = False) -> Compared:
    """Gives a comparison of this `kind`. A refit does not compete, and is measured only if it is the choice's."""
    runs = [*map(_without_judgement, runs)]
    unmeasured = kind(points(runs), asked)
    unmeasured.check_question()
    refits = {run.result["refit_of"]: run for run in runs if run.result.get("refit_of")}
    competing = [run for run in runs if not run.result.get("refit_of")]
    if asked.target:
        comparison = _on_target(competing, unmeasured, asked.target)
    elif latency or asked.timed:
        measured, machine = _timed(competing, again=latency == "again")
        comparison = kind(points(competing, measured), asked, machine)
    else:
        comparison = unmeasured
    if comparison.choice and (refit := refits.get(comparison.run_of(comparison.choice).folder.name)):
        comparison.refitted = _measured_refit(refit, comparison)
    return comparison


def _without_judgement(run: Run) -> Run:
    """Lets a folder that an earlier verdict printed compete as the run that it holds."""
    return replace(run, result=run.result | {"judged": None}) if run.result.get("judged") else run


def _timed(runs: list[Run], again: bool = False) -> tuple[Measured, str]:
    times, machine = time_runs(runs, Progress(sys.stderr), again)
    return {folder: {"latency_us": microseconds} for folder, microseconds in times.items()}, machine


def _on_target(runs: list[Run], unmeasured: Compared, target: Target) -> Compared:
    layouts, measured = _built(runs, unmeasured, target)
    return type(unmeasured)(
        points(runs, measured),
        unmeasured.question,
        machine=f"{target.name} at {target.clock / 1e6:g} MHz",
        too_large=frozenset(layouts.keys() - measured.keys()),
        built_by=code_digest(compiler_version(target)),
        layouts=layouts,
    )


def _built(
    runs: list[Run], comparison: Comparison, target: Target
) -> tuple[dict[Path, list[on_chip.Figures]], Measured]:
    """Gives each run's figures in each layout of its trees, and in the one that suits the question."""
    asked = comparison.question
    layouts = on_chip.measure_runs(runs, target, comparison.rule_of, asked.limit, Progress(sys.stderr))
    built = {folder: figures for folder, figures in layouts.items() if figures}
    return layouts, {folder: on_chip.best_layout(figures, asked.limit, asked.cost) for folder, figures in built.items()}


def _measured_refit(refit: Run, comparison: Comparison) -> Point:
    """Measures the refit itself, since none of the choice's costs hold for it."""
    if target := comparison.question.target:
        return Point.of([refit], _built([refit], comparison, target)[1])
    return Point.of([refit], _timed([refit])[0] if comparison.machine else {})
