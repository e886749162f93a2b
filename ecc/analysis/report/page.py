"""report.html, one page that needs nothing beside it; and the part of it that a notebook shows."""

import base64
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ecc.analysis import caveats, wording
from ecc.analysis.comparison import Comparison
from ecc.analysis.plotting import figure_style
from ecc.analysis.report import answer, commands
from ecc.analysis.report.figures import front_figure
from ecc.analysis.report.page_data import page_data
from ecc.analysis.statistics import wilson
from ecc.io import text

HERE = Path(__file__).parent


def render(decision: Comparison, folder: Path, **sections: Any) -> str:
    """`sections` are the `pictures` by name, the `papers`, the `failures` and the `timing`."""
    runs = [run for point in decision.points for run in point.runs]
    traced = [run for run in runs if run.flops_fvcore is not None]
    audit = {"runs": runs, "traced": traced, "mismatched": [run for run in traced if run.flops != run.flops_fvcore]}
    data = page_data(decision, folder)
    shown = {"data": data, "entries": dict(zip(decision.points, data["points"]))}
    return _rendered("report.html.j2", decision, audit | sections | shown)


def fragment(decision: Comparison, verdict: bool) -> str:
    with figure_style():
        return _rendered("notebook.html.j2", decision, {"picture": front_figure(decision), "verdict": verdict})


def _rendered(name: str, decision: Comparison, values: dict[str, Any]) -> str:
    loader = PackageLoader("ecc.analysis.report")
    environment = Environment(
        loader=loader, undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= values | {"decision": decision, "warnings": caveats.warnings(decision)}
    environment.globals |= {"words": wording, "answer": answer, "commands": commands}
    environment.globals |= {"wilson": wilson, "standing": partial(_standing, decision)}
    environment.globals["inlined"] = lambda path: Markup((HERE / path).read_text(encoding="utf-8"))
    environment.filters |= {"figure": text.count, "percent": text.percent, "size": text.size}
    environment.filters |= {"money": decision.question.prices.money, "each": decision.question.prices.each}
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    return environment.get_template(name).render()


def _standing(decision: Comparison, point: Any, terms: dict[str, Any]) -> str:
    if point is decision.choice:
        return "The choice"
    if point in decision.front:
        return "On the front"
    if broken := decision.broken(point):
        return f"Over: {', '.join(terms[name]['title'] for name in broken)}"
    return "Lacks a cost" if point in decision.uncosted else "Within the limits"
