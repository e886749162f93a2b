"""LightGBM's trees, read from the text in which it saves them."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ecc.convert.trees.arrays import SklearnTree

# The lowest two bits of a node's decision type:
CATEGORICAL = 1
DEFAULT_LEFT = 2
# The next two say what counts as missing:
NOTHING_MISSING = 0
ZERO_MISSING = 1
ZERO = np.float32(1e-35)  # LightGBM takes a value this near to zero for zero

# Whether a blank goes right, at nodes that met none in training. It is given their columns and thresholds.
Unmet = Callable[[np.ndarray, np.ndarray], np.ndarray]


def trees_in(text: str, unmet: Unmet) -> Iterator[SklearnTree]:
    """Yields each tree. The numbers of all are read at once, since a NumPy call for each tree takes far longer."""
    blocks = text.partition("end of trees")[0].split("\nTree=")[1:]
    trees = [dict(line.split("=") for line in block.splitlines() if "=" in line) for block in blocks]
    sizes = 2 * _numbers(trees, "num_leaves") - 1
    nodes = _all_nodes(trees, sizes, unmet)
    for lines, end, size in zip(trees, sizes.cumsum().tolist(), sizes.tolist()):
        feature, threshold, left, right, value, blank_right, coded = (array[end - size : end] for array in nodes)
        categories = _categories(lines, threshold, coded) if "cat_threshold" in lines else {}
        yield SklearnTree(feature, threshold, left, right, value, blank_right, categories)


def takes_zero_for_blank(text: str) -> bool:
    """Tells whether the model was trained with `zero_as_missing`."""
    decisions = np.array(" ".join(re.findall(r"(?m)^decision_type=(.*)", text)).split(), dtype=np.int64)
    return bool(((decisions >> 2 == ZERO_MISSING) & (decisions & CATEGORICAL == 0)).any())


def _numbers(trees: list[dict[str, str]], key: str, kind: type = np.int64) -> np.ndarray:
    return np.array(" ".join(lines.get(key, "") for lines in trees).split(), dtype=kind)


def _all_nodes(trees: list[dict[str, str]], sizes: np.ndarray, unmet: Unmet) -> list[np.ndarray]:
    """Returns the arrays of one tree after another. LightGBM numbers splits and leaves apart; here leaves follow."""
    splits = np.repeat(sizes // 2, sizes)  # of each node's tree
    is_split = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes) < splits
    feature = _numbers(trees, "split_feature")
    threshold = _numbers(trees, "threshold", float)
    decision = _numbers(trees, "decision_type")
    coded = (decision & CATEGORICAL) > 0
    blank_right = np.where(decision >> 2 == NOTHING_MISSING, unmet(feature, threshold), (decision & DEFAULT_LEFT) == 0)
    threshold[threshold == -float(ZERO)] = np.nextafter(-ZERO, np.float32(-1))

    def children(key: str) -> np.ndarray:
        child = _numbers(trees, key)
        return np.where(child < 0, splits[is_split] + ~child, child)  # leaf k is written as ~k

    def by_node(at_splits: Any, at_leaves: Any, kind: type) -> np.ndarray:
        values: np.ndarray = np.empty(len(is_split), dtype=kind)
        values[is_split] = at_splits
        values[~is_split] = at_leaves
        return values

    return [
        by_node(feature, 0, np.int64),
        by_node(threshold, 0, float),
        by_node(children("left_child"), -1, np.int64),
        by_node(children("right_child"), -1, np.int64),
        by_node(0, _numbers(trees, "leaf_value", float), float)[:, None],
        by_node(blank_right | coded, False, bool),
        by_node(coded, False, bool),
    ]


def _categories(lines: dict[str, str], threshold: np.ndarray, coded: np.ndarray) -> dict[int, np.ndarray]:
    """Returns the set of codes at each split on categories. Its threshold is the number of that set."""
    bit_sets = np.split(_numbers([lines], "cat_threshold", np.uint32), _numbers([lines], "cat_boundaries")[1:-1])
    return {node: _members(bit_sets[int(threshold[node])]) for node in np.flatnonzero(coded).tolist()}


def _members(words: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
