"""report.html, one page that needs nothing beside it; and the part of it that a notebook shows."""

import base64
import shlex
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from ecc.analysis import caveats, wording
from ecc.analysis.comparison import Comparison
from ecc.analysis.plotting import figure_style
from ecc.analysis.report.figures import front_figure
from ecc.analysis.statistics import wilson
from ecc.io import text


def render(decision: Comparison, **sections: Any) -> str:
    """`sections` are the `pictures` by name, the `papers`, the `failures` and the `timing`."""
    runs = [run for point in decision.points for run in point.runs]
    traced = [run for run in runs if run.flops_fvcore is not None]
    audit = {"runs": runs, "traced": traced, "mismatched": [run for run in traced if run.flops != run.flops_fvcore]}
    return _template("report.html.j2", decision).render(audit | sections)


def fragment(decision: Comparison, verdict: bool) -> str:
    with figure_style():
        return _template("notebook.html.j2", decision).render(picture=front_figure(decision), verdict=verdict)


def _template(name: str, decision: Comparison) -> Template:
    environment = Environment(undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals |= {
        "decision": decision,
        "words": wording,
        "warnings": caveats.warnings(decision),
        "wilson": wilson,
    }
    environment.filters |= {"figure": text.count, "percent": text.percent, "size": text.size, "shell": shlex.quote}
    environment.filters |= {
        "money": decision.question.prices.money,
        "base64": lambda png: base64.b64encode(png).decode(),
    }
    return PackageLoader("ecc.analysis.report", ".").load(environment, name, environment.globals)
