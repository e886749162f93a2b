"""LightGBM's trees, read from the text in which it saves them."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from ecc.convert.trees.arrays import SklearnTree

CATEGORICAL, DEFAULT_LEFT = 1, 2  # bits of a node's decision type; the next two say what counts as missing
NOTHING_MISSING, ZERO_MISSING = 0, 1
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
    """LightGBM numbers splits and leaves apart. Here the leaves follow the splits."""

    def numbers(key: str, kind: type = np.int64) -> np.ndarray:
        return np.array(lines.get(key, "").split(), dtype=kind)

    feature, threshold, decision = numbers("split_feature"), numbers("threshold", float), numbers("decision_type")
    values, coded = numbers("leaf_value", float), (decision & CATEGORICAL) > 0
    blank_right = np.where(decision >> 2 == NOTHING_MISSING, unmet(feature, threshold), (decision & DEFAULT_LEFT) == 0)
    threshold[threshold == -float(ZERO)] = np.nextafter(-ZERO, np.float32(-1))
    sets = np.split(numbers("cat_threshold", np.uint32), numbers("cat_boundaries")[1:-1])
    categories = {node: _members(sets[int(threshold[node])]) for node in np.flatnonzero(coded).tolist()}
    left, right = (np.where(own < 0, len(feature) + ~own, own) for own in map(numbers, ("left_child", "right_child")))
    splits = zip((feature, threshold, left, right, blank_right | coded), (0, 0, -1, -1, False))
    feature, threshold, left, right, blank_right = (np.append(own, [fill] * len(values)) for own, fill in splits)
    value = np.append(np.zeros(len(decision)), values)[:, None]
    return SklearnTree(feature, threshold, left, right, value, blank_right, categories)


def _members(words: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
