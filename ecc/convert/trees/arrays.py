"""Fitted trees as our flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ecc.stages import Trees
from ecc.stages.nodes import Nodes


@dataclass(frozen=True)
class SklearnTree:
    """One tree as scikit-learn lays it out: the root first, and `left` negative at a leaf.

    A blank goes left, unless `blank_right` says otherwise. At the nodes of `categories`, those codes go one way, and
    every other value goes with the blanks.
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray  # a row for each node
    blank_right: np.ndarray | None = None
    categories: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, estimator: Any, blanks: bool = False) -> "SklearnTree":
        """Reads a fitted tree of scikit-learn's. `blanks` says that it may meet some."""
        tree = estimator.tree_
        blank_right = tree.missing_go_to_left == 0 if blanks else None
        return cls(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0], blank_right)


def voting(trees: Sequence[SklearnTree]) -> Nodes:
    """Returns nodes whose leaves name their majority class. A split whose sides name one class is removed."""
    tree, roots = _joined(trees)
    vote = np.where(tree.left < 0, tree.value.argmax(axis=1), -1)
    inner = np.flatnonzero(vote < 0)
    while True:
        left = vote[tree.left[inner]]
        right = vote[tree.right[inner]]
        same = (left == right) & (left >= 0)
        if not same.any():
            return _nodes(tree, roots, vote)
        vote[inner[same]] = left[same]
        inner = inner[~same]


def adding(trees: Sequence[SklearnTree], columns: Sequence[int], bias: Any, gain: float = 1.0) -> Trees:
    """Returns trees whose leaves' values, times `gain`, are added to the scores from each tree's column on."""
    tree, roots = _joined(trees)
    leaf = tree.left < 0
    nodes = _nodes(tree, roots, np.where(leaf, leaf.cumsum() - 1, -1))
    return Trees(nodes, torch.from_numpy(tree.value[leaf] * gain), torch.tensor(columns), torch.tensor(bias))


def boosting(trees: Sequence[SklearnTree], start: list[float], gain: float = 1.0) -> Trees:
    """Returns trees that take turns over the classes, whose scores begin at `start`."""
    if len(start) == 1:  # two classes have one score, and the first class's stays zero
        return adding(trees, [1] * len(trees), [0.0, *start], gain)
    return adding(trees, [i % len(start) for i in range(len(trees))], start, gain)


def join(parts: Sequence[Nodes]) -> Nodes:
    """Puts several sets of plain trees into one set of arrays."""
    starts = np.cumsum([0, *(len(part.feature) for part in parts)]).tolist()

    def moved(links: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat([torch.where(link >= 0, link + start, link) for link, start in zip(links, starts)])

    return Nodes(
        torch.cat([part.feature for part in parts]),
        torch.cat([part.threshold for part in parts]),
        moved([part.branch for part in parts]),
        moved([part.roots for part in parts]),
    )


def _joined(trees: Sequence[SklearnTree]) -> tuple[SklearnTree, np.ndarray]:
    """Returns all the trees' nodes as one tree's, and the places of the roots."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left = np.concatenate([tree.left for tree in trees])
    right = np.concatenate([tree.right for tree in trees])
    offsets = np.where(left >= 0, np.repeat(roots, sizes), 0)
    sides = [np.zeros(size, bool) if tree.blank_right is None else tree.blank_right for tree, size in zip(trees, sizes)]
    joined = SklearnTree(
        feature=np.concatenate([tree.feature for tree in trees]),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        left=left + offsets,
        right=right + offsets,
        value=np.concatenate([tree.value for tree in trees]),
        blank_right=np.concatenate(sides),
        categories={root + node: codes for tree, root in zip(trees, roots) for node, codes in tree.categories.items()},
    )
    return joined, roots


def _nodes(tree: SklearnTree, roots: np.ndarray, leaf: np.ndarray) -> Nodes:
    """Lays the splits out as our nodes. `leaf` is each leaf's number, and -1 for the splits to keep."""
    assert tree.blank_right is not None
    inner = leaf < 0
    link = np.where(inner, inner.cumsum() - 1, -1 - leaf)
    # The largest float32 not above the threshold sends every float32 the way that the threshold does.
    exact = tree.threshold[inner].clip(-3.4e38, 3.4e38)
    rounded = exact.astype(np.float32)
    rounded = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    branch = np.stack([link[tree.left[inner]], link[tree.right[inner]]], axis=1)
    plain = Nodes(*map(torch.from_numpy, (tree.feature[inner].astype(np.int64), rounded, branch, link[roots])))
    set_of = np.full(len(inner), -1)
    set_of[list(tree.categories)] = np.arange(len(tree.categories))
    return plain.with_tests(tree.blank_right[inner], set_of[inner], list(tree.categories.values()))
