"""De Ridder, Pękalska and Duin, "The economics of classification: error vs. complexity"."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from ecc.analysis.comparison import Comparison
from ecc.analysis.economics import Prices
from ecc.analysis.points import Point, front_of
from ecc.errors import listing
from ecc.io.text import count, percent
from ecc.measures import MEASURES
from ecc.reports import wording
from ecc.reports.papers import Claim, Reproduction, verdict
from ecc.reports.plotting import Picture, error_axes, scatter, staircase

FAMILIES = {"ldc", "fisherc", "qdc", "lenet", "knnc", "kaesa", "svc"}
MARGINS = {"left": 0.06, "right": 0.985, "bottom": 0.06, "top": 0.965, "wspace": 0.14, "hspace": 0.22}


def reproduce(decision: Comparison) -> Reproduction | None:
    """Only for a study like the paper's: its classifiers, at more than one training size."""
    cost: str = "flops_paper" if decision.question.cost == "flops_paper" else "flops"
    points = [p for p in decision.points if p.model in FAMILIES and p.flops_paper and "augment" not in p.settings]
    kinds = None, "pca", "prototypes"
    raw, pca, prototypes = ([p for p in points if p.settings.get("features") == kind] for kind in kinds)
    if len({point.n_train for point in raw}) < 2 or len({point.model for point in raw}) < 2:
        return None
    claims = [*_front_claims(raw, pca, _random(prototypes), cost), *_model_claims(raw)]
    claims += _selection_claims(raw, pca, prototypes, cost)
    figure = _figure_1(raw, pca, prototypes, cost, wording.rows(decision))
    return Reproduction("De Ridder, Pękalska and Duin", [figure], claims)


def _random(prototypes: Sequence[Point]) -> list[Point]:
    return [point for point in prototypes if point.settings["features.selection"] == "random"]


def _figure_1(raw: list[Point], pca: list[Point], prototypes: list[Point], cost: str, rows: str) -> Picture:
    figure, every, base = Figure(figsize=(11, 8)), [*raw, *pca, *prototypes], front_of(raw, cost)
    panels = figure.subplots(2, 2, gridspec_kw=MARGINS).ravel()
    titles = "All classifiers, at every training size", "Their front", "With PCA", "With distances to prototypes"
    for axes, letter, title in zip(panels, "abcd", titles):
        error_axes(axes, cost, [p.means[cost] for p in every], [p.error for p in every], f"{rows} error")
        axes.set_title(f"({letter}) {title}")
    scatter(panels[0], raw, cost, alpha=0.75)
    scatter(panels[1], base, cost, s=45)
    staircase(panels[1], base, cost)
    for axes, extra, name in ((panels[2], pca, "with PCA"), (panels[3], _random(prototypes), "with random prototypes")):
        staircase(axes, base, cost, color="0.6", ls="--", label="raw features")
        if extra:
            scatter(axes, extra, cost, alpha=0.55, s=20)
            staircase(axes, front_of(raw + extra, cost), cost, label=name)
    if len(prototypes) > len(_random(prototypes)):
        selected = front_of(raw + prototypes, cost)
        staircase(panels[3], selected, cost, color="crimson", ls=":", label="with selected ones too")
    for axes in panels:
        axes.legend(fontsize=8, ncols=2, loc="upper right")
    return Picture.of("figure1", f"The paper's Figure 1, in {MEASURES[cost].unit}.", figure)


def _best_within(points: Sequence[Point], cost: str, budgets: np.ndarray) -> np.ndarray:
    return np.array([min((p.error for p in points if p.means[cost] <= budget), default=1.0) for budget in budgets])


def _gain(base: list[Point], extra: list[Point], cost: str) -> tuple[float, np.ndarray]:
    """The share of the base front's range of costs, on a log scale, over which `extra` lowers it; and those costs."""
    ends = [point.means[cost] for point in front_of(base, cost)]
    budgets = np.geomspace(ends[0], ends[-1], 400)
    lower = _best_within(extra, cost, budgets) < _best_within(base, cost, budgets)
    return float(lower.mean()), budgets[lower]


def _lowering(share: float, where: np.ndarray) -> str:
    if not share:
        return "The front is nowhere lower"
    return f"The front is lower over {share:.0%} of its range, between {where[0]:,.0f} and {where[-1]:,.0f} FLOPs"


def _front_claims(raw: list[Point], pca: list[Point], random: list[Point], cost: str) -> Iterator[Claim]:
    low, high = min(p.means[cost] for p in raw), max(p.means[cost] for p in raw)
    held = verdict(1e3 <= low < 1e4, 1e6 < high < 2e7)
    yield Claim("Costs span 10³ to 10⁷ FLOPs", f"{count(low)} to {count(high)}", held)
    found, named = dict.fromkeys(point.model for point in front_of(raw, cost)), {"ldc", "svc", "kaesa", "lenet"}
    held = verdict(set(found) == named, len(named & set(found)) >= 2)
    yield Claim("Only ldc, svc, kaesa and the network are on the front", listing(found), held)
    if pca:
        share, where = _gain(raw, pca, cost)
        yield Claim("PCA lowers the front over a broad range", _lowering(share, where), verdict(share > 0.5, share > 0))
    if random:
        share, where = _gain(raw, random, cost)
        yield Claim("Prototypes help only at medium cost", _lowering(share, where), verdict(0 < share < 0.75))
        if pca and share:
            gap = fmean(_best_within(random, cost, where) - _best_within(pca, cost, where))
            ours = f"Their error is {100 * gap:+.1f} points from PCA's at equal cost"
            yield Claim("There they do about as well as PCA", ours, verdict(abs(gap) < 0.01))


def _model_claims(raw: list[Point]) -> Iterator[Claim]:
    largest = [point for point in raw if point.n_train == max(other.n_train for other in raw)]
    by_model = {point.model: point for point in largest}
    if (knnc := by_model.get("knnc")) and (kaesa := by_model.get("kaesa")):
        printed, counted = kaesa.flops_paper / knnc.flops_paper, kaesa.flops / knnc.flops
        ours = f"{printed:.2f} of knnc's cost counting distances alone, {counted:.1f} times it with the bound updates"
        yield Claim("k-AESA speeds up the nearest neighbour rule", ours, verdict(printed < 1, counted < 1))
    svc = {p.settings["kernel.degree"]: p for p in largest if p.settings.get("kernel") == "complete_poly"}
    if 3 in svc and 4 in svc:
        ours = f"{percent(svc[3].error)} and {percent(svc[4].error)}"
        held = verdict(abs(svc[3].error - 0.0138) < 0.003 and abs(svc[4].error - 0.0132) < 0.003)
        yield Claim("The SVM has 1.38% error at degree 3 and 1.32% at degree 4", ours, held)
        saved, extra = svc[3].error - svc[4].error, svc[4].flops_paper - svc[3].flops_paper
        price, trade_off = Prices().break_even(saved, extra), saved > 0 and extra > 0
        ours = f"It saves {100 * saved:.2f} points for {extra:,.0f} more FLOPs, which "
        ours += f"breaks even at {Prices().money(price)}" if trade_off else "is no trade-off"
        yield Claim("Degree 4 pays only above €0.18 an error", ours, verdict(trade_off, 0.06 < price < 0.54))


def _selection_claims(raw: list[Point], pca: list[Point], prototypes: list[Point], cost: str) -> Iterator[Claim]:
    key = "features.selection"
    random = {point.settings_but(key): point for point in _random(prototypes)}
    for selection in ("kmeans", "forward"):
        if own := [p for p in prototypes if p.settings[key] == selection and p.settings_but(key) in random]:
            gaps = np.array([point.error - random[point.settings_but(key)].error for point in own])
            share, beyond = (_gain([*raw, *random.values(), *more], own, cost)[0] for more in ([], pca))
            ours = f"Better in {sum(gaps < 0)} of {len(gaps)} settings, by {-100 * gaps.mean():.1f} points on average. "
            ours += f"It lowers the front over {share:.0%} of its range, or {beyond:.0%} once PCA is on it"
            answer = "yes" if share and gaps.mean() < 0 else "no"
            yield Claim(f"Open question: does {selection} selection beat random prototypes?", ours, answer)
