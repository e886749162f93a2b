"""De Ridder, Pękalska and Duin, "The economics of classification: error vs. complexity"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
BUDGETS = 400  # the costs at which two fronts are compared, evenly spaced on a log scale
SELECTION = "features.selection"
SVM_ERRORS = {3: 0.0138, 4: 0.0132}  # the paper's, by degree
SVM_TOLERANCE = 0.003
BREAK_EVEN_RANGE = 0.06, 0.54  # within a factor of three of the paper's €0.18


@dataclass(frozen=True)
class Experiment:
    """The points that are like the paper's, by their features, and the cost that they are compared on."""

    raw: list[Point]
    pca: list[Point]
    prototypes: list[Point]
    cost: str

    @classmethod
    def of(cls, decision: Comparison) -> "Experiment":
        points = [
            point
            for point in decision.points
            if point.model in FAMILIES and point.flops_paper and "augment" not in point.settings
        ]

        def with_features(features: str | None) -> list[Point]:
            return [point for point in points if point.settings.get("features") == features]

        cost = "flops_paper" if decision.question.cost == "flops_paper" else "flops"
        return cls(with_features(None), with_features("pca"), with_features("prototypes"), cost)

    def selected_by(self, selection: str) -> list[Point]:
        """Returns the points whose prototypes were selected in this way."""
        return [point for point in self.prototypes if point.settings[SELECTION] == selection]


def reproduce(decision: Comparison) -> Reproduction | None:
    """Returns None unless the runs are like the paper's: several of its classifiers, at several training sizes."""
    experiment = Experiment.of(decision)
    sizes = {point.n_train for point in experiment.raw}
    families = {point.model for point in experiment.raw}
    if len(sizes) < 2 or len(families) < 2:
        return None
    at_largest_size = [point for point in experiment.raw if point.n_train == max(sizes)]
    claims = [
        *_front_claims(experiment),
        *_feature_claims(experiment),
        *_kaesa_claims(at_largest_size),
        *_svm_claims(at_largest_size),
        *_selection_claims(experiment),
    ]
    return Reproduction("De Ridder, Pękalska and Duin", [_figure_1(experiment, wording.rows(decision))], claims)


def _figure_1(experiment: Experiment, rows: str) -> Picture:
    raw = experiment.raw
    cost = experiment.cost
    random = experiment.selected_by("random")
    raw_front = front_of(raw, cost)
    points = [*raw, *experiment.pca, *experiment.prototypes]
    costs = [point.means[cost] for point in points]
    errors = [point.error for point in points]

    figure = Figure(figsize=(11, 8))
    panels = figure.subplots(2, 2, gridspec_kw=MARGINS).ravel()
    titles = "All classifiers, at every training size", "Their front", "With PCA", "With distances to prototypes"
    for axes, letter, title in zip(panels, "abcd", titles):
        error_axes(axes, cost, costs, errors, f"{rows} error")
        axes.set_title(f"({letter}) {title}")
    all_panel, front_panel, pca_panel, prototype_panel = panels
    scatter(all_panel, raw, cost, alpha=0.75)
    scatter(front_panel, raw_front, cost, s=45)
    staircase(front_panel, raw_front, cost)
    additions = (pca_panel, experiment.pca, "with PCA"), (prototype_panel, random, "with random prototypes")
    for axes, added, label in additions:
        staircase(axes, raw_front, cost, color="0.6", ls="--", label="raw features")
        if added:
            scatter(axes, added, cost, alpha=0.55, s=20)
            staircase(axes, front_of(raw + added, cost), cost, label=label)
    if len(experiment.prototypes) > len(random):
        selected_front = front_of(raw + experiment.prototypes, cost)
        staircase(prototype_panel, selected_front, cost, color="crimson", ls=":", label="with selected ones too")
    for axes in panels:
        axes.legend(fontsize=8, ncols=2, loc="upper right")
    return Picture.of("figure1", f"The paper's Figure 1, in {MEASURES[cost].unit}.", figure)


def _best_within(points: Sequence[Point], cost: str, budgets: np.ndarray) -> np.ndarray:
    """Returns the lowest error within each budget."""
    return np.array(
        [min((point.error for point in points if point.means[cost] <= budget), default=1.0) for budget in budgets]
    )


def _gain(base: list[Point], added: list[Point], cost: str) -> tuple[float, np.ndarray]:
    """Returns the share of the base front's range of costs over which the added points lower it, and those costs."""
    front = front_of(base, cost)
    budgets = np.geomspace(front[0].means[cost], front[-1].means[cost], BUDGETS)
    lower = _best_within(added, cost, budgets) < _best_within(base, cost, budgets)
    return float(lower.mean()), budgets[lower]


def _gain_in_words(share: float, budgets: np.ndarray) -> str:
    if not share:
        return "The front is nowhere lower"
    return f"The front is lower over {share:.0%} of its range, between {budgets[0]:,.0f} and {budgets[-1]:,.0f} FLOPs"


def _front_claims(experiment: Experiment) -> Iterator[Claim]:
    costs = [point.means[experiment.cost] for point in experiment.raw]
    held = verdict(1e3 <= min(costs) < 1e4, 1e6 < max(costs) < 2e7)
    yield Claim("Costs span 10³ to 10⁷ FLOPs", f"{count(min(costs))} to {count(max(costs))}", held)

    ours = dict.fromkeys(point.model for point in front_of(experiment.raw, experiment.cost))  # cheapest first
    theirs = {"ldc", "svc", "kaesa", "lenet"}
    held = verdict(set(ours) == theirs, len(theirs & set(ours)) >= 2)
    yield Claim("Only ldc, svc, kaesa and the network are on the front", listing(ours), held)


def _feature_claims(experiment: Experiment) -> Iterator[Claim]:
    cost = experiment.cost
    if experiment.pca:
        share, budgets = _gain(experiment.raw, experiment.pca, cost)
        held = verdict(share > 0.5, share > 0)
        yield Claim("PCA lowers the front over a broad range", _gain_in_words(share, budgets), held)
    if random := experiment.selected_by("random"):
        share, budgets = _gain(experiment.raw, random, cost)
        yield Claim("Prototypes help only at medium cost", _gain_in_words(share, budgets), verdict(0 < share < 0.75))
        if experiment.pca and share:
            gap = fmean(_best_within(random, cost, budgets) - _best_within(experiment.pca, cost, budgets))
            ours = f"Their error is {100 * gap:+.1f} points from PCA's at equal cost"
            yield Claim("There they do about as well as PCA", ours, verdict(abs(gap) < 0.01))


def _kaesa_claims(points: list[Point]) -> Iterator[Claim]:
    by_family = {point.model: point for point in points}
    if (knnc := by_family.get("knnc")) and (kaesa := by_family.get("kaesa")):
        printed = kaesa.flops_paper / knnc.flops_paper
        counted = kaesa.flops / knnc.flops
        ours = f"{printed:.2f} of knnc's cost counting distances alone, {counted:.1f} times it with the bound updates"
        yield Claim("k-AESA speeds up the nearest neighbour rule", ours, verdict(printed < 1, counted < 1))


def _svm_claims(points: list[Point]) -> Iterator[Claim]:
    by_degree = {
        point.settings["kernel.degree"]: point for point in points if point.settings.get("kernel") == "complete_poly"
    }
    if not (3 in by_degree and 4 in by_degree):
        return
    cubic = by_degree[3]
    quartic = by_degree[4]
    agree = all(abs(by_degree[degree].error - error) < SVM_TOLERANCE for degree, error in SVM_ERRORS.items())
    ours = f"{percent(cubic.error)} and {percent(quartic.error)}"
    yield Claim("The SVM has 1.38% error at degree 3 and 1.32% at degree 4", ours, verdict(agree))

    saved_error = cubic.error - quartic.error
    extra_flops = quartic.flops_paper - cubic.flops_paper
    is_trade_off = saved_error > 0 and extra_flops > 0
    price = Prices().break_even(saved_error, extra_flops)
    outcome = f"breaks even at {Prices().money(price)}" if is_trade_off else "is no trade-off"
    ours = f"It saves {100 * saved_error:.2f} points for {extra_flops:,.0f} more FLOPs, which {outcome}"
    low, high = BREAK_EVEN_RANGE
    yield Claim("Degree 4 pays only above €0.18 an error", ours, verdict(is_trade_off, low < price < high))


def _selection_claims(experiment: Experiment) -> Iterator[Claim]:
    """Compares each way of selecting prototypes with random ones, where the other settings are the same."""
    random = {point.settings_but(SELECTION): point for point in experiment.selected_by("random")}
    base = [*experiment.raw, *random.values()]
    for selection in ("kmeans", "forward"):
        selected = [point for point in experiment.selected_by(selection) if point.settings_but(SELECTION) in random]
        if not selected:
            continue
        gaps = np.array([point.error - random[point.settings_but(SELECTION)].error for point in selected])
        share, _ = _gain(base, selected, experiment.cost)
        share_beyond_pca, _ = _gain(base + experiment.pca, selected, experiment.cost)
        ours = (
            f"Better in {sum(gaps < 0)} of {len(gaps)} settings, by {-100 * gaps.mean():.1f} points on average. "
            f"It lowers the front over {share:.0%} of its range, or {share_beyond_pca:.0%} once PCA is on it"
        )
        answer = "yes" if share and gaps.mean() < 0 else "no"
        yield Claim(f"Open question: does {selection} selection beat random prototypes?", ours, answer)
