"""scikit-learn's fitted trees as our flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ecc.learners import sklearn_private
from ecc.stages import Trees
from ecc.stages.trees import Nodes


@dataclass(frozen=True)
class SklearnTree:
    """One tree as scikit-learn lays it out: the root first, and `left` negative at a leaf."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray  # a row for each node

    @classmethod
    def of(cls, estimator: Any) -> "SklearnTree":
        tree = estimator.tree_
        return cls(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0])


def voting(tree: SklearnTree) -> Nodes:
    """Leaves that name their majority class. A split whose two sides name the same class is removed."""
    vote = np.where(tree.left < 0, tree.value.argmax(axis=1), -1)
    inner = np.flatnonzero(vote < 0)
    while True:
        left, right = vote[tree.left[inner]], vote[tree.right[inner]]
        same = (left == right) & (left >= 0)
        if not same.any():
            return _nodes(tree, vote)
        vote[inner[same]], inner = left[same], inner[~same]


def adding(trees: Sequence[SklearnTree], columns: Sequence[int], bias: Any, gain: float = 1.0) -> Trees:
    """Trees whose leaves' values, times `gain`, are added to the scores from each tree's column on."""
    parts, values, count = [], [], 0
    for tree in trees:
        leaf = tree.left < 0
        parts.append(_nodes(tree, np.where(leaf, count + leaf.cumsum() - 1, -1)))
        values.append(tree.value[leaf] * gain)
        count += int(leaf.sum())
    return Trees(join(parts), torch.from_numpy(np.concatenate(values)), torch.tensor(columns), torch.tensor(bias))


def boosted(estimator: Any) -> Trees:
    """A HistGradientBoostingClassifier."""
    return boosting(histogram_trees(estimator), sklearn_private.baseline(estimator))


def histogram_trees(estimator: Any) -> list[SklearnTree]:
    return [SklearnTree(*tree) for tree in sklearn_private.histogram_trees(estimator)]


def boosting(trees: Sequence[SklearnTree], start: list[float], gain: float = 1.0) -> Trees:
    """Trees that take turns over the classes. With two classes there is one score, and the first class's stays zero."""
    columns = [1] * len(trees) if len(start) == 1 else [i % len(start) for i in range(len(trees))]
    return adding(trees, columns, [0.0, *start] if len(start) == 1 else start, gain)


def join(parts: Sequence[Nodes]) -> Nodes:
    """Several sets of trees in one set of arrays."""
    starts = np.cumsum([0, *(len(part.feature) for part in parts)]).tolist()

    def moved(name: str) -> torch.Tensor:
        links = [getattr(part, name) for part in parts]
        return torch.cat([link + start * (link >= 0) for link, start in zip(links, starts)])

    features, thresholds = (torch.cat([getattr(part, name) for part in parts]) for name in ("feature", "threshold"))
    return Nodes(features, thresholds, moved("branch"), moved("roots"))


def _nodes(tree: SklearnTree, leaf: np.ndarray) -> Nodes:
    """`leaf` is each leaf's number, and -1 for the splits to keep."""
    inner = leaf < 0
    link = np.where(inner, inner.cumsum() - 1, -1 - leaf)
    # The largest float32 not above the threshold sends every float32 the way that the threshold does.
    exact = tree.threshold[inner].clip(-3e38, 3e38)
    rounded = exact.astype(np.float32)
    rounded = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    branch = np.stack([link[tree.left[inner]], link[tree.right[inner]]], axis=1)
    return Nodes(*map(torch.from_numpy, (tree.feature[inner].astype(np.int64), rounded, branch, link[:1])))
