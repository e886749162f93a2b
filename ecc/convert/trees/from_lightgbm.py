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
    for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
        yield _tree(dict(line.split("=") for line in block.splitlines() if "=" in line), unmet)


def takes_zero_for_blank(text: str) -> bool:
    """Tells whether the model was trained with `zero_as_missing`."""
    decisions = np.array(" ".join(re.findall(r"(?m)^decision_type=(.*)", text)).split(), dtype=np.int64)
    return bool(((decisions >> 2 == ZERO_MISSING) & (decisions & CATEGORICAL == 0)).any())


def _tree(lines: dict[str, str], unmet: Unmet) -> SklearnTree:
    """Reads one tree. LightGBM numbers its splits and its leaves apart, and here the leaves follow the splits."""

    def numbers(key: str, kind: type = np.int64) -> np.ndarray:
        return np.array(lines.get(key, "").split(), dtype=kind)

    feature = numbers("split_feature")
    threshold = numbers("threshold", float)
    decision = numbers("decision_type")
    leaf_values = numbers("leaf_value", float)
    coded = (decision & CATEGORICAL) > 0
    blank_right = np.where(decision >> 2 == NOTHING_MISSING, unmet(feature, threshold), (decision & DEFAULT_LEFT) == 0)
    threshold[threshold == -float(ZERO)] = np.nextafter(-ZERO, np.float32(-1))
    bit_sets = np.split(numbers("cat_threshold", np.uint32), numbers("cat_boundaries")[1:-1])

    def children(key: str) -> np.ndarray:
        child = numbers(key)
        return np.where(child < 0, len(feature) + ~child, child)  # leaf k is written as ~k

    def with_leaves(at_splits: np.ndarray, at_leaf: Any) -> np.ndarray:
        return np.append(at_splits, [at_leaf] * len(leaf_values))

    return SklearnTree(
        feature=with_leaves(feature, 0),
        threshold=with_leaves(threshold, 0),
        left=with_leaves(children("left_child"), -1),
        right=with_leaves(children("right_child"), -1),
        value=np.append(np.zeros(len(decision)), leaf_values)[:, None],
        blank_right=with_leaves(blank_right | coded, False),
        categories={node: _members(bit_sets[int(threshold[node])]) for node in np.flatnonzero(coded).tolist()},
    )


def _members(words: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
