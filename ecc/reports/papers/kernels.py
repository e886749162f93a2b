"""Lambert, "Evaluation of kernel functions for online multiclass classification"."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.reports.papers import Claim, Reproduction, verdict
from ecc.reports.plotting import COLOURS, Picture

PARAMETERS = {"poly": "degree", "complete_poly": "degree", "rbf": "sigma"}
HIS_SETTINGS = {
    "model.update": "all", "model.margin": 0, "model.bias": True, "model.epochs": 1, "model.average": False,
    "model.budget": None, "model.subclasses": 1, "kernel.normalised": False, "kernel.scale": 1, "kernel.offset": 1,
    "kernel.width": 1, "features": None, "augment": None, "bits": None,
}  # fmt: skip
Curve = dict[float, Point]  # by degree or sigma
Study = dict[str, Curve]  # by kernel
Measure = Callable[[Study], float]


def reproduce(decision: Comparison) -> Reproduction | None:
    his = [point for point in decision.points if point.model == "perceptron"]
    his = [point for point in his if all(point.settings.get(key, own) == own for key, own in HIS_SETTINGS.items())]
    # One training size and pixel range: the one with the most runs.
    variants = [(p.settings.get("data.per_class"), repr(p.settings.get("data.range"))) for p in his]
    his = [point for point, variant in zip(his, variants) if variant == max(variants, key=variants.count)]
    studies = {order: study for order in ("file order", "shuffled") if (study := _study(his, order == "shuffled"))}
    if not studies:
        return None
    pictures = [_against_parameter(studies), _mistakes(*next(iter(studies.items())))]
    return Reproduction("Lambert", pictures, list(_claims(studies)))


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
    figure = Figure(figsize=(3.7 * len(kernels) + 0.5, 7.5), layout="constrained")
    panels = figure.subplots(3, len(kernels), sharex="col", sharey="row", squeeze=False)
    titles = "training accuracy (%)", "test accuracy (%)", "support vectors"
    for row, key, title in zip(panels, ("error_train", "error_test", "support_vectors"), titles):
        row[0].set_ylabel(title)
        for axes, kernel in zip(row, kernels):
            for colour, (name, study) in zip(COLOURS, studies.items()):
                if curve := study.get(kernel):
                    values = [np.array([own[key] for own in point.values]) for point in curve.values()]
                    values = values if key == "support_vectors" else [100 * (1 - own) for own in values]
                    label = f"{name}: mean and range of {len(values[0])}" if len(values[0]) > 1 else name
                    mean, low, high = zip(*((own.mean(), own.min(), own.max()) for own in values))
                    axes.plot(list(curve), mean, "o-", ms=3, lw=1.2, color=colour, label=label)
                    axes.fill_between(list(curve), low, high, color=colour, alpha=0.15, lw=0)
    for top, bottom, kernel in zip(panels[0], panels[-1], kernels):
        top.set_title(kernel)
        bottom.set_xlabel(PARAMETERS[kernel])
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return Picture.of("kernels", "The perceptron after one pass, against each kernel's parameter.", figure)


def _mistakes(order: str, study: Study) -> Picture:
    figure = Figure(figsize=(3.7 * len(study) + 0.5, 4), layout="constrained")
    for axes, (kernel, curve) in zip(figure.subplots(1, len(study), sharey=True, squeeze=False)[0], study.items()):
        shown = list(curve)[:: len(curve) // 7 + 1]
        for value, colour in zip(shown, colormaps["viridis"](np.linspace(0, 0.9, len(shown)))):
            run = curve[value].runs[0]
            seen = np.linspace(0, run.n_train, 300)
            mistakes = np.searchsorted(run.result["facts"]["mistakes_at"], seen)
            axes.plot(seen, mistakes, color=colour, lw=1.2, label=f"{value:g}")
        axes.set(title=f"{kernel}, {order}", xlabel="rows seen")
        axes.legend(title=PARAMETERS[kernel], fontsize=8, ncols=2, loc="upper left")
    figure.axes[0].set_ylabel("online mistakes so far")
    return Picture.of("online_mistakes", "Rows that were classified wrongly as they arrived.", figure)


def _best(kernel: str, key: str = "error_test") -> Measure:
    """The degree or σ at which `key` is lowest."""
    return lambda study: min(study[kernel], key=lambda value: study[kernel][value].means[key])


def _worse(degree: int, than: int, kernel: str = "poly") -> Measure:
    return lambda study: 100 * (study[kernel][degree].error_test - study[kernel][than].error_test)


def _vectors(degree: int) -> Measure:
    return lambda study: study["poly"][degree].support_vectors / study["poly"][3].support_vectors


def _spike(study: Study) -> float:
    return min(_worse(neighbour, 9, "complete_poly")(study) for neighbour in (8, 10))


def _spread(study: Study) -> float:
    return 100 * float(np.ptp([min(point.error_test for point in study[kernel].values()) for kernel in PARAMETERS]))


def _late_rate(study: Study) -> float:
    """At degree 4, the mistakes in the last third of the pass as a share of those in the middle third."""
    runs = study["poly"][4].runs
    thirds = [np.histogram(run.result["facts"]["mistakes_at"], 3, (0, run.n_train))[0] for run in runs]
    return fmean(last / max(middle, 1) for _, middle, last in thirds)


# Each claim: its words, how we measure it, the measure's format, and the range in which it holds.
_CLAIMS: list[tuple[str, Measure, str, tuple[float, float]]] = [
    ("At their best, the three kernels perform comparably", _spread, "{:.1f} points apart", (0, 2)),
    ("poly is best at a degree from 2 to 6", _best("poly"), "degree {:g}", (2, 6)),
    ("complete_poly is best at a degree from 3 to 6", _best("complete_poly"), "degree {:g}", (3, 6)),
    ("Training accuracy peaks at degree 3", _best("poly", "error_train"), "degree {:g}", (3, 3)),
    ("Support vectors are fewest at degree 3", _best("poly", "support_vectors"), "degree {:g}", (3, 3)),
    ("They nearly double at degree 1", _vectors(1), "{:.2f} times", (1.7, 2.2)),
    ("They nearly double at degree 12", _vectors(12), "{:.2f} times", (1.7, 2.2)),
    ("Degree 11 is nearly ten points worse than degree 4", _worse(11, than=4), "{:.1f} points", (8, 11)),
    ("Degree 4 is over three points better than degree 1", _worse(1, than=4), "{:.1f} points", (3, 100)),
    ("complete_poly has a spike in accuracy at degree 9", _spike, "{:+.1f} points on its better neighbour", (0.5, 100)),
    ("rbf is best at σ from 3.5 to 4", _best("rbf"), "σ = {:g}", (3.5, 4)),
    ("Mistakes keep coming, so one pass does not converge", _late_rate, "last third {:.2f} of the middle", (0.5, 2)),
]


def _claims(studies: dict[str, Study]) -> Iterator[Claim]:
    for claim, measure, form, (low, high) in _CLAIMS:
        found = {}
        for name, study in studies.items():
            with suppress(KeyError):  # the store lacks a run that this claim needs
                found[name] = measure(study)
        if found:
            ours = "; ".join(f"{name}: {form.format(value)}" for name, value in found.items())
            yield Claim(claim, ours, verdict(*(low <= value <= high for value in found.values())))
