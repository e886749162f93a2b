"""report.html, one page that needs nothing beside it; and the part of it that a notebook shows."""

import base64
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ecc.analysis import relaxing
from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.io import text
from ecc.reports import answer, caveats, commands, wording
from ecc.reports.figures import front_figure
from ecc.reports.page_data import page_data
from ecc.reports.plotting import figure_style
from ecc.reports.terms import stage_name
from ecc.runs.record import Run

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Subject:
    """The model that the page is about: the choice or, where nothing fits, the nearest."""

    point: Point
    run: Run
    layout: str | None
    figures: dict[str, Any]
    broken: list[str]

    @classmethod
    def of(cls, decision: Comparison) -> "Subject | None":
        if choice := decision.choice:
            run = decision.run_of(choice)
            return cls(choice, run, choice.layout(run), decision.figures(choice), [])
        if least := relaxing.smallest(decision):
            return cls(least.point, least.run, least.layout, least.figures, list(least.needs))
        if nearest := relaxing.nearest(decision):
            run = decision.seeds_in_order(nearest)[0]
            return cls(nearest, run, nearest.layout(run), decision.figures(nearest), decision.broken(nearest))
        return None


def render(decision: Comparison, folder: Path, **sections: Any) -> str:
    """`sections` are the `pictures` by name, the `papers`, the `failures` and the `timing`."""
    runs = [run for point in decision.points for run in point.runs]
    traced = [run for run in runs if run.flops_fvcore is not None]
    audit = {"runs": runs, "traced": traced, "mismatched": [run for run in traced if run.flops != run.flops_fvcore]}
    data = page_data(decision, folder)
    subject = Subject.of(decision)
    shown = {
        "data": data,
        "entries": dict(zip(decision.points, data["points"])),
        "subject": subject,
        "standing": partial(_standing, decision, subject, data["terms"]),
        "total_cost": answer.total_cost_format(decision),
        "advice": relaxing.advice(decision),
        "lasting_warnings": caveats.about_the_data(decision),
    }
    return _rendered("report.html.j2", decision, audit | sections | shown)


def fragment(decision: Comparison, verdict: bool) -> str:
    with figure_style():
        return _rendered("notebook.html.j2", decision, {"picture": front_figure(decision), "verdict": verdict})


def _rendered(name: str, decision: Comparison, values: dict[str, Any]) -> str:
    loader = PackageLoader("ecc.reports")
    environment = Environment(
        loader=loader, undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= values | {"decision": decision, "warnings": caveats.warnings(decision)}
    environment.globals |= {"words": wording, "answer": answer, "commands": commands}
    environment.globals["inlined"] = lambda path: Markup((HERE / path).read_text(encoding="utf-8"))
    environment.filters |= {"figure": text.count, "percent": text.percent, "size": text.size, "stage": stage_name}
    environment.filters |= {"money": decision.question.prices.money, "each": decision.question.prices.each}
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    return environment.get_template(name).render()


def _standing(decision: Comparison, subject: Subject | None, terms: dict[str, Any], point: Point) -> str:
    if point is decision.choice:
        return "The choice"
    if point in decision.front:
        return "On the front"
    if subject and point is subject.point:
        return f"The nearest. {_over(subject.broken, terms)}"
    if broken := decision.broken(point):
        return _over(broken, terms)
    return "Lacks a cost" if point in decision.uncosted else "Within the limits"


def _over(broken: list[str], terms: dict[str, Any]) -> str:
    return f"Over: {', '.join(terms[name]['title'] for name in broken)}"
