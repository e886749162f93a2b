"""`experiment=frontier` on USPS against a plain scikit-learn grid and the papers' classifiers.

All choose on the same validation rows and are counted by the same rules. Runs are kept in outputs/benchmarks,
so this takes long only once. It also draws the README's picture.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import ecc
from benchmarks.measuring import table
from ecc.cli.main import main as command
from ecc.io.text import count, percent, size
from ecc.reports.plotting import error_axes, figure_style
from ecc.runs.record import Run

STORES = Path("outputs/benchmarks")
PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "usps.png"
LIMITS: dict[str, dict[str, float]] = {
    **{f"{flops:,} FLOPs": {"flops": flops} for flops in (300, 1300, 10_000, 30_000)},
    "none": {},
    "16 kB": {"bytes": 16_384},
}


def grid() -> Iterator[Any]:
    yield linear_model.LogisticRegression(max_iter=300)
    yield neighbors.KNeighborsClassifier(1)
    yield svm.SVC(C=10)
    yield ensemble.HistGradientBoostingClassifier(max_iter=30)
    for depth in (6, None):
        yield tree.DecisionTreeClassifier(max_depth=depth)
    for trees in (10, 30, 100):
        yield ensemble.RandomForestClassifier(trees)
        yield ensemble.ExtraTreesClassifier(trees)
    for hidden in (8, 14, 50, 128):
        yield neural_network.MLPClassifier([hidden], max_iter=100)
    yield make_pipeline(PCA(32), svm.SVC(C=10))


def trained(name: str, *words: str) -> list[Run]:
    if command(["train", "-m", "data=usps", f"store={STORES / name}", *words]):
        raise SystemExit("Some jobs failed.")
    return ecc.stored_runs(STORES / name)


def draw(fronts: dict[str, tuple[str, list[Run]]]) -> None:
    points = {name: ecc.front(runs) for name, (_, runs) in fronts.items()}
    every = [point for front in points.values() for point in front]
    with figure_style():
        figure = Figure(figsize=(8, 4.4), layout="constrained")
        axes = figure.subplots()
        error_axes(axes, "flops", [point.flops for point in every], [point.error_test for point in every], "test error")
        for name, front in points.items():
            costs = [point.flops for point in front]
            errors = [100 * point.error_test for point in front]
            axes.step([*costs, axes.get_xlim()[1]], [*errors, errors[-1]], where="post", color=fronts[name][0], lw=1.6)
            axes.plot(costs, errors, "o", ms=4, color=fronts[name][0], label=name)
        axes.axhline(2.5, color="0.4", lw=0.8, ls=":", label="people (published)")
        axes.set_title("USPS digits: fronts chosen on validation rows, shown on test rows")
        axes.legend()
        PICTURE.parent.mkdir(exist_ok=True)
        figure.savefig(PICTURE, dpi=120)


def main() -> None:
    ours = trained("frontier", "experiment=frontier", "seed=0,1,2")
    data = ecc.data.usps()
    trained("papers", "model=ldc,fisherc,qdc,knnc,lenet,perceptron,svc", "kernel=poly", "kernel.scale=auto")
    trained("papers", "model=ldc,qdc,knnc", "features=pca", "features.m=16,32,64")
    papers = trained("papers", "model=ldc,qdc", "features=prototypes", "features.per_class=2,4,8")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = [ecc.run(estimator, data, store=STORES / "grid") for estimator in grid()]

    def row(name: str) -> tuple[str, ...]:
        peer, choice = (ecc.choose(runs, limit=LIMITS[name]).choice for runs in (theirs, ours))
        assert peer and choice
        return (
            name,
            percent(peer.error_test),
            percent(choice.error_test),
            count(choice.flops),
            count(choice.flops_test),
            size(choice.bytes),
            f"`{choice.short_label}`",
        )

    header = "Limit", "scikit-learn grid", "Ours", "`flops`", "`flops_test`", "Size", "Our choice"
    table("Test error on USPS of the choice under each limit; ours is over three seeds.", header, map(row, LIMITS))
    draw(
        {
            "the papers' classifiers": ("#1f77b4", papers),
            "a scikit-learn grid": ("#e8780c", theirs),
            "experiment=frontier": ("crimson", ours),
        }
    )
