"""The verdict as a terminal shows it: the front in 100 columns, three short lines, and then what else matters."""

import math
from dataclasses import dataclass

from ecc import measures
from ecc.analysis.comparison import Comparison, Win
from ecc.analysis.points import Point
from ecc.io.text import count, figure_of, percent, size
from ecc.measures import MEASURES
from ecc.reports import beside_files, streams, wording
from ecc.reports.notes import main_notes

WIDTH = 100
GAP = 3  # characters between two columns
NAME_WIDTH = 34  # that is kept for the models' names; a longer one is folded
MILLION_BELOW = 1e-4  # smaller prices of an error are given for a million errors


@dataclass(frozen=True)
class Table:
    """Columns of text by their titles. The first holds the models' names."""

    columns: dict[str, list[str]]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values()))

    def fits(self) -> bool:
        names, *figures = (max(map(len, [title, *cells])) for title, cells in self.columns.items())
        return min(names, NAME_WIDTH) + sum(GAP + width for width in figures) <= WIDTH


def opening(decision: Comparison) -> list[str]:
    """Says what to ship, how good it is, and what it costs. The figures are those of the very run that ships."""
    if (choice := decision.choice) is None:
        return [f"{wording.headline(decision)}."]
    run = decision.run_of(choice)
    seed = f", seed {run.seed}" if len(choice.runs) > 1 else ""
    what = f"{wording.headline(decision)}{seed if wording.useful(decision) else ''}."
    if wording.useful(decision) and len(what) > WIDTH:
        what = f"Ship {choice.short_label}{seed}."
    shipped = decision.alone(run)
    if decision.detects:
        found = decision.performance(shipped)
        how_good = streams.missed_events(found, "test event"), streams.false_alarms(found)
        return [what, *how_good, _what_it_costs(decision, shipped)]
    return [what, _how_good(decision, shipped), _what_it_costs(decision, shipped)]


def _how_good(decision: Comparison, shipped: Point) -> str:
    judgement = decision.judgement(shipped.runs[0])
    subject = "Its" if wording.useful(decision) else f"The choice is {shipped.short_label}. Its"
    return f"{subject} test {judgement.title(decision.data['classes'])} is {judgement.in_words(judgement.promised)}."


def _what_it_costs(decision: Comparison, shipped: Point) -> str:
    if (target := shipped.target) and shipped.cycles is not None:
        memory = f"{size(shipped.flash)} of flash, {size(shipped.ram)} of RAM"
        return f"On {target.name} it takes {memory} and about {count(shipped.cycles)} cycles a sample."
    return f"It takes {wording.costs(decision, shipped)}."


def details(decision: Comparison) -> list[str]:
    """Gives what follows the opening: why it was chosen, whom the figure holds for, and the main notes."""
    if (choice := decision.choice) is None:
        return [wording.reason(decision), *main_notes(decision)]
    lines = [wording.why_chosen(decision, choice), wording.holds_for(decision)]
    if decision.detects and (delay := streams.delay(decision.performance(choice))):
        lines.append(delay)
    if len(choice.runs) > 1:
        lines.append(f"The table and the lines here give means of {len(choice.runs)} seeds.")
    if choice.input_cost is not None:
        lines.append(wording.input_costs(decision, choice))
    return [*lines, *beside_files.comparisons(decision), *main_notes(decision)]


def front_tables(decision: Comparison) -> list[Table]:
    """Gives the front, with a star beside the choice. Columns for which there is no room go into further tables."""
    names = [("* " if point is decision.choice else "  ") + point.short_label for point in decision.front]
    columns = _cost_columns(decision) | _error_columns(decision) | _price_columns(decision)
    tables = [Table({"Model": names})]
    for title, cells in columns.items():
        wider = Table(tables[-1].columns | {title: cells})
        if wider.fits():
            tables[-1] = wider
        else:
            tables.append(Table({"Model": names, title: cells}))
    return tables


def _cost_columns(decision: Comparison) -> dict[str, list[str]]:
    """Gives the usual costs, those that the question names, and any that were measured for it."""
    asked = decision.question
    usual = ["flash", "ram", "cycles"] if asked.targets else ["flops", "bytes", *measures.from_source("timing")]
    if asked.cost == "cycles_per_second":
        usual.remove("cycles")
    named = {asked.cost, *wording.stated_limits(decision)} | ({decision.chosen_by} & {"device_cost"})
    wanted = {*usual, *measures.from_source("prices"), "battery_days", *named}
    columns = {}
    for name in measures.costs():
        values = [point.means[name] for point in decision.front]
        if name in wanted and any(value is not None for value in values):
            columns[MEASURES[name].title] = [wording.amount(decision, name, value) for value in values]
    return columns


def _error_columns(decision: Comparison) -> dict[str, list[str]]:
    if decision.detects:
        return _event_columns(decision)
    columns = {}
    if decision.part == "val":
        columns["Validation"] = [percent(decision.score(point, "val")) for point in decision.front]
    if decision.cost_rule:
        columns["Cost-weighted"] = [percent(decision.error(point)) for point in decision.front]
    columns["Test (95%)"] = [wording.score_with_interval(decision, point, "test") for point in decision.front]
    return columns


def _event_columns(decision: Comparison) -> dict[str, list[str]]:
    chosen_by = [wording.best_figure(decision, point) for point in decision.front]
    tests = [decision.performance(point) for point in decision.front]
    return {
        "Validation F1" if decision.by_f1 else "Validation missed": chosen_by,
        "Test missed (95%)": [wording.score_with_interval(decision, point, "test") for point in decision.front],
        "False alarms an hour": [figure_of(found.false_alarms_per_hour) for found in tests],
        "Delay in s": [figure_of(found.delay) for found in tests],
    }


def _price_columns(decision: Comparison) -> dict[str, list[str]]:
    asked = decision.question
    columns = {}
    if decision.chosen_by == "total_cost":
        columns["Total cost"] = [asked.prices.money(decision.total_cost(point), up=True) for point in decision.front]
    if not decision.wins:
        return columns
    tiny = any(0 < win.low < MILLION_BELOW for win in decision.wins)
    ranges = {win.point: _price_range(decision, win, 1e6 if tiny else 1) for win in decision.wins}
    title = "Wins at price of a million errors" if tiny else "Wins at error price"
    return columns | {title: [ranges.get(point, "") for point in decision.front]}


def _price_range(decision: Comparison, win: Win, errors: float) -> str:
    """Gives the prices, of so many errors, at which a point costs least in total."""
    low, high = (decision.question.prices.money(price * errors) for price in (win.low, win.high))
    if win.high == math.inf:
        return f"above {low}" if win.low else "any price"
    return f"{low} to {high}" if win.low else f"below {high}"
