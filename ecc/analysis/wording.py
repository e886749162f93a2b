"""A decision in plain words, for the terminal, the page and decision.json alike."""

import math
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from ecc.analysis.comparison import SIGNIFICANCE, Comparison, Win
from ecc.analysis.points import AXES, Point
from ecc.errors import listing
from ecc.io.text import count, percent, plural, size
from ecc.runs.record import Part
from ecc.scores.rule import REJECT

ON_TEST_ROWS = "With no validation rows (data.val=0), the choice was made on test rows and its error is optimistic."


def rows(decision: Comparison) -> str:
    folds = decision.data["folds"]
    return "test" if decision.part == "test" else f"{folds}-fold cross-validation" if folds else "validation"


def parts(decision: Comparison) -> dict[Part, str]:
    return {decision.part: rows(decision), "test": "test"}


def with_interval(point: Point, part: Part) -> str:
    low, high = point.interval(part)
    if low is None or high is None:
        return "–"
    return f"{percent(point.means[f'error_{part}'])} ({100 * low:.1f}–{100 * high:.1f})"


def figure(decision: Comparison, name: str, value: float | None) -> str:
    units: dict[Any, str] = {**AXES, "flops_worst": "FLOPs at worst", "latency_us": "µs"}
    if name in units:
        return f"{'unknown' if value is None else count(value)} {units[name]}"
    return f"{percent(value)} error" if name == "error" else f"{decision.question.prices.money(value)} a sample"


def limits(decision: Comparison) -> str:
    return listing(figure(decision, name, value) for name, value in decision.question.limit.given().items())


def reason(decision: Comparison) -> str:
    choice, asked = decision.choice, decision.question
    if choice is None:
        near = decision.nearest
        if near is None:
            return f"No model can be chosen: none has a count of {AXES[asked.cost]}."
        own = {**near.means, "error": near.error, "total_cost": decision.total_cost(near)}
        figures = listing(figure(decision, name, own[name]) for name in asked.limit.given())
        return f"No model is within the limits ({limits(decision)}). The nearest is {near.label}, with {figures}."

    field = (
        f"the {len(decision.front)} on the front" if decision.undercutting else plural(len(decision.ranking), "model")
    )
    field += f" within {limits(decision)}" if limits(decision) else ""
    low, high = map(percent, choice.interval("test"))
    sentences = [
        *([] if useful(decision) else [f"{headline(decision)}, once chance is allowed for."]),
        f"Of {field}, {choice.label} has {_merit(decision, choice)}.",
        f"Its test error is {percent(choice.error_test)} (95% interval {low} to {high}),",
        f"for {_costs(decision, choice)}.",
    ]
    return " ".join(sentences + [ON_TEST_ROWS] * (decision.part == "test"))


def _costs(decision: Comparison, point: Point) -> str:
    if decision.question.target and point.cycles is not None:
        return (
            f"{size(point.flash)} of flash, {size(point.ram)} of RAM and {count(point.instructions)} instructions a "
            f"sample: an estimated {count(point.cycles)} cycles, or {count(point.latency_us)} µs on {decision.machine}"
        )
    time = "" if point.latency_us is None else f"; in C it takes {count(point.latency_us)} µs"
    return f"{count(point.flops)} FLOPs a sample and {size(point.bytes)}{time}"


def export_command(decision: Comparison) -> str:
    """What writes the choice as it was measured."""
    assert decision.choice and decision.run
    layout = decision.choice.layout(decision.run)
    settings = {"run": decision.run.folder, "rule": decision.rule and "rule.json", "format": "c", "layout": layout}
    return shlex.join(["ecc", "export", *(f"{key}={value}" for key, value in settings.items() if value)])


def useful(decision: Comparison) -> bool:
    return decision.choice is not None and decision.beats_baseline(decision.choice)


def headline(decision: Comparison) -> str:
    if decision.choice is None:
        return "No model fits"
    if useful(decision):
        return f"Ship {decision.choice.short_label}"
    baseline, answer = decision.baseline, decision.baseline.answer
    always = "declining" if answer == REJECT else f'answering "{decision.data["classes"][answer]}"'
    always += ", the commonest class" * (answer != REJECT and decision.data["classes"][answer] == baseline.name)
    if not decision.any_beats_baseline():
        return f"No model beats always {always}"
    ahead = baseline.gap(decision.answers(decision.choice, "test")).difference < 0
    return f"The choice does not {'clearly ' * ahead}beat always {always}"


def dated(decision: Comparison) -> str:
    return f"{decision.data['name']}{' (outdated)' * decision.outdated}, trained {decision.date:%Y-%m-%d %H:%M}"


def measure(decision: Comparison) -> str:
    """What the front is taken on."""
    return f"{'cost-weighted ' * bool(decision.rule)}{rows(decision)} error"


def _merit(decision: Comparison, choice: Point) -> str:
    asked = decision.question
    if asked.priced:
        price = "your cost matrix" if asked.costs is not None else f"{asked.prices.money(asked.error_cost)} an error"
        total = asked.prices.money(decision.total_cost(choice))
        return f"the lowest total cost on {rows(decision)} rows: {total} a sample at {price}"
    merit = f"the lowest {rows(decision)} error{' under your priors' * bool(decision.rule)}"
    tied = decision.runner_up and decision.error(decision.runner_up) == decision.error(choice)
    return f"{merit}, {percent(decision.error(choice))}{', and is the cheapest of those tied there' * bool(tied)}"


def notes(decision: Comparison) -> list[str]:
    """What follows the reason."""
    return [*_alternatives(decision), *_cost_notes(decision), *_certainty(decision)]


def _alternatives(decision: Comparison) -> Iterator[str]:
    baseline, value, choice = decision.baseline, decision.best_value, decision.choice
    errors = [f"{percent(baseline.error_val)} {rows(decision)} error"] * (decision.part == "val")
    errors += [f"{percent(baseline.error_test)} test error"]
    yield f'Always answering the commonest class, "{baseline.name}", has {listing(errors)}.'
    if value is None or choice is None or not useful(decision):
        return
    if value is not choice:
        cost = f"{count(decision.cost(value))} {AXES[decision.question.cost]}"
        yield (
            f"Best value: {value.label}, with {percent(decision.error(value))} {measure(decision)} for {cost}. "
            f"It is the cheapest that the {rows(decision)} rows can't tell from the choice."
        )
    if decision.error(best := decision.lowest_error) < decision.error(choice):
        source = f"{best.label} at {count(best.flops)} FLOPs"
        yield f"The lowest {measure(decision)} of all is {percent(decision.error(best))}, from {source}."


def _cost_notes(decision: Comparison) -> Iterator[str]:
    choice, asked, money = decision.choice, decision.question, decision.question.prices.money
    if choice is None:
        return
    for part, name in parts(decision).items() if decision.rule else ():
        ruled, plain = ((money if asked.priced else percent)(decision.loss(choice, part, own)) for own in (False, True))
        line = f"On {name} rows, mistakes cost {ruled} a sample under the cost-aware rule, and {plain} without it."
        rejected = percent(decision.answers(choice, part).rejected())
        yield line if asked.reject_cost is None else f"{line} It rejects {rejected}."
    total, compute = decision.total_cost(choice, "test"), decision.compute_cost(choice)
    if asked.volume is not None and compute is not None:
        whole = "" if total is None else f"{money(total * asked.volume)} a year by its test rows, of which "
        yield f"At {count(asked.volume)} samples a year it costs {whole}{money(compute * asked.volume)} in computing."
    if too_cheap(decision) and useful(decision):
        prices = f"above {money(decision.wins[-1].low)} an error" if decision.wins[-1].low else "at any price"
        yield f"Compute is too cheap to matter here: {prices}, the most accurate model within the limits wins."
    if asked.limit.total_cost is not None:
        yield f"Under {money(asked.limit.total_cost)} a sample: {listing(point.label for point in decision.ranking)}."


def too_cheap(decision: Comparison) -> bool:
    """Whether the price of an error, or failing one a hundredth of the currency, is far past the last break-even."""
    asked = decision.question
    price = 0.01 if asked.error_cost is None else asked.error_cost
    return bool(decision.wins) and asked.costs is None and decision.wins[-1].low * 10 <= price


def _certainty(decision: Comparison) -> list[str]:
    gap = decision.comparison("test")
    if gap is None or decision.runner_up is None or not useful(decision):
        return []
    money = decision.question.prices.money if decision.rule and decision.question.priced else None
    shown = [money(value) if money else f"{100 * value:+.2f}" for value in (gap.difference, gap.low, gap.high)]
    better = "the choice" if gap.difference < 0 else "the runner-up"
    verdict = "these rows can't tell them apart" if gap.p_value >= SIGNIFICANCE else f"{better} errs less there"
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
        {"class": name, "rows": sum(row), "recall": row[k] / sum(row) if any(row) else None, "answers": row}
        for k, (name, row) in enumerate(zip(classes, counts.tolist()))
    ]


def front_table(decision: Comparison) -> tuple[list[str], list[list[str]]]:
    """The titles and the rows of the front, with a star beside the choice."""
    asked, shown = decision.question, decision.front
    ranges = {win.point: price_range(decision, win) for win in decision.wins}
    counted = asked.target is None
    columns: dict[str, Callable[[Any], str] | None] = {
        "Model": lambda point: ("* " if point is decision.choice else "  ") + point.short_label,
        "FLOPs": (lambda point: count(point.flops)) if counted or asked.cost == "flops" else None,
        "Paper's": (lambda point: count(point.flops_paper)) if asked.cost == "flops_paper" else None,
        "Size": (lambda point: size(point.bytes)) if counted or asked.cost == "bytes" else None,
        "Flash": None if counted else lambda point: size(point.flash),
        "RAM": None if counted else lambda point: size(point.ram),
        "Instructions": None if counted else lambda point: count(point.instructions),
        "Cycles (est.)": None if counted else lambda point: count(point.cycles),
        "At worst": (lambda point: count(point.cycles_worst)) if asked.cost == "cycles_worst" else None,
        "µs": (lambda point: count(point.latency_us)) if any(point.latency_us for point in shown) else None,
        "Validation": (lambda point: percent(point.error_val)) if decision.part == "val" else None,
        "Cost-weighted": (lambda point: percent(decision.error(point))) if decision.rule else None,
        "Test (95%)": lambda point: with_interval(point, "test"),
        "Total cost": (lambda point: asked.prices.money(decision.total_cost(point))) if asked.priced else None,
        "Wins at error price": lambda point: ranges.get(point, ""),
    }
    used = {title: cell for title, cell in columns.items() if cell}
    return list(used), [[cell(point) for cell in used.values()] for point in shown]
