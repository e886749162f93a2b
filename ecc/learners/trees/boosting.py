"""Gradient-boosted trees. LightGBM grows them on the host; they run as our own stages."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ecc.convert.trees import arrays
from ecc.convert.trees.from_lightgbm import trees_in
from ecc.errors import at_least, require
from ecc.learners.base import Context, Rows
from ecc.learners.space import Estimate, Problem, Range, Space, Values, up_to
from ecc.learners.traits import Traits
from ecc.learners.trees.learners import Growing, check_share, threads_for
from ecc.learners.trees.threads import limit_lightgbm_threads
from ecc.stages import Stage

MOST_LEAVES = 4096
BINNING_VALUES = 2**24  # LightGBM holds 12 bytes for each value from which it finds the bins
BINNING_ROWS = 2000, 200_000  # the fewest that place the bins well, and LightGBM's own default
HISTOGRAM_MB = 256
LEAF_BYTES = 128  # that LightGBM holds for each leaf that a tree may have
SHORT_ROW = 24  # with no more features, histograms are quicker built row by row
PATIENCE = 20  # rounds in a row that find no split, after which none is left to find


def _space(problem: Problem) -> Space:
    trees = _trees_a_round(problem.classes)
    # About what the limits allow.
    depth = min((problem.flops - problem.classes) / trees - 1, 8)
    rounds = max(min(problem.flops / 6, problem.bytes / 150) / trees, 1)
    roomy = min(problem.flops, problem.bytes / 20) > 1000 * trees and not problem.priced
    # Few rounds need larger trees and longer steps.
    first_leaves = min(48 if rounds < 12 else 20, problem.bytes / 300)
    first_lr = min(0.9, max(2 / rounds**0.5, 0.3))
    settings: dict[str, Any] = {
        "rounds": Range(1, 2000, start=2000),
        "leaves": up_to(2, 256, problem.rows / 8, 2**depth, problem.bytes / trees / 14, start=first_leaves),
        "lr": Range(0.02, 0.2, start=0.08) if roomy else Range(0.1, 1.4, start=first_lr),
        "min_leaf": up_to(1, 200, problem.rows / 20, start=10),
        "l2": Range(0.01, 50.0, start=1),
        "split_features": Range(0.1, 1.0, start=0.6) if problem.features > 200 else (1.0, 0.7, 0.4),
        "tree_features": Range(0.25, 1.0, start=0.45) if roomy else (1.0, 0.7),
        "bins": (255, 1023, 31),
        "subsample": (1.0, 0.7),
        "random_splits": (False, True),
    }
    if roomy and problem.categories:
        settings["category_sets"] = (True, False)
    if problem.priced:
        settings["thrift"] = (0.01, 0.0, 0.003, 0.03, 0.1, 0.3, 1.0, 3.0)
    return Space(settings, _build, _estimate, size="rounds", prefixes=True, student=True, soft=trees == 1, promise=1)


def _build(learner: "Boosted", values: Values, problem: Problem) -> "Boosted":
    """Returns a booster of the drawn values, with as many of its rounds as the time allows."""
    learner = replace(learner, **values)
    affordable = problem.seconds / _estimate(replace(learner, rounds=1), problem).seconds
    return replace(learner, rounds=int(min(learner.rounds, max(affordable, 8))))


def _estimate(learner: "Boosted", problem: Problem) -> Estimate:
    """Estimates the cost on the low side, since early exits may spare most rows all but the first round."""
    trees = _trees_a_round(problem.classes)
    leaves = learner.leaves or 2
    depth = math.log2(leaves)
    rounds_reached = 1 + (learner.rounds - 1) / 10
    columns = min(problem.features, 256) ** 0.7  # the time grows more slowly than their number
    seconds_a_tree = 4e-9 * problem.all_rows * (6 + columns * depth / 4) + 3e-6 * leaves * columns
    return Estimate(
        flops=trees * (2 + depth / 2) * rounds_reached + problem.classes,
        bytes=learner.rounds * trees * leaves * 7,
        seconds=learner.rounds * trees * seconds_a_tree,
    )


def _trees_a_round(classes: int) -> int:
    return 1 if classes == 2 else classes


@dataclass(frozen=True, kw_only=True)
class Boosted(Growing):
    """Gradient-boosted trees. With `lead`, it stops once the top logit leads by that, testing every `every` rounds.

    On a table it splits on categories and blanks as they are. With data.costs, a split must gain `thrift` for each
    row, times the share of the price of all columns that it adds for that row (Peter et al., 2017).
    """

    traits = Traits(revision=4, headline=("rounds",), unencoded=True, space=_space)
    rounds: int = 50
    lr: float = 0.2
    lead: float | None = None
    every: int = 2
    leaves: int | None = 16
    min_leaf: int = 5
    bins: int = 255
    l2: float = 1.0
    split_features: float = 0.3
    tree_features: float = 1.0
    category_sets: bool = True
    subsample: float = 1.0
    random_splits: bool = False
    thrift: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, rounds=self.rounds, every=self.every)
        at_least(2, bins=self.bins)
        at_least(0, l2=self.l2, thrift=self.thrift)
        check_share(split_features=self.split_features, tree_features=self.tree_features, subsample=self.subsample)
        require(self.lr > 0 and (self.lead is None or self.lead > 0), "model.lr and model.lead must be positive.")

    def fit(self, train: Rows, context: Context) -> Stage:
        key = replace(self, rounds=1, lead=None, every=1), context.seed
        growth = context.shared(train, key, lambda: _Growth(self, train, context))
        growth.reach(self.rounds, context)
        trees_a_round = _trees_a_round(train.classes)
        trees = arrays.boosting(growth.trees[: self.rounds * trees_a_round], growth.start)
        return trees.replace(stride=self.every * trees_a_round, lead=self.lead).to(train.x.device)


class _Growth:
    """A booster that can grow on, so that a short model is the start of a long one and shares its work."""

    def __init__(self, learner: Boosted, train: Rows, context: Context) -> None:
        import lightgbm

        limit_lightgbm_threads()
        settings = _settings(learner, train, context.seed)
        rows, self.start = context.shared(train, ("binned", learner.bins), lambda: _binned(train, learner.bins))
        self.booster = lightgbm.Booster(settings, rows)
        self.trees: list[arrays.SklearnTree] = []
        self.failures = 0  # rounds in a row that found no split
        self.fills = np.array([column.typical if column.blanks else -np.inf for column in train.columns] or [-np.inf])
        histogram_bytes = min(16 * settings["num_leaves"] * train.features * learner.bins, HISTOGRAM_MB * 2**20)
        self._fixed_bytes = histogram_bytes + len(train) * (train.features + 32 * train.classes)
        self._tree_bytes = LEAF_BYTES * settings["num_leaves"]
        self.seconds = [0.0]  # that each number of rounds took

    @property
    def nbytes(self) -> int:
        """Estimates what LightGBM holds, which Python cannot see."""
        return self._fixed_bytes + len(self.trees) * self._tree_bytes

    def reach(self, rounds: int, context: Context) -> None:
        """Grows the booster until it has so many rounds, or until it finds no more splits."""
        known = len(self.seconds) - 1
        context.borrowed_seconds += self.seconds[min(rounds, known)]
        try:
            while len(self.seconds) <= rounds and self.failures < PATIENCE:
                start = time.perf_counter()
                self.failures = self.failures + 1 if self.booster.update() else 0
                if self.booster.current_iteration() == len(self.seconds):
                    self.seconds.append(self.seconds[-1] + time.perf_counter() - start)
                if len(self.seconds) % 16 == 0:
                    context.progress(len(self.seconds) / rounds)
        finally:
            if len(self.seconds) - 1 > known:
                self.trees += trees_in(self.booster.model_to_string(-1, known), self._as_the_median)

    def _as_the_median(self, columns: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Tells whether a blank goes right at splits that met none. It goes where its column's median does."""
        return self.fills.take(columns, mode="clip") > thresholds


def _binned(train: Rows, bins: int) -> tuple[Any, list[float]]:
    """Returns the rows as LightGBM keeps them, and the scores that it starts from."""
    import lightgbm

    x = train.x.cpu().numpy()
    y = train.y.cpu().numpy()
    log_priors = np.log(np.bincount(y, minlength=train.classes) / len(y))
    start = log_priors[1:] - log_priors[0] if train.classes == 2 else log_priors - log_priors.mean()
    if train.soft is not None and train.classes == 2:
        y = train.soft.softmax(dim=1)[:, 1].contiguous().cpu().numpy()
    coded = [i for i, column in enumerate(train.columns) if column.categories is not None]
    settings = {"max_bin": bins, "min_data_in_bin": 1, "feature_pre_filter": False, "verbose": -1}
    settings["bin_construct_sample_cnt"] = int(np.clip(BINNING_VALUES // train.features, *BINNING_ROWS))
    scores = np.repeat(start, len(y))
    return lightgbm.Dataset(x, y, init_score=scores, categorical_feature=coded, params=settings), start.tolist()


def _settings(learner: Boosted, train: Rows, seed: int) -> dict[str, Any]:
    """Returns the learner's settings under LightGBM's names."""
    leaves = learner.leaves or min(2 ** (learner.depth or 12), max(len(train) // learner.min_leaf, 2))
    settings = {
        "objective": "cross_entropy" if train.classes == 2 else "multiclass",
        "num_class": _trees_a_round(train.classes),
        "learning_rate": learner.lr,
        "num_leaves": min(leaves, MOST_LEAVES),
        "max_depth": learner.depth or -1,
        "min_data_in_leaf": learner.min_leaf,
        "min_data_per_group": max(learner.min_leaf, min(100, len(train) // 100)),
        "lambda_l2": learner.l2,
        "max_delta_step": 4.0,  # a Newton step on a few rows of a rare class overshoots
        "feature_fraction_bynode": learner.split_features,
        "feature_fraction": learner.tree_features,
        "max_cat_to_onehot": 4 if learner.category_sets else 2**16,
        "cat_l2": 40,
        "bagging_fraction": learner.subsample,
        "bagging_freq": int(learner.subsample < 1),
        "extra_trees": learner.random_splits,
        "seed": seed,
        "deterministic": True,
        "force_row_wise" if train.features <= SHORT_ROW else "force_col_wise": True,
        "histogram_pool_size": HISTOGRAM_MB,
        "num_threads": threads_for(train),
        "verbose": -1,
    }
    prices = np.array([(column.cost or 0) + column.group_cost for column in train.columns])
    if learner.thrift and prices.any():
        settings["cegb_penalty_feature_lazy"] = (learner.thrift * prices / prices.sum()).tolist()
    return settings
