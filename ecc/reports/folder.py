"""Writing a decision's folder: tables, decision.json, figures and the page."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ecc import measures
from ecc.analysis import relaxing
from ecc.analysis.comparison import Comparison, Win
from ecc.analysis.points import Point
from ecc.io.files import to_json, write_bytes
from ecc.io.text import safe_name, spreadsheet_safe
from ecc.reports import beside_files, caveats, commands, coverage, figures, hardware, streams, unknown, wording
from ecc.reports.latency import Timing
from ecc.reports.notes import all_notes
from ecc.reports.page import render
from ecc.reports.papers import economics, kernels
from ecc.reports.plotting import figure_style
from ecc.runs.record import INPUT_COSTS, METRICS, Failure, Part, Run
from ecc.scores.rule import Rule

FIGURES = "front", "events", "iso_cost", "latency", "learning_curves", "figure1", "kernels", "online_mistakes"
OPTIONAL = {
    "rule.json",
    "rule-refit.json",
    "claims.csv",
    *(f"{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")),
}


def write_report(decision: Comparison, out: Path, failures: Sequence[Failure] = ()) -> Path:
    """Gives the page. Its folder under `out` is named for the split."""
    failures = [failure for failure in failures if failure.split in (None, decision.data["split"])]
    folder = out / f"{safe_name(decision.data['name'])}-{decision.data['split'][:8]}"
    timing = None if decision.question.targets else Timing.of(decision.points)
    with figure_style():
        papers = [paper for module in (economics, kernels) if (paper := module.reproduce(decision))]
        drawn = [figures.front_figure(decision), figures.iso_cost_figure(decision), figures.learning_curves(decision)]
        drawn += [figures.events_figure(decision), figures.latency_figure(timing) if timing else None]
        pictures = {picture.name: picture for picture in drawn if picture}

    columns = list(_row(decision, decision.points[0]))
    texts = {
        "runs.csv": _csv([row for point in decision.points for row in _run_rows(decision, point)]),
        "front.csv": _csv([_row(decision, point) for point in decision.front], columns),
        "decision.json": to_json(summary(decision, failures)),
        "report.html": render(decision, folder, pictures=pictures, papers=papers, failures=failures, timing=timing),
    }
    texts |= {name: to_json(rule.to_dict()) for name, rule in _rules(decision).items()}
    if claims := [{"paper": paper.paper, **asdict(claim)} for paper in papers for claim in paper.claims]:
        texts["claims.csv"] = _csv(claims)
    every = [*pictures.values(), *(picture for paper in papers for picture in paper.pictures)]
    files = {f"{picture.name}.{kind}": getattr(picture, kind) for picture in every for kind in ("png", "pdf")}
    texts |= commands.target_files(decision.question)
    for name, content in (files | {name: text.encode() for name, text in texts.items()}).items():
        write_bytes(folder / name, content)
    for name in OPTIONAL - {*files, *texts}:
        (folder / name).unlink(missing_ok=True)  # it answered an earlier question
    return folder / "report.html"


def _rules(decision: Comparison) -> dict[str, Rule]:
    """Gives the rules of the choice and of its refit, by file. The judged folders hold them too."""
    rules = {"rule.json": decision.rule}
    if decision.refitted and decision.refit and decision.metric:
        rules["rule-refit.json"] = decision.rule_of(decision.refitted.runs[0])
    return {name: rule for name, rule in rules.items() if rule}


def _row(decision: Comparison, point: Point) -> dict[str, Any]:
    run = decision.run_of(point) if point in decision.within_limits else point.runs[0]
    return point.row() | {
        "compute_cost": decision.compute_cost(point),
        "total_cost": decision.total_cost(point),
        "total_cost_test": decision.total_cost(point, "test"),
        "yearly_cost": decision.yearly_cost(point),
        "chosen_on": "validation" if decision.part == "val" else "test",
        "weighted_error": decision.error(point) if decision.cost_rule else None,
        **_on_chip(point, run, point.means),
        **_metric_and_inputs(decision, point),
    }


def _metric_and_inputs(decision: Comparison, point: Point) -> dict[str, Any]:
    parts: tuple[Part, Part] = "val", "test"
    row: dict[str, Any] = {"metric": decision.question.metric} | {
        f"metric_{part}": decision.score(point, part) for part in parts
    }
    for part in parts:
        known = decision.metric and part in wording.parts(decision)
        row[f"false_alarms_{part}"] = decision.answers(point, part).false_alarms() if known else None
    may_decline = not decision.detects and (decision.cost_rule or point.runs[0].result.get("unknown"))
    for part in parts:
        known = may_decline and part in wording.parts(decision)
        row[f"rejected_{part}"] = decision.answers(point, part).rejected() if known else None
    return row | streams.columns(decision, point) | {key: point.means[key] for key in INPUT_COSTS}


def _on_chip(point: Point, run: Run, figures: dict[str, Any]) -> dict[str, Any]:
    return {name: figures[name] for name in [*measures.from_source("target", "board"), "rate"]} | {
        "target": point.target and point.target.name,
        "layout": point.layout(run),
    }


def _run_rows(decision: Comparison, point: Point) -> list[dict[str, Any]]:
    rows = []
    for run, values in zip(point.runs, point.values):
        row = {"run": str(run.folder), **{key: run.result[key] for key in METRICS}}
        for part in ("val", "test"):
            row[f"error_{part}_low"], row[f"error_{part}_high"] = decision.alone(run).interval(part)
        row |= {key: run.result["facts"].get(key) for key in ("support_vectors_summed", "online_mistakes", "shrinkage")}
        row |= {name: values[name] for name in measures.costs()} | {"n_val": run.n_val or None}
        row["latency_machine"] = values["latency_us"] and decision.machine
        row["chosen_on"] = "validation" if run.n_val else "test"
        rows.append(row | _on_chip(point, run, values) | _metric_and_inputs(decision, decision.alone(run)))
    return rows


def _among_boards(point: Point) -> dict[str, str]:
    return {"target": point.target.name} if point.target and point.names_target else {}


def _positive(decision: Comparison) -> str | None:
    place = decision.metric.positive if decision.metric else None
    return None if place is None else decision.data["classes"][place]


def _shipped(decision: Comparison, run: Run) -> dict[str, Any]:
    """Gives the folder that holds a run as it was judged, and what that very model does on the test rows."""
    judged = decision.judged(run)
    return {"run": str(judged.folder), "id": judged.id, "promised": asdict(decision.performance(decision.alone(run)))}


def _refit(decision: Comparison, refit: Point) -> dict[str, Any]:
    """Gives only the figures that were measured on the refit itself."""
    [run] = refit.runs
    names = "n_train", "error_test", "flops", "flops_test", "flops_worst", "bytes", "latency_us", "input_cost_test"
    return {
        **_shipped(decision, run),
        **{name: refit.means[name] for name in names},
        **_on_chip(refit, run, refit.means),
        "metric_test": decision.score(refit, "test"),
        "false_alarms_test": decision.answers(refit, "test").false_alarms(),
    }


def _win(win: Win) -> dict[str, Any]:
    return {
        "label": win.point.label,
        "error_cost_from": win.low,
        "error_cost_to": win.high if win.high < math.inf else None,
    }


def _csv(rows: list[dict[str, Any]], columns: list[str] | None = None) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: spreadsheet_safe(v) if isinstance(v, str) else v for key, v in row.items()} for row in rows)
    return text.getvalue()


def summary(decision: Comparison, failures: Sequence[Failure]) -> dict[str, Any]:
    """Gives the contents of decision.json."""
    choice = decision.choice
    asked = decision.question
    baseline = decision.baseline
    target = choice.target if choice else asked.target
    parts: dict[Part, None] = {decision.part: None, "test": None}

    def row(point: Point | None) -> dict[str, Any] | None:
        return None if point is None else _row(decision, point)

    def judged_folder(point: Point) -> Path:
        return decision.judged(decision.run_of(point)).folder

    def with_run(point: Point | None) -> dict[str, Any] | None:
        return None if point is None else _row(decision, point) | {"run": str(judged_folder(point))}

    def mistakes(point: Point, part: Part) -> dict[str, float]:
        costs = {"cost_aware": decision.loss(point, part), "plain": decision.loss(point, part, plain=True)}
        return costs | {"rejected": decision.answers(point, part).rejected()}

    return {
        "choice": with_run(choice),
        "shipped": choice and _shipped(decision, decision.run_of(choice)),
        "best_value": with_run(decision.best_value),
        "baseline": {"class": baseline.name, "error_val": baseline.error_val, "error_test": baseline.error_test},
        "beats_baseline": wording.useful(decision),
        "trained": decision.date.isoformat(timespec="seconds"),
        "outdated": decision.outdated,
        "reason": wording.reason(decision),
        "beside_files": beside_files.comparisons(decision),
        "holds_for": coverage.summary(decision),
        "chosen_on": "validation" if decision.part == "val" else "test",
        "warnings": caveats.warnings(decision),
        "notes": all_notes(decision),
        "command": choice and commands.train_command(decision.run_of(choice)),
        "lowest_error": row(decision.lowest_error),
        "nearest": row(relaxing.nearest(decision)),
        "runner_up": row(decision.runner_up),
        "against_runner_up": {part: asdict(gap) for part in parts if (gap := decision.comparison(part))} or None,
        "win_share": decision.win_shares[0][1] if choice else None,
        "wins": [*map(_win, decision.wins)],
        "within_limits": [
            {"label": point.label, "total_cost": decision.total_cost(point)} | _among_boards(point)
            for point in decision.ranking
        ],
        "recall": [{key: tally[key] for key in ("class", "rows", "recall")} for tally in wording.recall(decision)],
        "rule": decision.rule and decision.rule.to_dict(),
        "stakes": choice and decision.cost_rule and {part: mistakes(choice, part) for part in parts},
        "cost": asked.cost,
        "metric": asked.metric,
        "positive": _positive(decision),
        "search": decision.search and asdict(decision.search),
        "refit": _refit(decision, decision.refitted) if decision.refitted and decision.refit else None,
        "limit": {name: asked.limit.get(name) for name in measures.limitable()},
        "economics": asdict(asked.prices)
        | {"per_flop": asked.prices.per_flop, "error_cost": asked.error_cost, "volume": asked.volume}
        | asdict(asked.device),
        "latency_machine": decision.machine,
        "target": target and asdict(target),
        "boards": hardware.summary(decision),
        "boards_left_out": [*map(asdict, decision.boards_left_out)],
        "runs_left_out": [*map(asdict, decision.runs_left_out)],
        "events": streams.summary(decision),
        "smooth": asked.smooth,
        "unknown": asked.unknown,
        "made_up_anomalies": unknown.made_up(decision) is not None,
        "setbacks": [asdict(failure) for failure in failures],
    }
