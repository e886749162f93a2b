"""The figures that any set of runs gets."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ecc.analysis import wording
from ecc.analysis.comparison import Comparison
from ecc.analysis.plotting import Picture, by_family, compact, error_axes, log_x, markers, scatter, staircase
from ecc.analysis.points import Axis, Point, pareto
from ecc.analysis.report.latency import Timing
from ecc.io.text import printable

KEYED = 28  # the most front points that are numbered
RING: dict[str, Any] = {"s": 230, "facecolors": "none", "edgecolors": "crimson", "linewidths": 1.5}  # around the choice


def front_figure(decision: Comparison) -> Picture | None:
    cost, front, rows = decision.question.cost, decision.front, wording.rows(decision)
    points = [point for point in decision.points if point.means[cost]]
    if not points:
        return None
    front = [point for point in front if point in points]
    figure = Figure(figsize=(11.5, 5.8))
    axes, key = figure.subplots(1, 2, width_ratios=[2.05, 1])
    errors = [point.error for point in points] + [point.error_test for point in front]
    error_axes(axes, cost, [point.means[cost] for point in points], errors, rows)
    scatter(axes, points, cost, alpha=0.45 if len(points) > 60 else 0.7)
    scatter(axes, front, cost, s=44, edgecolors="black", linewidths=0.7, label=None, zorder=3)
    staircase(axes, front, cost, label="front")
    if decision.part == "val" and front:
        tests = [100 * point.error_test for point in front]
        axes.plot([point.means[cost] for point in front], tests, "_:", color="0.35", lw=0.9, label="their test error")
    if (limit := decision.question.limit.given().get(cost)) is not None and limit < axes.get_xlim()[1]:
        left, right = axes.get_xlim()
        axes.axvspan(max(limit, left), right, color="0.5", alpha=0.12, lw=0, label="over the limit")
    if decision.choice in points and (choice := decision.choice):
        axes.scatter(choice.means[cost], 100 * choice.error, label="choice", **RING)
    chosen_on_test = ", chosen on test rows" if decision.part == "test" else ""
    axes.set_title(printable(f"{decision.data['name']}: error against cost{chosen_on_test}"))
    keyed = front[:: math.ceil(len(front) / KEYED) or 1]
    _number(axes, key, keyed + [point for point in points if point is decision.choice and point not in keyed], cost)
    figure.legend(loc="outside lower center", ncols=9, markerscale=0.9)

    picture = Picture.of("front", "Every model, and the front of those within the limits.", figure)
    to_figure = axes.transData + figure.transFigure.inverted()
    for point in points:
        x, y = to_figure.transform((point.means[cost], 100 * point.error))
        picture.spots.append((point, float(x), 1 - float(y)))
    return picture


def _number(axes: Axes, key: Axes, points: Sequence[Point], cost: Axis) -> None:
    key.axis("off")
    for i, point in enumerate(points):
        place = point.means[cost], 100 * point.error
        axes.annotate(str(i + 1), place, xytext=(-5, -9), textcoords="offset points", ha="right", size=8, weight="bold")
        key.text(0, 1 - i / max(len(points), 22), printable(f"{i + 1:>2}  {point.short_label}"), va="top", fontsize=8)


def iso_cost_figure(decision: Comparison) -> Picture | None:
    """The paper's construction: the cheapest line that touches the front names the model to ship."""
    prices, rows = decision.question.prices, wording.rows(decision)
    billed = {point: flops for point in decision.ranking if (flops := decision.billed_flops(point))}
    if not billed or not prices.per_flop:
        return None
    turns = [win.low for win in decision.wins if win.low]
    example = float(f"{turns[-1] / 2:.1g}") if turns else 0.01
    price = decision.question.error_cost or example
    front = pareto(billed, billed.get, lambda point: point.error)
    totals = {point: prices.total(point.error, billed[point], price) for point in front}
    best = min(front, key=lambda point: totals[point])

    axes = Figure(figsize=(9, 4.8)).subplots()
    reach = totals[best] / prices.per_flop or max(billed.values())  # where the cheapest line meets zero error
    costs = [*(billed[point] for point in front), min(max(billed.values()) * 1e4, reach * 3)]
    error_axes(axes, "flops", costs, [0, max(front[0].error, 3 * totals[best] / price)], rows)
    along = np.geomspace(*axes.get_xlim(), 600)
    lines = {totals[best] * factor: "0.6" for factor in (0.5, 1.5, 2.5)} | {totals[best]: "crimson"}
    if decision.question.limit.total_cost is not None:
        lines[decision.question.limit.total_cost] = "navy"
    for total, colour in sorted(lines.items(), reverse=True):
        style, name = "-" if colour == "crimson" else "--", f"{prices.money(total)} a sample"
        axes.plot(along, 100 * prices.iso_cost(total, along, price), style, color=colour, lw=1, label=name)
    places = {point: (billed[point], 100 * point.error) for point in front}
    axes.step(*zip(*places.values()), where="post", color="black", lw=1.2)
    by_family(axes, places, s=36, zorder=3)
    axes.scatter(*places[best], **RING)
    given = "" if decision.question.error_cost else " (an example price)"
    title = f"Equal total cost at {prices.money(price)} an error{given}", f"The cheapest is {best.short_label}"
    axes.set_title("\n".join(map(printable, title)))
    return _with_legend("iso_cost", "Each line joins the errors and FLOPs that cost the same at one error price.", axes)


def latency_figure(timing: Timing) -> Picture:
    axes = Figure(figsize=(9, 4.8)).subplots()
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
    axes, shown = Figure(figsize=(9, 4.8)).subplots(), [point for curve in best.values() for point in curve]
    error_axes(axes, "flops", [p.n_train for p in shown], [p.error for p in shown], wording.rows(decision))
    for family, marker in markers(best).items():
        name = " ".join(word for word in best[family][0].short_label.split() if not word.startswith("per_class="))
        sizes, errors = [p.n_train for p in best[family]], [100 * p.error for p in best[family]]
        axes.plot(sizes, errors, label=printable(name), ms=5, lw=1, **marker)
    axes.set(xlabel="training rows (log scale)", title="Learning curves")
    return _with_legend("learning_curves", "Each family's best setting on raw features, by training size.", axes)


def _with_legend(name: str, caption: str, axes: Any) -> Picture:
    axes.figure.legend(loc="outside right upper")
    return Picture.of(name, caption, axes.figure)
