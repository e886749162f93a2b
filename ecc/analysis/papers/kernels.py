"""Lambert, "Evaluation of kernel functions for online multiclass classification"."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ecc.analysis.comparison import Comparison
from ecc.analysis.papers import Claim, Reproduction, verdict
from ecc.analysis.plotting import COLOURS, Picture
from ecc.analysis.points import Point

PARAMETERS = {"poly": "degree", "complete_poly": "degree", "rbf": "sigma"}
HIS_SETTINGS = {
    "model.update": "all", "model.margin": 0, "model.bias": True, "model.epochs": 1, "model.average": False,
    "model.budget": None, "model.subclasses": 1, "kernel.normalised": False, "kernel.scale": 1, "kernel.offset": 1,
    "kernel.width": 1, "features": None, "augment": None, "bits": None,
}  # fmt: skip
Curve = dict[float, Point]  # by degree or sigma
Study = dict[str, Curve]  # by kernel


def reproduce(decision: Comparison) -> Reproduction | None:
    his = [
        p
        for p in decision.points
        if p.model == "perceptron" and all(p.settings.get(k, v) == v for k, v in HIS_SETTINGS.items())
    ]
    # One training size and pixel range: the one with the most runs.
    variants = [(p.settings.get("data.per_class"), repr(p.settings.get("data.range"))) for p in his]
    his = [point for point, variant in zip(his, variants) if variant == max(variants, key=variants.count)]
    studies = {
        name: study
        for name, shuffled in (("file order", False), ("shuffled", True))
        if (study := _study(his, shuffled))
    }
    if not studies:
        return None
    return Reproduction(
        "Lambert", [_against_parameter(studies), _mistakes(*next(iter(studies.items())))], list(_claims(studies))
    )


def _study(points: list[Point], shuffled: bool) -> Study:
    study = {}
    for kernel, parameter in PARAMETERS.items():
        own = [p for p in points if (p.settings["kernel"], p.settings["model.shuffle"]) == (kernel, shuffled)]
        curve = {value: point for point in own if (value := point.settings[f"kernel.{parameter}"]) != "auto"}
        if len(curve) >= 3:
            study[kernel] = dict(sorted(curve.items()))
    return study


def _against_parameter(studies: dict[str, Study]) -> Picture:
    kernels = [kernel for kernel in PARAMETERS if any(kernel in study for study in studies.values())]
    figure = Figure(figsize=(3.7 * len(kernels) + 0.5, 7.5))
    panels = figure.subplots(3, len(kernels), sharex="col", sharey="row", squeeze=False)
    measures = {
        "error_train": "training accuracy (%)",
        "error_test": "test accuracy (%)",
        "support_vectors": "support vectors",
    }
    for row, (key, title) in zip(panels, measures.items()):
        row[0].set_ylabel(title)
        for axes, kernel in zip(row, kernels):
            for colour, (name, study) in zip(COLOURS, studies.items()):
                if curve := study.get(kernel):
                    values = [np.array([own[key] for own in point.values]) for point in curve.values()]
                    values = values if key == "support_vectors" else [100 * (1 - own) for own in values]
                    label = f"{name}: mean and range of {len(values[0])}" if len(values[0]) > 1 else name
                    axes.plot(
                        list(curve), [own.mean() for own in values], "o-", ms=3, lw=1.2, color=colour, label=label
                    )
                    axes.fill_between(
                        list(curve), [*map(min, values)], [*map(max, values)], color=colour, alpha=0.15, lw=0
                    )
    for top, bottom, kernel in zip(panels[0], panels[-1], kernels):
        top.set_title(kernel)
        bottom.set_xlabel(PARAMETERS[kernel])
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return Picture.of("kernels", "The perceptron after one pass, against each kernel's parameter.", figure)


def _mistakes(order: str, study: Study) -> Picture:
    figure = Figure(figsize=(3.7 * len(study) + 0.5, 4))
    for axes, (kernel, curve) in zip(figure.subplots(1, len(study), sharey=True, squeeze=False)[0], study.items()):
        shown = list(curve)[:: len(curve) // 7 + 1]
        for value, colour in zip(shown, colormaps["viridis"](np.linspace(0, 0.9, len(shown)))):
            run = curve[value].runs[0]
            seen = np.linspace(0, run.n_train, 300)
            axes.plot(
                seen,
                np.searchsorted(run.result["facts"]["mistakes_at"], seen),
                color=colour,
                lw=1.2,
                label=f"{value:g}",
            )
        axes.set(title=f"{kernel}, {order}", xlabel="rows seen")
        axes.legend(title=PARAMETERS[kernel], fontsize=8, ncols=2, loc="upper left")
    figure.axes[0].set_ylabel("online mistakes so far")
    return Picture.of("online_mistakes", "Rows that were classified wrongly as they arrived.", figure)


def _lowest(curve: Curve, key: str) -> float:
    return min(curve, key=lambda value: curve[value].means[key])


def _points_worse(curve: Curve, worse: float, better: float) -> float:
    return 100 * (curve[worse].error_test - curve[better].error_test)


def _spread(study: Study) -> float:
    return 100 * float(np.ptp([min(point.error_test for point in study[kernel].values()) for kernel in PARAMETERS]))


def _late_rate(point: Point) -> float:
    """Mistakes in the last third of the pass, as a share of those in the middle third."""
    thirds = [np.histogram(run.result["facts"]["mistakes_at"], 3, (0, run.n_train))[0] for run in point.runs]
    return fmean(last / max(middle, 1) for _, middle, last in thirds)


def _vectors(curve: Curve, degree: int) -> float:
    return curve[degree].support_vectors / curve[3].support_vectors


# Each claim: its words, how we measure it, the measure's format, and the range in which it holds.
_CLAIMS: list[tuple[str, Callable[[Study], float], str, tuple[float, float]]] = [
    ("At their best, the three kernels perform comparably", _spread, "{:.1f} points apart", (0, 2)),
    ("poly is best at a degree from 2 to 6", lambda s: _lowest(s["poly"], "error_test"), "degree {:g}", (2, 6)),
    (
        "complete_poly is best at a degree from 3 to 6",
        lambda s: _lowest(s["complete_poly"], "error_test"),
        "degree {:g}",
        (3, 6),
    ),
    ("Training accuracy peaks at degree 3", lambda s: _lowest(s["poly"], "error_train"), "degree {:g}", (3, 3)),
    ("Support vectors are fewest at degree 3", lambda s: _lowest(s["poly"], "support_vectors"), "degree {:g}", (3, 3)),
    ("They nearly double at degree 1", lambda s: _vectors(s["poly"], 1), "{:.2f} times", (1.7, 2.2)),
    ("They nearly double at degree 12", lambda s: _vectors(s["poly"], 12), "{:.2f} times", (1.7, 2.2)),
    (
        "Degree 11 is nearly ten points worse than degree 4",
        lambda s: _points_worse(s["poly"], 11, 4),
        "{:.1f} points",
        (8, 11),
    ),
    (
        "Degree 4 is over three points better than degree 1",
        lambda s: _points_worse(s["poly"], 1, 4),
        "{:.1f} points",
        (3, 100),
    ),
    (
        "complete_poly has a spike in accuracy at degree 9",
        lambda s: min(_points_worse(s["complete_poly"], other, 9) for other in (8, 10)),
        "{:+.1f} points on its better neighbour",
        (0.5, 100),
    ),
    ("rbf is best at σ from 3.5 to 4", lambda s: _lowest(s["rbf"], "error_test"), "σ = {:g}", (3.5, 4)),
    (
        "Mistakes keep coming, so one pass does not converge",
        lambda s: _late_rate(s["poly"][4]),
        "last third {:.2f} of the middle one",
        (0.5, 2),
    ),
]


def _claims(studies: dict[str, Study]) -> Iterator[Claim]:
    for claim, measure, form, (low, high) in _CLAIMS:
        found = {}
        for name, study in studies.items():
            try:
                found[name] = measure(study)
            except KeyError:  # the store lacks a run that this claim needs
                continue
        if found:
            ours = "; ".join(f"{name}: {form.format(value)}" for name, value in found.items())
            yield Claim(claim, ours, verdict(*(low <= value <= high for value in found.values())))
