"""What a reader should know before relying on a decision."""

from collections.abc import Iterator
from functools import partial

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.analysis.wording import ON_TEST_ROWS, figure, parts, recall
from ecc.errors import listing
from ecc.io.text import percent
from ecc.runs.record import Run, rows_file

FEW_TEST_ROWS = 10


def warnings(decision: Comparison) -> list[str]:
    return [*_about_the_comparison(decision), *_about_the_choice(decision), *decision.data["warnings"]]


def _about_the_comparison(decision: Comparison) -> Iterator[str]:
    if decision.outdated:
        yield f"This verdict is outdated: {decision.data['name']} has changed since, and has newer runs."
    if decision.part == "test":
        yield ON_TEST_ROWS
    if (signal := decision.data["schema"].get("signal")) and not signal["audio"]:
        yield "Windows of one recording are alike. The intervals take them as independent, and so are too narrow."
    large = [point for point in decision.points if any(run.folder in decision.too_large for run in point.runs)]
    if large:
        yield f"Not built, as they plainly cannot fit: {listing((point.label for point in large), most=6)}."
    if uncosted := [point.label for point in decision.uncosted if point not in large]:
        yield f"Left off the front, for lack of a cost: {listing(uncosted, most=6)}."
    if (
        decision.question.target
        and decision.part == "val"
        and not rows_file(decision.points[0].runs[0], "val").exists()
    ):
        yield "Cycles were counted on test rows, as no validation rows are stored. Training any run here stores them."
    left_out = {*large, *decision.uncosted}
    for name in decision.question.limit.given().keys() & set(decision.points[0].means):
        if unknown := [p.label for p in decision.points if p.means[name] is None and p not in left_out]:
            yield f"Left out, as their {name} is unknown and so cannot meet its limit: {listing(unknown, most=6)}."
    if len(seeds := sorted({len(point.runs) for point in decision.points})) > 1:
        yield f"Seed counts differ, from {seeds[0]} to {seeds[-1]}. A model with fewer is more likely to be lucky."


def _about_the_choice(decision: Comparison) -> Iterator[str]:
    if not (choice := decision.choice) or not decision.run:
        return
    lows, highs = zip(*map(partial(decision.interval, choice) if decision.metric else choice.interval, parts(decision)))
    if max(lows) > min(highs):
        val, test = (percent(decision.score(choice, part)) for part in parts(decision))
        yield (
            f"Validation and test {'figures' if decision.metric else 'errors'} disagree: {val} against {test}. "
            "The test rows may come from another source, or the choice was lucky. Go by the test error."
        )
    yield from _broken_on_test_rows(decision, choice, decision.run)
    if "warning" in (facts := decision.run.result["facts"]):
        yield facts["warning"]
    classes = recall(decision)
    if never := [f'"{own["class"]}"' for own in classes if own["recall"] == 0]:
        yield f"The choice never finds {listing(never)} among the test rows."
    for own in classes:
        if own["recall"] and own["recall"] < 0.5:
            found = f"{own['recall']:.0%} on its {own['rows']:,} test rows"
            yield f'The choice misses most of "{own["class"]}": recall is {found}.'
    if few := [f'"{own["class"]}" ({own["rows"]})' for own in classes if own["rows"] < FEW_TEST_ROWS]:
        yield f"Too few test rows to judge recall: {listing(few)}."


def _broken_on_test_rows(decision: Comparison, choice: Point, run: Run) -> Iterator[str]:
    """A limit on a mean is met on the rows that choose. Harder rows can break it."""
    flops = max(choice.flops_test or 0, run.flops_test or 0)
    means = {"flops": flops, "total_cost": decision.total_cost(choice, "test"), "input_cost": choice.input_cost_test}
    means["error"] = decision.error(choice, "test") if decision.metric else choice.error_test
    means["false_alarms"] = decision.answers(choice, "test").false_alarms()
    for name, limit in decision.question.limit.given().items():
        if (value := means.get(name)) is not None and value > limit:
            found, allowed = figure(decision, name, value), figure(decision, name, limit)
            remedy = " limit.flops_worst holds for every row." * (name == "flops")
            yield f"The test rows break limit.{name}: there the choice has {found}, against {allowed}.{remedy}"
