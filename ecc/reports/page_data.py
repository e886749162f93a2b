"""All that the page's script needs to choose again, as plain data. The template reads it too."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ecc import measures
from ecc.analysis import relaxing
from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.io import units
from ecc.measures import MEASURES
from ecc.reports import answer, commands, terms, wording
from ecc.reports.cards import card
from ecc.reports.plotting import markers
from ecc.reports.stage_table import stage_table
from ecc.runs.record import Run

ALL_PAIRS = 50_000  # of classes, in all runs' confusion matrices together, so that the page stays small


def page_data(decision: Comparison, folder: Path) -> dict[str, Any]:
    asked = decision.question
    named = terms.shown_measures(decision)
    figures = [name for name in named if name in measures.costs()]
    limitable = [name for name in named if named[name].limitable]
    limits = {name: most for name, most in asked.limit.items() if name != "false_alarms"}
    by_our_count = Comparison(decision.points, replace(asked, cost=asked.work))
    pairs = _pairs_allowed(decision)
    points = [
        _point(decision, point, figures, pairs[point]) | {"billed": by_our_count.billed_flops(point)}
        for point in decision.points
    ]
    baseline = float(decision.baseline.losses(decision.answers(decision.points[0], decision.part)).mean())
    classes = decision.data["classes"]
    families = markers(point.model for point in decision.points)
    return {
        "question": {"cost": asked.cost, "limits": limits, "price": asked.error_cost},
        "room": asked.target.room if asked.target else {},
        "pricing": _pricing(decision),
        "terms": {
            name: {"title": row.title, "format": row.shown, "meaning": row.meaning} for name, row in named.items()
        },
        "byLayout": measures.of_the_c(),
        "main": terms.main_figures(decision),
        "axes": [name for name in figures if named[name].axis],
        "limitable": limitable,
        "units": _units(limitable),
        "columns": _columns(decision, figures),
        "rows": wording.rows(decision),
        "measure": wording.measure(decision),
        "merit": answer.merit(decision),
        "byMetric": bool(decision.metric),
        "headline": wording.headline(decision),
        "noneUseful": relaxing.NONE_USEFUL,
        "baseline": baseline / (asked.error_cost or 1) if decision.cost_rule else baseline,
        "classes": classes,
        "classRows": np.bincount(decision.answers(decision.points[0], "test").y, minlength=len(classes)).tolist(),
        "colours": {name: style["color"] for name, style in families.items()},
        "evaluate": commands.evaluate_command(decision, folder),
        "inputs": commands.input_words(decision, folder),
        "search": decision.search and asdict(decision.search),
        "points": points,
    }


def _pairs_allowed(decision: Comparison) -> dict[Point, int]:
    """Shares out the pairs of classes: all that it needs to the choice, and more to the front than to the rest."""
    usual = ALL_PAIRS // sum(len(point.runs) for point in decision.points)
    allowed = dict.fromkeys(decision.points, usual)
    for point in decision.front:
        allowed[point] = ALL_PAIRS if point is decision.choice else max(usual, ALL_PAIRS // 5 // len(decision.front))
    return allowed


def _point(decision: Comparison, point: Point, figures: list[str], most_pairs: int) -> dict[str, Any]:
    scores = {
        part: [decision.score(point, part), wording.score_with_interval(decision, point, part)]
        for part in wording.parts(decision)
    }
    runs = [
        card(decision, point, run, most_pairs)
        | {"figures": _figures(point.values[point.runs.index(run)], figures, decision)}
        | {"layouts": _layouts(decision, run)}
        for run in decision.seeds_in_order(point)
    ]
    return {
        "name": point.name,
        "label": point.label,
        "family": point.model,
        "about": terms.about(point.model, point.label),
        "quality": answer.quality(decision, point),
        "merit": answer.merit_figure(decision, point),
        "useful": decision.beats_baseline(point),
        "error": decision.error(point),
        "loss": decision.loss(point, decision.part) if answer.price_is_fixed(decision) else None,
        "logLoss": point.loss_val or 0,
        "scores": scores,
        "figures": _figures(point.means, figures, decision),
        "runs": runs,
    }


def _layouts(decision: Comparison, run: Run) -> list[dict[str, Any]] | None:
    """Returns a run's figures and stages in each layout of its trees, if it has a choice of them."""
    layouts = [
        {
            "layout": measured["layout"],
            "figures": {name: measured[name] for name in measures.of_the_c()},
            "stages": stage_table(run, measured),
        }
        for measured in decision.layouts.get(run.folder, [])
    ]
    return layouts if len(layouts) > 1 else None


def _units(limitable: list[str]) -> dict[str, Any]:
    return {
        "amount": units.AMOUNT,
        "shownPercent": units.SHOWN_PERCENT,
        "halfADigit": units.HALF_A_DIGIT,
        "batches": units.BATCHES,
        "ofLimits": {name: asdict(MEASURES[name].typed) for name in limitable},
    }


def _figures(values: dict[str, Any], names: list[str], decision: Comparison) -> dict[str, Any]:
    return {name: values[name] for name in names} | {"error": values[f"error_{decision.part}"]}


def _pricing(decision: Comparison) -> dict[str, Any]:
    asked = decision.question
    return {
        "currency": asked.prices.currency,
        "perFlop": asked.prices.per_flop,
        "byCycles": asked.target is not None,
        "fixed": answer.price_is_fixed(decision),
    }


def _columns(decision: Comparison, figures: list[str]) -> dict[str, str]:
    """The titles of the table's columns, after the name and the standing."""
    asked, metric = decision.question, wording.metric_name(decision)
    unwanted = {"flops_paper", *(["flops_worst", "bytes"] if asked.target else [])} - {asked.cost, *asked.limit}
    columns = {name: MEASURES[name].title for name in figures if name not in unwanted}
    columns |= {part: f"{name.capitalize()} {metric}" for part, name in wording.parts(decision).items()}
    return columns | ({"weighted": "Cost-weighted error"} if decision.cost_rule else {})
