"""All that the page's script needs to choose again, as plain data. The template reads it too."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ecc.analysis import wording
from ecc.analysis.comparison import Comparison
from ecc.analysis.plotting import markers
from ecc.analysis.points import AXES, Point
from ecc.analysis.report import answer, commands, terms
from ecc.analysis.report.cards import card

ALL_PAIRS = 50_000  # of classes, in all runs' confusion matrices together, so that the page stays small


def page_data(decision: Comparison, folder: Path) -> dict[str, Any]:
    asked, named = decision.question, terms.terms(decision)
    figures = [name for name in named if name in terms.FIGURES]
    by_our_count = Comparison(decision.points, replace(asked, cost=asked.work))
    pairs, front = ALL_PAIRS // sum(len(point.runs) for point in decision.points), set(decision.front)

    def point_data(point: Point) -> dict[str, Any]:
        own_pairs = (
            ALL_PAIRS
            if point is decision.choice
            else max(pairs, ALL_PAIRS // 5 // len(front) * (point in front) if front else 0)
        )
        runs = [
            card(decision, point, run, folder, own_pairs)
            | {"figures": _figures(point.values[point.runs.index(run)], figures, decision)}
            | {"layouts": layouts if (layouts := decision.layouts.get(run.folder, []))[1:] else None}
            for run in decision.seeds_in_order(point)
        ]
        return _point(decision, point) | {
            "figures": _figures(point.means, figures, decision),
            "billed": by_our_count.billed_flops(point),
            "runs": runs,
        }

    limits = {name: most for name, most in asked.limit.given().items() if name != "false_alarms"}
    return {
        "question": {"cost": asked.cost, "limits": limits, "price": asked.error_cost},
        "pricing": _pricing(decision),
        "terms": {name: asdict(term) for name, term in named.items()},
        "main": terms.main_figures(decision),
        "axes": [name for name in figures if name in AXES],
        "limitable": [name for name in asdict(asked.limit) if name in named],
        "columns": _columns(decision, figures),
        "measure": wording.measure(decision),
        "byMetric": bool(decision.metric),
        "headline": wording.headline(decision),
        "baseline": float(decision.baseline.losses(decision.answers(decision.points[0], decision.part)).mean())
        / ((asked.error_cost or 1) if decision.cost_rule else 1),
        "classes": decision.data["classes"],
        "classRows": np.bincount(
            decision.answers(decision.points[0], "test").y, minlength=len(decision.data["classes"])
        ).tolist(),
        "colours": {name: own["color"] for name, own in markers(point.model for point in decision.points).items()},
        "evaluate": commands.evaluate_command(decision, folder),
        "predict": commands.predict_words(decision, folder),
        "search": decision.search and asdict(decision.search),
        "points": [*map(point_data, decision.points)],
    }


def _point(decision: Comparison, point: Point) -> dict[str, Any]:
    parts = wording.parts(decision)
    return {
        "name": point.name,
        "label": point.label,
        "family": point.model,
        "about": terms.about(point.model, point.label),
        "quality": answer.quality(decision, point),
        "useful": decision.beats_baseline(point),
        "error": decision.error(point),
        "loss": decision.loss(point, decision.part) if answer.price_is_fixed(decision) else None,
        "logLoss": point.loss_val or 0,
        "scores": {
            part: [decision.score(point, part), wording.score_with_interval(decision, point, part)] for part in parts
        },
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
    unwanted = {"flops_paper", *(["flops_worst", "bytes"] if asked.target else [])} - {asked.cost, *asked.limit.given()}
    columns = {name: terms.FIGURES[name].title for name in figures if name not in unwanted}
    columns |= {part: f"{name.capitalize()} {metric}" for part, name in wording.parts(decision).items()}
    return columns | ({"weighted": "Cost-weighted error"} if decision.cost_rule else {})
