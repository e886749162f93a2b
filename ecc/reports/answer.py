"""The sentences with which the page opens."""

from collections.abc import Callable
from functools import partial

from ecc.analysis.comparison import SIGNIFICANCE, Comparison
from ecc.analysis.points import Point
from ecc.io.text import count, percent
from ecc.measures import MEASURES
from ecc.reports import wording
from ecc.scores.metrics import SCORES


def price_is_fixed(decision: Comparison) -> bool:
    """Beside other prices of mistakes, that of an error changes the answers themselves, which takes the rows."""
    return decision.question.costs is not None or decision.question.reject_cost is not None


def quality(decision: Comparison, point: Point) -> str:
    """How it does on the test rows."""
    if decision.cost_rule:
        return f"On test rows, {_under_rule(decision, decision.error(point, 'test'))}."
    low, high = map(percent, decision.interval(point, "test"))
    alarms = decision.answers(point, "test").false_alarms() if decision.metric else None
    return (
        f"Its test {wording.metric_name(decision)} is {percent(decision.score(point, 'test'))}, and probably between "
        f"{low} and {high}.{'' if alarms is None else f' It gives {percent(alarms)} false alarms.'}"
    )


def why(decision: Comparison) -> str:
    """Says why the choice won. scripts/parts.js says the same of a moved question."""
    choice = decision.choice
    if choice is None:
        return ""
    limited = decision.question.limit.keys() - {"false_alarms"}
    within = " within the limits" if limited else ""
    if len(decision.ranking) == 1:
        return f"It is the only model{within}."
    rivals = f"{len(decision.front):,} on the front" if decision.undercutting else f"{len(decision.ranking):,} models"
    if decision.question.priced:
        total = total_cost_format(decision)(decision.total_cost(choice))
        won = f"the lowest total cost on {wording.rows(decision)} rows, {total}"
    else:
        won = f"{merit(decision)}, {merit_figure(decision, choice)}"
        if decision.error(decision.ranking[1]) == decision.error(choice):
            won += ", and no model that ties with it is cheaper"
    return f"It wins because, of the {rivals}{within}, it has {won}."


def total_cost_format(decision: Comparison) -> Callable[[float | None], str]:
    """Returns what writes any total cost on the page, each for the same number of samples."""
    least = min(filter(None, map(decision.total_cost, decision.points)), default=None)
    return partial(decision.question.prices.each, noun="sample", among=[least], up=True)


def merit(decision: Comparison) -> str:
    """Names what wins where an error has no price."""
    if decision.metric and decision.metric.name in SCORES:
        return f"the highest {wording.rows(decision)} {wording.metric_name(decision)}"
    return f"the lowest {wording.measure(decision)}"


def merit_figure(decision: Comparison, point: Point) -> str:
    return percent(decision.score(point, decision.part) if decision.metric else decision.error(point))


def baseline(decision: Comparison) -> str:
    """The same for giving every row one answer."""
    loss = float(decision.baseline.losses(decision.answers(decision.points[0], "test")).mean())
    always = f"The baseline is always {wording.constant_answer(decision)}"
    if decision.cost_rule:
        return f"{always}: {_under_rule(decision, loss / (decision.question.error_cost or 1))}."
    return f"{always}, which has {percent(decision.metric.figure(loss) if decision.metric else loss)}."


def _under_rule(decision: Comparison, weighted: float) -> str:
    if price_is_fixed(decision):
        cost = weighted * (decision.question.error_cost or 1)
        return f"its mistakes cost {decision.question.prices.each(cost, 'sample')}"
    return f"its error under your priors is {percent(weighted)}"


def certainty(decision: Comparison) -> str:
    if not wording.useful(decision):
        return "Not at all: its lead over the baseline, if any, could be chance."
    gap, other = decision.comparison("test"), decision.runner_up
    if gap is None or other is None:
        return "It beats the baseline beyond chance, and has no rival within the limits."
    errs = "it errs less than" if gap.difference < 0 else "it errs more than"
    verdict = "The test rows can't tell it from" if gap.p_value >= SIGNIFICANCE else f"On the test rows {errs}"
    return (
        f"It beats the baseline beyond chance. {verdict} the next best, {other.name}. If the rows that chose it "
        f"were drawn again, it would be chosen about {decision.win_shares[0][1]:.0%} of the time."
    )


def cheaper(decision: Comparison) -> str:
    value, choice, axis = decision.best_value, decision.choice, MEASURES[decision.question.cost].unit
    if value is None or choice is None or decision.cost(value) >= decision.cost(choice):
        return f"None. Every model that is cheaper in {axis} is clearly worse, or breaks a limit."
    return (
        f"{value.name} takes {count(decision.cost(value))} {axis} in place of {count(decision.cost(choice))}, and the "
        f"{wording.rows(decision)} rows can't tell the two apart. {quality(decision, value)}"
    )


def more_time(decision: Comparison) -> str:
    """Whether the search was still gaining."""
    assert decision.search
    history, seconds = decision.search.history, decision.search.seconds
    last, early = history[-1], [error for time, error in history if time <= seconds / 2]
    said = f"The search ran for {seconds:.0f} s, and made its last gain after {last[0]:.0f} s."
    if not early:
        return f"{said} Its first half found nothing within the limits, so more time is likely to help."
    gain = early[-1] - last[1]
    if gain <= 0:
        return f"{said} Its second half did not lower the error, so more time is unlikely to help much."
    verdict = "may well help" if gain > 0.05 * early[-1] else "is unlikely to help much"
    change = f"from {percent(early[-1])} to {percent(last[1])}"
    return f"{said} Its second half took the error {change}, so more time {verdict}."
