"""scikit-learn's scalers and feature selectors, which treat each column alone, and trees that come after them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ecc.convert.checking import Unconvertible
from ecc.convert.parts import kind_of
from ecc.convert.trees.arrays import SklearnTree
from ecc.stages import Scale

SCALERS = ("StandardScaler", "MinMaxScaler", "RobustScaler", "MaxAbsScaler")
SELECTORS = ("SelectKBest", "SelectPercentile", "VarianceThreshold", "SelectFromModel", "RFE")
_LARGEST = int(np.finfo(np.float32).max.view(np.int32))


@dataclass(frozen=True)
class Scaling:
    """(x - centre) / divisor * gain + shift, which rounds exactly as each of the scalers does."""

    centre: np.ndarray
    divisor: np.ndarray
    gain: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, scaler: Any) -> "Scaling":
        if getattr(scaler, "clip", False):
            raise Unconvertible(f"clips in its {kind_of(scaler)}, which no stage does")
        zeros = np.zeros(scaler.n_features_in_)
        ones = np.ones(scaler.n_features_in_)
        if kind_of(scaler) == "MinMaxScaler":
            return cls(zeros, ones, scaler.scale_, scaler.min_)
        centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
        return cls(zeros if centre is None else centre, ones if scaler.scale_ is None else scaler.scale_, ones, zeros)

    def __call__(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (values - self.centre[columns]) / self.divisor[columns] * self.gain[columns] + self.shift[columns]

    def stage(self) -> Scale:
        gain = self.gain.astype(np.float64) / self.divisor
        shift = self.shift - self.centre * gain
        return Scale(torch.from_numpy(gain), torch.from_numpy(shift) if shift.any() else None)


def before_steps(trees: Sequence[SklearnTree], steps: Sequence[Any], precision: type) -> Sequence[SklearnTree]:
    """Returns trees that send every float32 row the way that `steps` and then `trees` do, comparing at `precision`.

    A value midway between two training values lies on a threshold, so rounding decides its side. Undoing the scaling
    by algebra rounds otherwise. Each threshold is therefore found by bisection, as the last value that goes left.
    """
    if not steps:
        return trees
    columns = np.concatenate([tree.feature for tree in trees]).clip(min=0)  # a leaf's is negative, and never used
    thresholds = np.concatenate([tree.threshold for tree in trees])
    scalings: list[tuple[Scaling, np.ndarray]] = []
    for step in reversed(steps):
        if kind_of(step) in SELECTORS:
            columns = step.get_support(indices=True)[columns]
        else:
            scalings.insert(0, (Scaling.of(step), columns))

    def goes_left(values: np.ndarray) -> np.ndarray:
        for scaling, scaled_columns in scalings:
            values = scaling(values, scaled_columns)
        with np.errstate(over="ignore"):
            return values.astype(precision) <= thresholds

    ends = np.cumsum([len(tree.feature) for tree in trees])[:-1]
    moved = zip(trees, np.split(columns, ends), np.split(last_float32(goes_left, len(columns)), ends))
    return [replace(tree, feature=feature, threshold=threshold) for tree, feature, threshold in moved]


def last_float32(holds: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """Returns, for each of `count` tests that hold up to some value, the largest float32 for which it does."""

    def value(rank: np.ndarray) -> np.ndarray:
        # Positive floats are in the same order as their bits, read as integers.
        return np.sign(rank) * np.abs(rank).astype(np.int32).view(np.float32).astype(np.float64)

    low = np.full(count, -_LARGEST, dtype=np.int64)
    high = np.full(count, _LARGEST, dtype=np.int64)
    for _ in range(32):  # each round settles a bit
        middle = (low + high) // 2
        below = holds(value(middle))
        low = np.where(below, middle, low)
        high = np.where(below, high, middle)
    return value(low)
