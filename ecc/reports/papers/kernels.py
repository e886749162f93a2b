"""Lambert, "Evaluation of kernel functions for online multiclass classification"."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.reports.papers import Claim, Reproduction, verdict
from ecc.reports.plotting import COLOURS, Picture

PARAMETERS = {"poly": "degree", "complete_poly": "degree", "rbf": "sigma"}
PAPERS_SETTINGS = {
    "model.update": "all", "model.margin": 0, "model.bias": True, "model.epochs": 1, "model.average": False,
    "model.budget": None, "model.subclasses": 1, "kernel.normalised": False, "kernel.scale": 1, "kernel.offset": 1,
    "kernel.width": 1, "features": None, "augment": None, "bits": None,
}  # fmt: skip
ROWS = {"error_train": "training accuracy (%)", "error_test": "test accuracy (%)", "support_vectors": "support vectors"}
SHORTEST_CURVE = 3  # values of its parameter, for a kernel to be shown
MOST_LINES = 7  # in a panel of online mistakes

Curve = dict[float, Point]  # by degree or sigma
Curves = dict[str, Curve]  # by kernel
Statistic = Callable[[Curves], float]


def reproduce(decision: Comparison) -> Reproduction | None:
    """Returns None unless the runs have perceptrons like the paper's, at several values of a kernel's parameter."""
    perceptrons = _commonest_variant([point for point in decision.points if _is_like_the_papers(point)])
    by_order = {"file order": _curves(perceptrons, shuffled=False), "shuffled": _curves(perceptrons, shuffled=True)}
    by_order = {order: curves for order, curves in by_order.items() if curves}
    if not by_order:
        return None
    first_order = next(iter(by_order))
    pictures = [_against_parameter(by_order), _mistakes(first_order, by_order[first_order])]
    return Reproduction("Lambert", pictures, list(_claims(by_order)))


def _is_like_the_papers(point: Point) -> bool:
    same_settings = all(point.settings.get(key, value) == value for key, value in PAPERS_SETTINGS.items())
    return point.model == "perceptron" and same_settings


def _commonest_variant(points: list[Point]) -> list[Point]:
    """Keeps the points of one training size and pixel range: the one that has the most."""
    by_variant: dict[tuple[int | None, str], list[Point]] = {}
    for point in points:
        variant = point.settings.get("data.per_class"), repr(point.settings.get("data.range"))
        by_variant.setdefault(variant, []).append(point)
    return max(by_variant.values(), key=len, default=[])


def _curves(points: list[Point], shuffled: bool) -> Curves:
    in_this_order = [point for point in points if point.settings["model.shuffle"] == shuffled]
    curves = {}
    for kernel, parameter in PARAMETERS.items():
        with_kernel = [point for point in in_this_order if point.settings["kernel"] == kernel]
        curve = {point.settings[f"kernel.{parameter}"]: point for point in with_kernel}
        curve.pop("auto", None)
        if len(curve) >= SHORTEST_CURVE:
            curves[kernel] = dict(sorted(curve.items()))
    return curves


def _against_parameter(by_order: dict[str, Curves]) -> Picture:
    """Draws a column of panels for each kernel, and in each panel a line for each order of the rows."""
    kernels = [kernel for kernel in PARAMETERS if any(kernel in curves for curves in by_order.values())]
    figure = Figure(figsize=(3.7 * len(kernels) + 0.5, 7.5), layout="constrained")
    panels = figure.subplots(len(ROWS), len(kernels), sharex="col", sharey="row", squeeze=False)
    for row, (key, title) in zip(panels, ROWS.items()):
        row[0].set_ylabel(title)
        for axes, kernel in zip(row, kernels):
            for colour, (order, curves) in zip(COLOURS, by_order.items()):
                if kernel in curves:
                    _draw_mean_and_range(axes, curves[kernel], key, order, colour)
    for top, bottom, kernel in zip(panels[0], panels[-1], kernels):
        top.set_title(kernel)
        bottom.set_xlabel(PARAMETERS[kernel])
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return Picture.of("kernels", "The perceptron after one pass, against each kernel's parameter.", figure)


def _draw_mean_and_range(axes: Axes, curve: Curve, key: str, order: str, colour: str) -> None:
    """Draws a figure of the runs over their seeds. An error is drawn as an accuracy."""
    by_point = [np.array([values[key] for values in point.values]) for point in curve.values()]
    if key != "support_vectors":
        by_point = [100 * (1 - errors) for errors in by_point]
    seeds = len(by_point[0])
    label = f"{order}: mean and range of {seeds}" if seeds > 1 else order
    means, lows, highs = zip(*((by_seed.mean(), by_seed.min(), by_seed.max()) for by_seed in by_point))
    axes.plot(list(curve), means, "o-", ms=3, lw=1.2, color=colour, label=label)
    axes.fill_between(list(curve), lows, highs, color=colour, alpha=0.15, lw=0)


def _mistakes(order: str, curves: Curves) -> Picture:
    """Draws the online mistakes against the rows seen, in a panel for each kernel."""
    figure = Figure(figsize=(3.7 * len(curves) + 0.5, 4), layout="constrained")
    [panels] = figure.subplots(1, len(curves), sharey=True, squeeze=False)
    for axes, (kernel, curve) in zip(panels, curves.items()):
        shown = list(curve)[:: len(curve) // MOST_LINES + 1]
        for value, colour in zip(shown, colormaps["viridis"](np.linspace(0, 0.9, len(shown)))):
            run = curve[value].runs[0]
            seen = np.linspace(0, run.n_train, 300)
            mistakes = np.searchsorted(run.result["facts"]["mistakes_at"], seen)
            axes.plot(seen, mistakes, color=colour, lw=1.2, label=f"{value:g}")
        axes.set(title=f"{kernel}, {order}", xlabel="rows seen")
        axes.legend(title=PARAMETERS[kernel], fontsize=8, ncols=2, loc="upper left")
    panels[0].set_ylabel("online mistakes so far")
    return Picture.of("online_mistakes", "Rows that were classified wrongly as they arrived.", figure)


def _best(kernel: str, key: str = "error_test") -> Statistic:
    """Measures the degree or σ at which `key` is lowest."""
    return lambda curves: min(curves[kernel], key=lambda value: curves[kernel][value].means[key])


def _worse(degree: int, than: int, kernel: str = "poly") -> Statistic:
    """Measures by how many points one degree's test error exceeds another's."""
    return lambda curves: 100 * (curves[kernel][degree].error_test - curves[kernel][than].error_test)


def _vectors(degree: int) -> Statistic:
    """Measures a degree's support vectors, as a multiple of those at degree 3."""
    return lambda curves: curves["poly"][degree].support_vectors / curves["poly"][3].support_vectors


def _spike(curves: Curves) -> float:
    """Returns by how many points complete_poly at degree 9 beats the better of its neighbours."""
    return min(_worse(neighbour, 9, "complete_poly")(curves) for neighbour in (8, 10))


def _spread(curves: Curves) -> float:
    """Returns how many points lie between the kernels' best test errors."""
    return 100 * float(np.ptp([min(point.error_test for point in curves[kernel].values()) for kernel in PARAMETERS]))


def _late_rate(curves: Curves) -> float:
    """Returns the mistakes in the last third of the pass at degree 4, as a share of those in the middle third."""
    runs = curves["poly"][4].runs
    thirds = [np.histogram(run.result["facts"]["mistakes_at"], 3, (0, run.n_train))[0] for run in runs]
    return fmean(last / max(middle, 1) for _, middle, last in thirds)


# Each claim: its words, how we measure it, that figure's format, and the range in which it holds.
_CLAIMS: list[tuple[str, Statistic, str, tuple[float, float]]] = [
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


def _claims(by_order: dict[str, Curves]) -> Iterator[Claim]:
    for claim, statistic, template, (low, high) in _CLAIMS:
        measured = {}
        for order, curves in by_order.items():
            with suppress(KeyError):  # the store lacks a run that this claim needs
                measured[order] = statistic(curves)
        if measured:
            ours = "; ".join(f"{order}: {template.format(value)}" for order, value in measured.items())
            yield Claim(claim, ours, verdict(*(low <= value <= high for value in measured.values())))
