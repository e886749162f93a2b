"""A decision in plain words, for the terminal, the page and decision.json alike."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ecc.analysis.comparison import Comparison, Win
from ecc.analysis.points import AXES, Point
from ecc.errors import listing
from ecc.io.text import count, percent, plural, size
from ecc.runs.record import Part

FEW_TEST_ROWS = 10
ON_TEST_ROWS = (
    "There are no validation rows (data.val=0), so the choice was made on test rows and its error is optimistic."
)


def rows(decision: Comparison) -> str:
    folds = decision.data["folds"]
    return "test" if decision.part == "test" else f"{folds}-fold cross-validation" if folds else "validation"


def _parts(decision: Comparison) -> dict[Part, str]:
    return {decision.part: rows(decision), "test": "test"}


def with_interval(point: Point, part: Part) -> str:
    low, high = point.interval(part)
    return (
        "–"
        if low is None or high is None
        else f"{percent(point.means[f'error_{part}'])} ({100 * low:.1f}–{100 * high:.1f})"
    )


def _figure(decision: Comparison, name: str, value: float | None) -> str:
    units = {"flops": "FLOPs", "flops_worst": "FLOPs at worst", "bytes": "bytes", "latency_us": "µs"}
    if name == "total_cost":
        return f"{decision.question.prices.money(value)} a sample"
    return (
        f"{percent(value)} error"
        if name == "error"
        else f"{'unknown' if value is None else count(value)} {units[name]}"
    )


def limits(decision: Comparison) -> str:
    return listing(_figure(decision, name, value) for name, value in decision.question.limit.given().items())


def reason(decision: Comparison) -> str:
    choice, asked = decision.choice, decision.question
    if choice is None:
        near = decision.nearest
        if near is None:
            return f"No model can be chosen: none has a count of {AXES[asked.cost]}."
        own = {**near.means, "error": near.error, "total_cost": decision.total_cost(near)}
        figures = listing(_figure(decision, name, own[name]) for name in asked.limit.given())
        return f"No model is within the limits ({limits(decision)}). The nearest is {near.label}, with {figures}."

    field = f"Of {plural(len(decision.ranking), 'model')}" + (f" within {limits(decision)}" if limits(decision) else "")
    if asked.priced:
        price = "your cost matrix" if asked.costs is not None else f"{asked.prices.money(asked.error_cost)} an error"
        why = (
            f"the lowest total cost on {rows(decision)} rows: "
            f"{asked.prices.money(decision.total_cost(choice))} a sample at {price}"
        )
    else:
        weighted = " under your priors" if decision.rule else ""
        why = f"the lowest {rows(decision)} error{weighted}, {percent(decision.loss(choice, decision.part))}"
        if decision.runner_up and decision.loss(decision.runner_up, decision.part) == decision.loss(
            choice, decision.part
        ):
            why += f", and of those tied there the lowest {'log loss' if decision.part == 'val' else 'cost'}"
    low, high = choice.interval("test")
    sentences = [
        f"{field}, {choice.label} has {why}.",
        f"Its test error is {percent(choice.error_test)} (95% interval {percent(low)} to {percent(high)}), "
        f"for {count(choice.flops)} FLOPs a sample and {size(choice.bytes)}"
        + ("." if choice.latency_us is None else f"; in C it takes {count(choice.latency_us)} µs."),
    ]
    return " ".join(sentences + [ON_TEST_ROWS] * (decision.part == "test"))


def cost_notes(decision: Comparison) -> list[str]:
    choice, asked, lines = decision.choice, decision.question, []
    money = asked.prices.money
    if choice is None:
        return []
    if decision.lowest_error.error < choice.error:
        best = decision.lowest_error
        lines.append(
            f"The lowest {rows(decision)} error of all is {percent(best.error)}, "
            f"from {best.label} at {count(best.flops)} FLOPs."
        )
    if decision.rule:
        show = money if asked.priced else percent
        for part, name in _parts(decision).items():
            ruled, plain = (show(decision.loss(choice, part, plain)) for plain in (False, True))
            rejected = f" It rejects {percent(decision.answers(choice, part).rejected())}." * (
                asked.reject_cost is not None
            )
            lines.append(
                f"On {name} rows, mistakes cost {ruled} a sample under the cost-aware rule, "
                f"and {plain} under the plain one.{rejected}"
            )
    total, compute = decision.total_cost(choice, "test"), decision.compute_cost(choice)
    if asked.volume is not None and compute is not None:
        whole = "" if total is None else f"{money(total * asked.volume)} a year by its test rows, of which "
        lines.append(
            f"At {count(asked.volume)} samples a year it costs {whole}{money(compute * asked.volume)} in computing."
        )
    if too_cheap(decision):
        last = money(decision.wins[-1].low)
        lines.append(
            f"Compute is too cheap to matter here: above {last} an error, "
            "the most accurate model within the limits always wins."
        )
    if asked.limit.total_cost is not None:
        lines.append(
            f"Under {money(asked.limit.total_cost)} a sample: {listing(point.label for point in decision.ranking)}."
        )
    return lines


def too_cheap(decision: Comparison) -> bool:
    """Whether the price of an error, or failing one a hundredth of the currency, is far past the last break-even."""
    asked = decision.question
    price = 0.01 if asked.error_cost is None else asked.error_cost
    return bool(decision.wins) and asked.costs is None and decision.wins[-1].low * 10 <= price


def certainty(decision: Comparison) -> list[str]:
    gap = decision.comparison("test")
    if gap is None or decision.runner_up is None:
        return []
    money = decision.question.prices.money if decision.rule and decision.question.priced else None
    shown = [money(value) if money else f"{100 * value:+.2f}" for value in (gap.difference, gap.low, gap.high)]
    verdict = (
        "these rows can't tell them apart"
        if gap.p_value >= 0.05
        else "the choice errs less there"
        if gap.difference < 0
        else "the runner-up errs less there"
    )
    return [
        f"The runner-up is {decision.runner_up.label}. "
        f"On test rows the choice's {'cost' if money else 'error'} differs from it by "
        f"{shown[0]}{'' if money else ' points'} (95% interval {shown[1]} to {shown[2]}, "
        f"p = {gap.p_value:.2g}): {verdict}.",
        f"When the {rows(decision)} rows are resampled, the choice wins {decision.win_shares[0][1]:.0%} of the time.",
    ]


def price_range(decision: Comparison, win: Win) -> str:
    low, high = (decision.question.prices.money(price) for price in (win.low, win.high))
    if win.high == math.inf:
        return f"above {low}" if win.low else "any price"
    return f"{low} to {high}" if win.low else f"below {high}"


def recall(decision: Comparison) -> list[dict[str, Any]]:
    """For each class, on the test rows of the run to deploy."""
    if decision.choice is None or decision.run is None:
        return []
    classes = decision.data["classes"]
    counts = decision.answers(decision.choice, "test").confusion(decision.choice.runs.index(decision.run), len(classes))
    return [
        {
            "class": name,
            "rows": int(row.sum()),
            "recall": float(row[k] / row.sum()) if row.any() else None,
            "answers": row.tolist(),
        }
        for k, (name, row) in enumerate(zip(classes, counts))
    ]


def warnings(decision: Comparison) -> list[str]:
    lines, choice = [ON_TEST_ROWS] * (decision.part == "test"), decision.choice
    if decision.uncosted:
        lines.append(
            f"Left off the front, for lack of a cost: {listing((point.label for point in decision.uncosted), most=6)}."
        )
    for name in decision.question.limit.given().keys() & set(decision.points[0].means):
        if unknown := [p.label for p in decision.points if p.means[name] is None and p not in decision.uncosted]:
            lines.append(
                f"Left out, as their {name} is unknown and so cannot meet its limit: {listing(unknown, most=6)}."
            )
    if len(seeds := sorted({len(point.runs) for point in decision.points})) > 1:
        lines.append(
            f"Seed counts differ, from {seeds[0]} to {seeds[-1]} a model. "
            "One with fewer seeds is more likely to be lucky."
        )
    if choice and decision.run:
        if (
            decision.part == "val"
            and np.diff(np.sort([choice.interval("val"), choice.interval("test")], axis=0).ravel()[1:3]) > 0
        ):  # type: ignore[arg-type]
            lines.append(
                "Validation and test errors disagree: "
                f"{percent(choice.error_val)} against {percent(choice.error_test)}. "
                "The test rows may come from another source, or the choice was lucky. Go by the test error."
            )
        lines += [decision.run.result["facts"]["warning"]] if "warning" in decision.run.result["facts"] else []
        classes = recall(decision)
        if never := [f'"{own["class"]}"' for own in classes if own["recall"] == 0]:
            lines.append(f"The choice never finds {listing(never)} among the test rows.")
        if few := [f'"{own["class"]}" ({own["rows"]})' for own in classes if own["rows"] < FEW_TEST_ROWS]:
            lines.append(f"Too few test rows to judge recall: {listing(few)}.")
    return lines + list(decision.data["warnings"])


def front_table(decision: Comparison) -> tuple[list[str], list[list[str]]]:
    """The titles and the rows of the front, with a star beside the choice."""
    asked, shown = decision.question, decision.front
    if decision.choice and decision.choice not in shown:
        shown = [*shown, decision.choice]
    ranges = {win.point: price_range(decision, win) for win in decision.wins}
    columns: dict[str, Callable[[Any], str] | None] = {
        "Model": lambda point: ("* " if point is decision.choice else "  ") + point.short_label,
        "FLOPs": lambda point: count(point.flops),
        "Paper's": (lambda point: count(point.flops_paper)) if asked.cost == "flops_paper" else None,
        "Size": lambda point: size(point.bytes),
        "µs": (lambda point: count(point.latency_us)) if any(point.latency_us for point in shown) else None,
        "Validation": (lambda point: percent(point.error_val)) if decision.part == "val" else None,
        "Test (95%)": lambda point: with_interval(point, "test"),
        "Total cost": (lambda point: asked.prices.money(decision.total_cost(point))) if asked.priced else None,
        "Wins at error price": lambda point: ranges.get(point, ""),
    }
    used = {title: cell for title, cell in columns.items() if cell}
    return list(used), [[cell(point) for cell in used.values()] for point in shown]
