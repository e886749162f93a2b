"""Trees, forests and boosted trees. scikit-learn grows them on the host; they run as our own stages."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ecc.errors import at_least, require
from ecc.learners.base import Context, Rows
from ecc.learners.traits import Traits
from ecc.learners.trees import arrays
from ecc.learners.trees.arrays import SklearnTree
from ecc.stages import Forest, Stage, Trees
from ecc.stages.trees import Nodes

BATCH = 4  # trees are grown in seeded batches, so a small forest is the start of a large one and shares its work


def _arrays(train: Rows) -> tuple[np.ndarray, np.ndarray]:
    return train.x.cpu().numpy(), train.y.cpu().numpy()


@dataclass(frozen=True, kw_only=True)
class _Growing:
    depth: int | None = None
    leaves: int | None = None
    min_leaf: int = 1

    def __post_init__(self) -> None:
        at_least(1, depth=self.depth, min_leaf=self.min_leaf)
        at_least(2, leaves=self.leaves)

    def _limits(self) -> dict[str, Any]:
        return {"max_depth": self.depth, "max_leaf_nodes": self.leaves, "min_samples_leaf": self.min_leaf}


@dataclass(frozen=True)
class Tree(_Growing):
    """One decision tree."""

    traits = Traits(revision=2)

    def fit(self, train: Rows, context: Context) -> Stage:
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(criterion="entropy", random_state=context.seed, **self._limits())
        nodes = arrays.voting(SklearnTree.of(tree.fit(*_arrays(train))))
        return Forest(nodes, train.classes, lead=1).to(train.x.device)


@dataclass(frozen=True)
class RandomForest(_Growing):
    """Trees that vote until one class leads by `lead` or, without it, cannot be caught.

    Each split looks at `split_features`, a share of the features, or by default at their square root.
    """

    traits = Traits(revision=2, name="forest", headline=("trees",))
    trees: int = 32
    lead: int | None = None
    split_features: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, trees=self.trees, lead=self.lead)
        share = self.split_features is None or 0 < self.split_features <= 1
        require(share, f"model.split_features={self.split_features} must be a share above 0, up to 1.")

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
        forest = self._estimator()(
            BATCH,
            max_features="sqrt" if self.split_features is None else float(self.split_features),
            random_state=(seed * 100_003 + first) % 2**32,
            n_jobs=torch.get_num_threads() if train.x.numel() > 10**5 else 1,
            **self._limits(),
        )
        return [arrays.voting(SklearnTree.of(tree)) for tree in forest.fit(*_arrays(train)).estimators_]


@dataclass(frozen=True)
class ExtraTrees(RandomForest):
    """A forest whose trees see all the rows and try random thresholds."""

    traits = Traits(revision=2, name="extra_trees", headline=("trees",))

    def _estimator(self) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        return ExtraTreesClassifier


@dataclass(frozen=True, kw_only=True)
class Boosted(_Growing):
    """Gradient-boosted trees. With `lead`, it stops once the top logit leads by that, testing every `every` rounds."""

    traits = Traits(revision=2, headline=("rounds",))
    rounds: int = 50
    lr: float = 0.2
    lead: float | None = None
    every: int = 2
    leaves: int | None = 16
    min_leaf: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, rounds=self.rounds, every=self.every)
        require(self.lr > 0 and (self.lead is None or self.lead > 0), "model.lr and model.lead must be positive.")

    def fit(self, train: Rows, context: Context) -> Stage:
        key = replace(self, lead=None, every=1), context.seed
        trees = deepcopy(context.shared(train, key, lambda: self._grow(train, context.seed)))
        stride = self.every * len(trees.column) // self.rounds
        return trees.replace(stride=stride, lead=self.lead).to(train.x.device)

    def _grow(self, train: Rows, seed: int) -> Trees:
        from sklearn.ensemble import HistGradientBoostingClassifier

        estimator = HistGradientBoostingClassifier(
            learning_rate=self.lr,
            max_iter=self.rounds,
            l2_regularization=1.0,
            max_features=0.3,
            max_bins=63,
            early_stopping=False,
            random_state=seed,
            **self._limits(),
        )
        return arrays.boosted(estimator.fit(*_arrays(train)))
