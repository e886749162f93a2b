"""How our models compare with a network that came from a file."""

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.errors import listing
from ecc.io.text import percent
from ecc.measures import MEASURES
from ecc.reports import wording

FILE = "file"  # the family of such a network
ABOUT_THE_SAME = 1.05  # times


def comparisons(decision: Comparison) -> list[str]:
    """Says for each such network how much cheaper a model of ours is that errs no more on the rows that choose."""
    costed = [point for point in decision.points if decision.cost(point) is not None]
    sentences = []
    for theirs in (point for point in costed if point.model == FILE):
        ours = [point for point in costed if point.model != FILE and point.target == theirs.target]
        if ours and (decision.choice is None or decision.choice.target == theirs.target):
            sentences.append(_compared(decision, theirs, ours))
    return sentences


def _compared(decision: Comparison, theirs: Point, ours: list[Point]) -> str:
    as_good = [point for point in ours if decision.error(point) <= decision.error(theirs)]
    rival = min(as_good, key=decision.cost) if as_good else min(ours, key=decision.error)
    rows = f"{wording.rows(decision)} rows"
    if as_good:
        opening = f"On {rows}, {rival.name} errs no more than {theirs.name}, and takes"
    else:
        opening = f"On {rows}, no model of ours is as good as {theirs.name}. The best, {rival.name}, takes"
    names = ("flash", "ram", "cycles") if rival.cycles and theirs.cycles else ("bytes", "flops")
    ratios = listing(_ratio(name, rival.means[name], theirs.means[name]) for name in names)
    ours_tested, theirs_tested = (percent(decision.score(point, "test")) for point in (rival, theirs))
    return f"{opening} {ratios}. Its test {wording.metric_name(decision)} is {ours_tested}, against {theirs_tested}."


def _ratio(name: str, ours: float, theirs: float) -> str:
    what = {"flash": "flash", "ram": "RAM"}.get(name, MEASURES[name].unit)
    if not (ours and theirs) or max(ours, theirs) < ABOUT_THE_SAME * min(ours, theirs):
        return f"about the same {what}" if ours else f"no {what}"
    if ours > theirs:
        return f"{ours / theirs:,.1f} times the {what}"
    return f"{theirs / ours:,.1f} times {'less' if name in ('flash', 'ram') else 'fewer'} {what}"
