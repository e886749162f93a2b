"""Trees and forests. scikit-learn grows them on the host; they run as our own stages."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ecc.convert.trees import arrays
from ecc.convert.trees.arrays import SklearnTree
from ecc.errors import at_least, require
from ecc.learners.base import Context, Rows
from ecc.learners.space import Estimate, Problem, Range, Space, Values, up_to
from ecc.learners.traits import Traits
from ecc.stages import Forest, Stage
from ecc.stages.nodes import Nodes

BATCH = 4  # trees are grown in seeded batches, so a small forest is the start of a large one and shares its work
THREADED_VALUES = 10**5  # on training rows with no more values than this, threads cost more than they save


def _arrays(train: Rows) -> tuple[np.ndarray, np.ndarray]:
    return train.x.cpu().numpy(), train.y.cpu().numpy()


def threads_for(train: Rows) -> int:
    """Returns the number of threads that should grow trees on these rows."""
    return torch.get_num_threads() if train.x.numel() > THREADED_VALUES else 1


def check_share(**settings: float | None) -> None:
    """Refuses any of these settings that is not a share above 0, up to 1."""
    for name, share in settings.items():
        require(share is None or 0 < share <= 1, f"model.{name}={share} must be a share above 0, up to 1.")


def _tree_space(problem: Problem) -> Space:
    leaves = up_to(2, 16 * problem.rows, problem.bytes / 3, start=problem.rows / 16)
    settings = {"leaves": leaves, "min_leaf": up_to(1, 64, problem.rows / 20, start=2)}
    return Space(settings, estimate=_estimate, size="leaves", student=True, promise=0.5)


def _forest_space(problem: Problem, promise: float) -> Space:
    settings = {
        "trees": Range(2, 400, start=400),
        "leaves": up_to(4, 8 * problem.rows, problem.bytes / 12, start=problem.bytes / 40),
        "min_leaf": up_to(1, 16, problem.rows / 20, start=1),
        "split_features": Range(0.05, 1.0, start=0.15 if problem.image_shape else 0.4),
    }
    return Space(settings, _build_forest, _estimate, size="trees", prefixes=True, student=True, promise=promise)


def _build_forest(learner: "RandomForest", values: Values, problem: Problem) -> "RandomForest":
    """Returns a forest of the drawn values, with as many of its trees as the time allows."""
    learner = replace(learner, **values)
    affordable = problem.seconds / _estimate(replace(learner, trees=1), problem).seconds
    return replace(learner, trees=int(min(learner.trees, max(affordable, BATCH))))


def _estimate(learner: Any, problem: Problem) -> Estimate:
    """Estimates the cost on the low side: equal leaves merge, and early exits may spare most rows all but two trees."""
    trees = learner.trees if isinstance(learner, RandomForest) else 1
    feature_share = (learner.split_features or 1) if isinstance(learner, RandomForest) else 1
    leaves = min(learner.leaves, problem.all_rows / learner.min_leaf / 4 + 2)
    depth = math.log2(leaves)
    seconds_a_value = 6e-9 if isinstance(learner, ExtraTrees) else 3e-8  # random thresholds need no sorting
    seconds_a_tree = 3e-3 + problem.all_rows * depth * (2e-8 + seconds_a_value * feature_share * problem.features)
    return Estimate(
        flops=min(trees, 2) * depth + problem.classes, bytes=6 * trees * (leaves - 1), seconds=trees * seconds_a_tree
    )


@dataclass(frozen=True, kw_only=True)
class Growing:
    """What limits the size of a tree."""

    depth: int | None = None
    leaves: int | None = None
    min_leaf: int = 1

    def __post_init__(self) -> None:
        at_least(1, depth=self.depth, min_leaf=self.min_leaf)
        at_least(2, leaves=self.leaves)

    def _limits(self) -> dict[str, Any]:
        return {"max_depth": self.depth, "max_leaf_nodes": self.leaves, "min_samples_leaf": self.min_leaf}


@dataclass(frozen=True)
class Tree(Growing):
    """One decision tree."""

    traits = Traits(revision=4, space=_tree_space)

    def fit(self, train: Rows, context: Context) -> Stage:
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(criterion="entropy", random_state=context.seed, **self._limits())
        nodes = arrays.voting([SklearnTree.of(tree.fit(*_arrays(train)))])
        return Forest(nodes, train.classes, lead=1).to(train.x.device)


@dataclass(frozen=True)
class RandomForest(Growing):
    """Trees that vote until one class leads by `lead` or, without it, cannot be caught.

    Each split looks at `split_features`, a share of the features, or by default at their square root.
    """

    traits = Traits(revision=4, name="forest", headline=("trees",), space=partial(_forest_space, promise=0.2))
    trees: int = 32
    lead: int | None = None
    split_features: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, trees=self.trees, lead=self.lead)
        check_share(split_features=self.split_features)

    def fit(self, train: Rows, context: Context) -> Stage:
        parts: list[Nodes] = []
        while len(parts) < self.trees:
            key = replace(self, trees=1, lead=None), context.seed, len(parts)
            parts += context.shared(train, key, partial(self._grow, train, context.seed, len(parts)))
            context.progress(len(parts) / self.trees)
        nodes = arrays.join(parts[: self.trees])
        return Forest(nodes, train.classes, self.lead or self.trees).to(train.x.device)

    def _estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier

    def _grow(self, train: Rows, seed: int, first: int) -> list[Nodes]:
        """Grows the batch of trees that begins with tree number `first`."""
        forest = self._estimator()(
            BATCH,
            max_features="sqrt" if self.split_features is None else float(self.split_features),
            random_state=(seed * 100_003 + first) % 2**32,
            n_jobs=threads_for(train),
            **self._limits(),
        )
        return [arrays.voting([SklearnTree.of(tree)]) for tree in forest.fit(*_arrays(train)).estimators_]


@dataclass(frozen=True)
class ExtraTrees(RandomForest):
    """A forest whose trees see all the rows and try random thresholds."""

    traits = Traits(revision=4, name="extra_trees", headline=("trees",), space=partial(_forest_space, promise=0.5))

    def _estimator(self) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        return ExtraTreesClassifier
