"""report.html: one page that needs nothing beside it."""

import base64
import shlex
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from ecc.analysis import wording
from ecc.analysis.decision import Decision
from ecc.analysis.papers import Reproduction
from ecc.analysis.plotting import Picture
from ecc.analysis.report.latency import Timing
from ecc.analysis.statistics import wilson
from ecc.io import text
from ecc.runs.record import Failure


def render(
    decision: Decision,
    pictures: dict[str, Picture],
    papers: Sequence[Reproduction],
    failures: Sequence[Failure],
    timing: Timing | None,
    machine: str | None,
) -> str:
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
    runs = [run for point in decision.points for run in point.runs]
    traced = [run for run in runs if run.flops_fvcore is not None]
    return environment.get_template("report.html.j2").render(
        decision=decision,
        words=wording,
        wilson=wilson,
        pictures=pictures,
        papers=papers,
        failures=failures,
        timing=timing,
        machine=machine,
        runs=runs,
        traced=traced,
        mismatched=[run for run in traced if run.flops != run.flops_fvcore],
        shares=dict(decision.win_shares),
    )
