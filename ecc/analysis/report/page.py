"""report.html, one page that needs nothing beside it; and the part of it that a notebook shows."""

import base64
import shlex
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from ecc.analysis import wording
from ecc.analysis.comparison import Comparison
from ecc.analysis.papers import Reproduction
from ecc.analysis.plotting import Picture, figure_style
from ecc.analysis.report.figures import front_figure
from ecc.analysis.report.latency import Timing
from ecc.analysis.statistics import wilson
from ecc.io import text
from ecc.runs.record import Failure


def render(
    decision: Comparison,
    pictures: dict[str, Picture],
    papers: Sequence[Reproduction],
    failures: Sequence[Failure],
    timing: Timing | None,
) -> str:
    runs = [run for point in decision.points for run in point.runs]
    traced = [run for run in runs if run.flops_fvcore is not None]
    return _template("report.html.j2", decision).render(
        wilson=wilson,
        pictures=pictures,
        papers=papers,
        failures=failures,
        timing=timing,
        runs=runs,
        traced=traced,
        mismatched=[run for run in traced if run.flops != run.flops_fvcore],
        shares=dict(decision.win_shares),
    )


def fragment(decision: Comparison, verdict: bool) -> str:
    with figure_style():
        picture = front_figure(decision)
    return _template("notebook.html.j2", decision).render(picture=picture, verdict=verdict)


def _template(name: str, decision: Comparison) -> Template:
    environment = Environment(
        loader=PackageLoader("ecc.analysis.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=text.count,
        percent=text.percent,
        size=text.size,
        money=decision.question.prices.money,
        base64=lambda content: base64.b64encode(content).decode(),
        shell=lambda word: shlex.quote(str(word)),
    )
    return environment.get_template(name, globals={"decision": decision, "words": wording})
