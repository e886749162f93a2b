"""The figures that any set of runs gets."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ecc.analysis import relaxing
from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point, pareto
from ecc.io.text import printable
from ecc.measures import MEASURES
from ecc.reports import wording
from ecc.reports.latency import Timing
from ecc.reports.plotting import Picture, by_family, compact, error_axes, log_x, markers, steps

KEYED = 28  # the most front points that are numbered
APART = 13  # pixels between those
RING: dict[str, Any] = {"s": 230, "facecolors": "none", "edgecolors": "crimson", "linewidths": 1.5}  # around the choice


def front_figure(decision: Comparison) -> Picture | None:
    cost, measure = decision.question.cost, wording.measure(decision)
    places = {point: (point.means[cost], 100 * decision.error(point)) for point in decision.points if point.means[cost]}
    if not places:
        return None
    front = {point: places[point] for point in decision.front if point in places}
    figure = Figure(figsize=(11.5, 5.8), layout="constrained")
    axes, key = figure.subplots(1, 2, width_ratios=[2.05, 1])
    tests = [decision.error(point, "test") for point in front]
    error_axes(axes, cost, [x for x, _ in places.values()], [*map(decision.error, places), *tests], measure)
    over = {point: places[point] for point in decision.outside if point in places}
    by_family(axes, {p: place for p, place in places.items() if p not in over}, alpha=0.45 if len(places) > 60 else 0.7)
    if over:
        axes.scatter(*zip(*over.values()), marker="x", s=16, color="0.55", linewidths=0.8, label="breaks a limit")
    by_family(axes, front, s=44, edgecolors="black", linewidths=0.7, label=None, zorder=3)
    steps(axes, list(front.values()), label="front")
    if decision.part == "val" and front:
        costs = [x for x, _ in front.values()]
        axes.plot(costs, 100 * np.array(tests), "_:", color="0.35", lw=0.9, label="on test rows")
    _mark_question(axes, decision)
    if decision.choice in places:
        axes.scatter(*places[decision.choice], label="choice", **RING)
    elif (nearest := relaxing.nearest(decision)) in places:
        axes.scatter(*places[nearest], label="nearest", linestyles="--", **RING)
    _number(axes, key, _spaced(axes, front, decision.choice))
    figure.legend(loc="outside lower center", ncols=9, markerscale=0.9)
    return Picture.of("front", "Every model, and the front of those within the limits.", figure)


def _spaced(
    axes: Axes, front: dict[Point, tuple[float, float]], choice: Point | None
) -> dict[Point, tuple[float, float]]:
    """The choice, and those points of the front that lie far enough from the others for a number."""
    kept: dict[Point, np.ndarray] = {}
    for point in sorted(front, key=lambda point: point is not choice):
        place = axes.transData.transform(front[point])
        if all(np.abs(place - other).max() > APART for other in kept.values()):
            kept[point] = place
    keyed = {*list(kept)[:: math.ceil(len(kept) / KEYED) or 1]}
    return {point: place for point, place in front.items() if point in keyed}


def _mark_question(axes: Axes, decision: Comparison) -> None:
    """The title, the limit on the cost axis, and the baseline where it comes into view."""
    left, right = axes.get_xlim()
    if (limit := decision.question.limit.get(decision.question.cost)) is not None and limit < right:
        axes.axvspan(max(limit, left), right, color="0.5", alpha=0.12, lw=0, label="over the limit")
    baseline = 100 * (decision.baseline.error_val or decision.baseline.error_test)
    if not (decision.cost_rule or decision.metric) and baseline < axes.get_ylim()[1]:
        axes.axhline(baseline, color="0.4", lw=1, ls="--", label="always the commonest class")
    chosen_on_test = ", chosen on test rows" if decision.part == "test" else ""
    axes.set_title(printable(f"{decision.data['name']}: {wording.metric_name(decision)} against cost{chosen_on_test}"))


def _number(axes: Axes, key: Axes, places: dict[Point, tuple[float, float]]) -> None:
    key.axis("off")
    for i, (point, place) in enumerate(places.items()):
        axes.annotate(str(i + 1), place, xytext=(-5, -9), textcoords="offset points", ha="right", size=8, weight="bold")
        key.text(0, 1 - i / max(len(places), 22), printable(f"{i + 1:>2}  {point.short_label}"), va="top", fontsize=8)


def iso_cost_figure(decision: Comparison) -> Picture | None:
    """The paper's construction: the cheapest line that touches the front does so at the choice."""
    asked, choice, prices = decision.question, decision.choice, decision.question.prices
    billed = {point: flops for point in decision.front if (flops := decision.billed_flops(point))}
    if choice not in billed or not prices.per_flop or asked.error_cost == 0 or choice.input_cost:
        return None
    # With no price the choice is the most accurate model, which any price above the last break-even picks too.
    price = (asked.error_cost or 1) if asked.priced else float(f"{3 * decision.wins[-1].low:.1g}") or 0.01
    least = prices.total(decision.error(choice), billed[choice], price)

    axes = Figure(figsize=(9, 4.8), layout="constrained").subplots()
    reach = least / prices.per_flop  # where the cheapest line meets zero error
    costs = [*billed.values(), min(max(billed.values()) * 1e4, reach * 3)]
    error_axes(axes, asked.work, costs, [0, *map(decision.error, billed), 3 * least / price], wording.measure(decision))
    along = np.geomspace(*axes.get_xlim(), 600)
    lines = {least * factor: "0.6" for factor in (0.5, 1.5, 2.5)} | {least: "crimson"}
    if "total_cost" in asked.limit:
        lines[asked.limit["total_cost"]] = "navy"
    for total, colour in sorted(lines.items(), reverse=True):
        style = "-" if colour == "crimson" else "--"
        name = prices.each(total, "sample", among=lines)
        axes.plot(along, 100 * prices.iso_cost(total, along, price), style, color=colour, lw=1, label=name)
    places = {point: (flops, 100 * decision.error(point)) for point, flops in billed.items()}
    steps(axes, pareto(places.values(), lambda place: place[0], lambda place: place[1]))
    by_family(axes, places, s=36, zorder=3)
    axes.scatter(*places[choice], **RING)
    given = "" if asked.priced else " (an example price)"
    title = f"Equal total cost at {prices.each(price, 'error')}{given}", f"The cheapest is {choice.short_label}"
    axes.set_title("\n".join(map(printable, title)))
    return _with_legend(
        "iso_cost", f"Each line joins the errors and {MEASURES[asked.work].unit} that cost the same.", axes
    )


def latency_figure(timing: Timing) -> Picture:
    axes = Figure(figsize=(9, 4.8), layout="constrained").subplots()
    log_x(axes, [point.flops for point in timing.points])
    by_family(axes, {point: (point.flops, point.latency_us) for point in timing.points}, s=36)
    ends = np.array(axes.get_xlim())
    axes.plot(ends, ends * timing.usual_rate, color="0.5", lw=1, ls="--", label="the usual rate")
    axes.set(xlabel="FLOPs a sample (log scale)", ylabel="µs a sample in C (log scale)", yscale="log")
    axes.set_title("Time against the count")
    axes.yaxis.set_major_formatter(FuncFormatter(compact))
    return _with_legend("latency", "Measured time of the exported C, one row at a time.", axes)


def learning_curves(decision: Comparison) -> Picture | None:
    """For each family on raw features, the setting that is best at the largest training size."""
    curves: dict[str, list[Point]] = {}
    for point in sorted(decision.points, key=lambda point: point.n_train):
        if "features" not in point.settings:
            curves.setdefault(point.settings_but("data.per_class"), []).append(point)
    ranked = sorted(curves.values(), key=lambda curve: (len(curve), -curve[-1].error))
    best = {curve[0].model: curve for curve in ranked if curve[0].n_train < curve[-1].n_train}
    if not best:
        return None
    axes, shown = (
        Figure(figsize=(9, 4.8), layout="constrained").subplots(),
        [point for curve in best.values() for point in curve],
    )
    error_axes(axes, "flops", [p.n_train for p in shown], [p.error for p in shown], f"{wording.rows(decision)} error")
    for family, marker in markers(best).items():
        name = " ".join(word for word in best[family][0].short_label.split() if not word.startswith("per_class="))
        sizes, errors = [p.n_train for p in best[family]], [100 * p.error for p in best[family]]
        axes.plot(sizes, errors, label=printable(name), ms=5, lw=1, **marker)
    axes.set(xlabel="training rows (log scale)", title="Learning curves")
    return _with_legend("learning_curves", "Each family's best setting on raw features, by training size.", axes)


def _with_legend(name: str, caption: str, axes: Any) -> Picture:
    axes.figure.legend(loc="outside right upper")
    return Picture.of(name, caption, axes.figure)
