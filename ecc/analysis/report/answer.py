"""The sentences with which the page opens."""

from ecc.analysis import wording
from ecc.analysis.comparison import SIGNIFICANCE, Comparison
from ecc.analysis.points import AXES, Point
from ecc.io.text import count, percent


def price_is_fixed(decision: Comparison) -> bool:
    """Beside other prices of mistakes, that of an error changes the answers themselves, which takes the rows."""
    return decision.question.costs is not None or decision.question.reject_cost is not None


def quality(decision: Comparison, point: Point) -> str:
    """How it does on the test rows."""
    if decision.cost_rule:
        return f"On test rows, {_under_rule(decision, decision.error(point, 'test'))}."
    low, high = map(percent, decision.interval(point, "test") if decision.metric else point.interval("test"))
    alarms = decision.answers(point, "test").false_alarms() if decision.metric else None
    return (
        f"Its test {wording.metric_name(decision)} is {percent(decision.score(point, 'test'))}, and probably between "
        f"{low} and {high}.{'' if alarms is None else f' It gives {percent(alarms)} false alarms.'}"
    )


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
    value, choice, axis = decision.best_value, decision.choice, AXES[decision.question.cost]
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
