"""report.html, one page that needs nothing beside it; and the part of it that a notebook shows."""

import base64
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ecc.analysis import boards, relaxing
from ecc.analysis.comparison import Comparison
from ecc.io import text
from ecc.reports import answer, beside_files, caveats, hardware, notes, streams, terminal, wording
from ecc.reports.figures import front_figure
from ecc.reports.models_table import ModelsTable
from ecc.reports.page_data import page_data
from ecc.reports.plotting import figure_style
from ecc.reports.terms import stage_name
from ecc.runs.on_streams import as_stored

HERE = Path(__file__).parent
LIBRARIES = {"d3.min.js": "d3.LICENSE", "plot.umd.min.js": "plot.LICENSE"}  # in vendor/, each with its licence
# They share one scope, and are run in this order.
SCRIPTS = (
    "elements", "numbers", "units", "devices", "choice", "relaxing",
    "verdict", "cards", "axes", "charts", "picking", "table", "controls", "page",
)  # fmt: skip


def render(decision: Comparison, folder: Path, **sections: Any) -> str:
    """Returns report.html. `sections` are the `pictures` by name, the `papers`, the `failures` and the `timing`."""
    runs = [run for point in decision.points for run in point.runs]
    traced = [as_stored(run) for run in runs if run.flops_fvcore is not None]  # a stream's trigger cannot be traced
    return _rendered(
        "report.html.j2",
        decision,
        data=page_data(decision, folder),
        table=ModelsTable.of(decision),
        advice=relaxing.advice(decision),
        lasting_warnings=caveats.about_the_data(decision),
        runs=runs,
        traced=traced,
        mismatched=[run for run in traced if run.flops != run.flops_fvcore],
        libraries=LIBRARIES,
        scripts=SCRIPTS,
        **sections,
    )


def fragment(decision: Comparison, verdict: bool) -> str:
    """Returns the front as a table and a figure for a notebook, under the `verdict` if that is asked for."""
    # A notebook has room for all the columns that a terminal deals out to several tables.
    columns = {title: cells for table in terminal.front_tables(decision) for title, cells in table.columns.items()}
    with figure_style():
        picture = front_figure(decision)
    return _rendered("notebook.html.j2", decision, front=terminal.Table(columns), picture=picture, verdict=verdict)


def _rendered(template: str, decision: Comparison, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ecc.reports"),
        undefined=StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {"words": wording, "notes": notes, "answer": answer, "inlined": _inlined}
    environment.globals |= {"beside_files": beside_files}
    environment.globals |= {"streams": streams, "hardware": hardware, "offers": boards.offers}
    environment.filters |= {
        "figure": text.count,
        "percent": text.percent,
        "plural": text.plural,
        "timestamp": text.timestamp,
        "stage": stage_name,
        "setting": _setting,
        "base64": lambda png: base64.b64encode(png).decode(),
    }
    return environment.get_template(template).render(values, decision=decision, warnings=caveats.warnings(decision))


def _inlined(path: str) -> Markup:
    return Markup((HERE / path).read_text(encoding="utf-8"))


def _setting(value: Any) -> str:
    """Writes a setting's value as a config does, with `null` and `true`."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
