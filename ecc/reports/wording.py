"""A decision in plain words, for the terminal, the page and decision.json alike."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from ecc.analysis import relaxing
from ecc.analysis.comparison import SIGNIFICANCE, Comparison, Win
from ecc.analysis.points import Point
from ecc.errors import listing
from ecc.io.text import count, percent, plural, size
from ecc.measures import MEASURES
from ecc.reports import coverage
from ecc.runs.record import Part, Run
from ecc.scores.intervals import is_grouped
from ecc.scores.metrics import SCORES
from ecc.scores.rule import REJECT

ON_TEST_ROWS = "With no validation rows (data.val=0), the choice was made on test rows and its error is optimistic."


def rows(decision: Comparison) -> str:
    folds = decision.data["folds"]
    return "test" if decision.part == "test" else f"{folds}-fold cross-validation" if folds else "validation"


def parts(decision: Comparison) -> dict[Part, str]:
    return {decision.part: rows(decision), "test": "test"}


def holds_for(decision: Comparison) -> str:
    return coverage.holds_for(decision)


def metric_name(decision: Comparison) -> str:
    return decision.metric.title(decision.data["classes"]) if decision.metric else "error"


def score_with_interval(decision: Comparison, point: Point, part: Part) -> str:
    low, high = decision.interval(point, part)
    return f"{percent(decision.score(point, part))} ({100 * low:.1f}–{100 * high:.1f})"


def seed_note(decision: Comparison) -> str | None:
    """Says how the run to ship does itself, where the choice's figures are means over seeds."""
    if decision.choice is None or len(decision.choice.runs) == 1:
        return None
    run = decision.run_of(decision.choice)
    return (
        f"Those are means of {len(decision.choice.runs)} seeds. The model to ship is seed {run.seed}, "
        f"with {_as_shipped(decision, run)}."
    )


def _as_shipped(decision: Comparison, run: Run) -> str:
    judgement = decision.judgement(run)
    title = judgement.title(decision.data["classes"])
    return f"a test {title} of {judgement.in_words(judgement.promised)}, for {_costs(decision, decision.alone(run))}"


def figure(decision: Comparison, name: str, value: float | None) -> str:
    if name == "input_cost":
        return f"an input cost of {'unknown size' if value is None else f'{value:,.6g}'}"
    measure = MEASURES[name]
    if measure.shown == "money":
        return decision.question.prices.each(value, "sample", up=True)
    if measure.shown == "percent":
        return f"{percent(value)} {measure.unit}"
    unit = re.sub(r"(FLOP|byte|instruction|cycle)s", r"\1", measure.unit) if value == 1 else measure.unit
    return f"{'unknown' if value is None else count(value)} {unit}"


def limits(decision: Comparison) -> str:
    return listing(figure(decision, name, value) for name, value in decision.question.limit.items())


def reason(decision: Comparison) -> str:
    choice, asked = decision.choice, decision.question
    if choice is None:
        near = relaxing.nearest(decision)
        if near is None:
            return f"No model can be chosen: none has a count of {MEASURES[asked.cost].unit}."
        own, given = decision.figures(near), asked.limit
        figures = listing(_beside_limit(decision, name, own[name], given[name]) for name in given if name in own)
        broken = listing(f"limit.{name}" for name in decision.broken(near))
        return (
            f"No model is within the limits ({limits(decision)}). The nearest is {near.name}, with {figures}. "
            f"It breaks {broken}."
        )

    field = (
        f"the {len(decision.front)} on the front" if decision.undercutting else plural(len(decision.ranking), "model")
    )
    field += f" within {limits(decision)}" if limits(decision) else ""
    low, high = map(percent, decision.interval(choice, "test"))
    alarms = decision.answers(choice, "test").false_alarms()
    sentences = [
        *([] if useful(decision) else [f"{headline(decision)}, once chance is allowed for."]),
        f"Of {field}, {choice.name} has {_merit(decision, choice)}.",
        f"Its test {metric_name(decision)} is {percent(decision.score(choice, 'test'))}",
        f"(95% interval {low} to {high}),",
        *([] if alarms is None else [f"with {figure(decision, 'false_alarms', alarms)},"]),
        f"for {_costs(decision, choice)}.",
        *([] if choice.input_cost is None else [_input_costs(decision, choice)]),
        *filter(None, [seed_note(decision)]),
        holds_for(decision),
    ]
    return " ".join(sentences + [ON_TEST_ROWS] * (decision.part == "test"))


def _beside_limit(decision: Comparison, name: str, value: float | None, limit: float) -> str:
    """With its exact value, where rounding would make it look like the limit that it breaks."""
    shown = figure(decision, name, value)
    return f"{shown} ({value:,.8g})" if value and value > limit and shown == figure(decision, name, limit) else shown


def _input_costs(decision: Comparison, point: Point) -> str:
    costs = {"val": point.input_cost, "test": point.input_cost_test}
    each = listing(f"{costs[part]:,.4g} on {name} rows" for part, name in parts(decision).items())
    return f"The columns that it reads cost a mean of {each}."


def _costs(decision: Comparison, point: Point) -> str:
    if decision.question.target and point.cycles is not None:
        return (
            f"{size(point.flash)} of flash, {size(point.ram)} of RAM and {count(point.instructions)} instructions a "
            f"sample: an estimated {count(point.cycles)} cycles, or {count(point.latency_us)} µs on {decision.machine}"
        )
    time = "" if point.latency_us is None else f"; in C it takes {count(point.latency_us)} µs"
    return f"{count(point.flops)} FLOPs a sample and {size(point.bytes)}{time}"


def useful(decision: Comparison) -> bool:
    return decision.choice is not None and decision.beats_baseline(decision.choice)


def headline(decision: Comparison) -> str:
    if decision.choice is None:
        return "No model fits"
    if useful(decision):
        return f"Ship {decision.choice.name}"
    baseline, always = decision.baseline, constant_answer(decision)
    if not decision.any_beats_baseline():
        return f"No model beats always {always}"
    ahead = baseline.gap(decision.answers(decision.choice, "test")).difference < 0
    return f"The choice does not {'clearly ' * ahead}beat always {always}"


def constant_answer(decision: Comparison) -> str:
    """What the baseline always does."""
    if (answer := decision.baseline.answer) == REJECT:
        return "declining"
    name = decision.data["classes"][answer]
    return f'answering "{name}"' + ", the commonest class" * (name == decision.baseline.name)


def dated(decision: Comparison) -> str:
    return f"{decision.data['name']}{' (outdated)' * decision.outdated}, trained {decision.date:%Y-%m-%d %H:%M}"


def measure(decision: Comparison) -> str:
    """What the front is taken on."""
    if decision.metric and decision.metric.name in SCORES:
        return f"{rows(decision)} (100% − {metric_name(decision)})"
    return f"{'cost-weighted ' * bool(decision.cost_rule)}{rows(decision)} {metric_name(decision)}"


def standing(decision: Comparison, point: Point) -> str:
    """Its figure on the rows that choose, with the figure's name."""
    if decision.metric:
        return f"{percent(decision.score(point, decision.part))} {rows(decision)} {metric_name(decision)}"
    return f"{percent(decision.error(point))} {measure(decision)}"


def _merit(decision: Comparison, choice: Point) -> str:
    asked = decision.question
    if asked.priced:
        price = "your cost matrix" if asked.costs is not None else asked.prices.each(asked.error_cost, "error")
        total = asked.prices.each(decision.total_cost(choice), "sample", up=True)
        return f"the lowest total cost on {rows(decision)} rows: {total} at {price}"
    best = "highest" if decision.metric and decision.metric.name in SCORES else "lowest"
    merit = f"the {best} {rows(decision)} {metric_name(decision)}{' under your priors' * bool(decision.cost_rule)}"
    value = decision.score(choice, decision.part) if decision.metric else decision.error(choice)
    tied = decision.runner_up and decision.error(decision.runner_up) == decision.error(choice)
    return f"{merit}, {percent(value)}{', and is the cheapest of those tied there' * bool(tied)}"


def notes(decision: Comparison) -> list[str]:
    """What follows the reason."""
    found = [*relaxing.advice(decision), *_alternatives(decision), *_cost_notes(decision)]
    return [*found, *_certainty(decision), *_search_notes(decision)]


def _alternatives(decision: Comparison) -> Iterator[str]:
    baseline, value, choice = decision.baseline, decision.best_value, decision.choice
    errors = [f"{percent(baseline.error_val)} {rows(decision)} error"] * (decision.part == "val")
    errors += [f"{percent(baseline.error_test)} test error"]
    if decision.metric:
        loss = float(baseline.losses(decision.answers(decision.points[0], "test")).mean())
        errors.append(f"{percent(decision.metric.figure(loss))} test {metric_name(decision)}")
    yield f'Always answering the commonest class, "{baseline.name}", has {listing(errors)}.'
    if value is None or choice is None or not useful(decision):
        return
    if value is not choice:
        cost = f"{count(decision.cost(value))} {MEASURES[decision.question.cost].unit}"
        yield (
            f"Best value: {value.name}, with {standing(decision, value)} for {cost}. "
            f"It is the cheapest that the {rows(decision)} rows can't tell from the choice."
        )
    if decision.error(best := decision.lowest_error) < decision.error(choice):
        source = f"{best.name} at {count(best.flops)} FLOPs"
        lowest = f"The lowest {measure(decision)} of all is {percent(decision.error(best))}"
        yield f"{f'The best of all is {standing(decision, best)}' if decision.metric else lowest}, from {source}."


def _search_notes(decision: Comparison) -> Iterator[str]:
    if (search := decision.search) and search.impossible:
        yield "The search ended at once, since even the smallest model that there is breaks the limits."
    elif search:
        end = "was stopped after" if search.interrupted else "took"
        stopped = f", and stopped {search.stopped_early:,} more early" * bool(search.stopped_early)
        yield f"The search {end} {search.seconds:.0f} s. It finished {plural(search.trials, 'trial')}{stopped}."
    if decision.refitted and decision.choice:
        yield _refit(decision, decision.refitted, decision.choice)
    elif search and decision.choice and decision.part == "val" and not decision.data["folds"]:
        yield "With refit=true, the search also trains its choice on the validation rows."


def _refit(decision: Comparison, refit: Point, choice: Point) -> str:
    [run] = refit.runs
    refitted = f"Refitted on all {run.n_train:,} training and validation rows, the choice"
    if not decision.refit:
        found = decision.figures(refit)
        names = decision.broken(refit)
        figures = listing(figure(decision, name, found[name]) for name in names)
        broken = listing(f"limit.{name}" for name in names)
        return f"{refitted} has {figures}, which breaks {broken}. It is not offered."
    inputs = "" if run.input_cost_test is None else f", at {figure(decision, 'input_cost', run.input_cost_test)}"
    return (
        f"{refitted} has {_as_shipped(decision, run)}{inputs}. Only these figures describe the refit; all others "
        f"here describe the model of {choice.runs[0].n_train:,} rows. It is stored in {decision.refit.folder}"
    )


def _cost_notes(decision: Comparison) -> Iterator[str]:
    choice, asked, each = decision.choice, decision.question, decision.question.prices.each
    if choice is None:
        return
    for part, name in parts(decision).items() if decision.cost_rule else ():
        losses = (decision.loss(choice, part, own) for own in (False, True))
        ruled, plain = (each(loss, "sample") if asked.priced else f"{percent(loss)} a sample" for loss in losses)
        line = f"On {name} rows, mistakes cost {ruled} under the cost-aware rule, and {plain} without it."
        rejected = percent(decision.answers(choice, part).rejected())
        yield line if asked.reject_cost is None else f"{line} It rejects {rejected}."
    yield from filter(None, [yearly(decision)])
    if too_cheap(decision) and useful(decision):
        prices = f"above {each(decision.wins[-1].low, 'error')}" if decision.wins[-1].low else "at any price"
        yield f"Compute is too cheap to matter here: {prices}, the most accurate model within the limits wins."
    if "total_cost" in asked.limit:
        yield f"Under {each(asked.limit['total_cost'], 'sample')}: {listing(point.name for point in decision.ranking)}."
    if "bytes" in asked.limit and not asked.target:
        yield "limit.bytes counts the weights alone, and an export adds code. With a target, limit.flash counts both."


def yearly(decision: Comparison) -> str | None:
    choice, volume, money = decision.choice, decision.question.volume, decision.question.prices.money
    if choice is None or volume is None or (compute := decision.compute_cost(choice)) is None:
        return None
    total = decision.total_cost(choice, "test")
    whole = "" if total is None else f"{money(total * volume)} a year by its test rows, of which "
    return f"At {count(volume)} samples a year it costs {whole}{money(compute * volume)} in computing."


def too_cheap(decision: Comparison) -> bool:
    """Whether the price of an error, or failing one a hundredth of the currency, is far past the last break-even."""
    asked = decision.question
    price = 0.01 if asked.error_cost is None else asked.error_cost
    only_compute = decision.points[0].input_cost is None
    return bool(decision.wins) and only_compute and asked.costs is None and decision.wins[-1].low * 10 <= price


def _certainty(decision: Comparison) -> list[str]:
    gap = decision.comparison("test")
    if gap is None or decision.runner_up is None or not useful(decision):
        return []
    money = decision.question.prices.money if decision.cost_rule and decision.question.priced else None
    rises = decision.metric and decision.metric.name in SCORES
    values = (0 - gap.difference, -gap.high, -gap.low) if rises else (gap.difference, gap.low, gap.high)
    shown = [money(value) if money else f"{100 * value:+.2f}" for value in values]
    better = "the choice" if gap.difference < 0 else "the runner-up"
    verdict = "these rows can't tell them apart" if gap.p_value >= SIGNIFICANCE else f"{better} errs less there"
    return [
        f"The runner-up is {decision.runner_up.name}. "
        f"On test rows the choice's {'cost' if money else metric_name(decision)} differs from it by "
        f"{shown[0]}{'' if money else ' points'} (95% interval {shown[1]} to {shown[2]}, "
        f"p = {gap.p_value:.2g}): {verdict}.",
        f"When the {rows(decision)} {_draws(decision)} are resampled, "
        f"the choice wins {decision.win_shares[0][1]:.0%} of the time.",
    ]


def _draws(decision: Comparison) -> str:
    if not is_grouped(decision.units[decision.part]):
        return "rows"
    return coverage.NOUNS.get(coverage.separation(decision)["unit"], ("group", "groups"))[1]


def price_range(decision: Comparison, win: Win, errors: float) -> str:
    low, high = (decision.question.prices.money(price * errors) for price in (win.low, win.high))
    if win.high == math.inf:
        return f"above {low}" if win.low else "any price"
    return f"{low} to {high}" if win.low else f"below {high}"


def recall(decision: Comparison) -> list[dict[str, Any]]:
    """For each class, on the test rows of the run to deploy."""
    if decision.choice is None:
        return []
    answers = decision.answers(decision.alone(decision.run_of(decision.choice)), "test")
    classes = decision.data["classes"]
    found = []
    for k, (name, row) in enumerate(zip(classes, answers.confusion(0, len(classes)).tolist())):
        low, high = answers.share_among(answers.y == k, answers.given == k) if any(row) else (None, None)
        share = row[k] / sum(row) if any(row) else None
        found.append({"class": name, "rows": sum(row), "recall": share, "low": low, "high": high, "answers": row})
    return found


def front_table(decision: Comparison) -> tuple[list[str], list[list[str]]]:
    """The titles and the rows of the front, with a star beside the choice."""
    asked, shown = decision.question, decision.front
    tiny = any(0 < win.low < 1e-4 for win in decision.wins)
    ranges = {win.point: price_range(decision, win, 1e6 if tiny else 1) for win in decision.wins}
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
        "Input cost": None if decision.points[0].input_cost is None else lambda point: count(point.input_cost),
        "Validation": (lambda point: percent(decision.score(point, "val"))) if decision.part == "val" else None,
        "Cost-weighted": (lambda point: percent(decision.error(point))) if decision.cost_rule else None,
        "Test (95%)": lambda point: score_with_interval(decision, point, "test"),
        "Total cost": (lambda point: asked.prices.money(decision.total_cost(point), up=True)) if asked.priced else None,
        "Wins at price of a million errors" if tiny else "Wins at error price": lambda point: ranges.get(point, ""),
    }
    used = {title: cell for title, cell in columns.items() if cell}
    return list(used), [[cell(point) for cell in used.values()] for point in shown]
