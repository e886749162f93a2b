"""Column transformers, encoders and imputers, understood by asking them what they make of each column's values.

Each output of the kinds that are allowed here depends on one column: along a straight line, or through a table.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ecc.convert.checking import Unconvertible
from ecc.convert.columnwise import SCALERS, SELECTORS, last_float32
from ecc.convert.parts import ENCODERS, kind_of, steps_of
from ecc.convert.trees.arrays import SklearnTree
from ecc.data.core import Column
from ecc.stages import Encode, Scale, Select, SparseAffine, Stage

Transform = Callable[[np.ndarray], np.ndarray]  # from our rows to float64 features
MOST_CODES = 1000  # of a column of numbers that an encoder takes for categories
BLOCK = 4096


def is_columnwise(step: Any) -> bool:
    if isinstance(step, str):
        return True  # drop or passthrough
    if kind_of(step) == "ColumnTransformer":
        return all(
            is_columnwise(own) for _, part, used in step.transformers_ if np.size(used) for own in steps_of(part)
        )
    if kind_of(step) == "FunctionTransformer":
        return step.func is None
    known = kind_of(step) in (*SCALERS, *SELECTORS, *ENCODERS, "SimpleImputer", "MissingIndicator")
    return known and not getattr(step, "clip", False)


@dataclass(frozen=True)
class Output:
    """x * gain + shift of the column `source`, or else `table[x]`. `blank` also stands for an unknown category."""

    source: int
    blank: float
    gain: float = 0.0
    shift: float = 0.0
    table: np.ndarray | None = None


@dataclass(frozen=True)
class Probed:
    transform: Transform
    row: np.ndarray  # one that the transform takes
    outputs: list[Output]
    blanks: frozenset[int]  # the columns that may be blank
    marker: float | None = None  # the value that the trees after the transform take for a blank

    @classmethod
    def of(cls, transform: Transform, columns: Sequence[Column], x: np.ndarray) -> "Probed":
        """`x` are the training rows."""
        usual = transform(x[:1])[0]
        outputs = [Output(0, value, shift=value) for value in usual]
        for i, column in enumerate(columns):
            for place, output in _outputs_of(i, column, x, lambda values, i=i: _asked(transform, x[0], i, values)):  # type: ignore[misc]
                outputs[place] = output
        return cls(transform, x[0], outputs, frozenset(i for i, column in enumerate(columns) if column.blanks))

    @property
    def coded(self) -> list[int]:
        return sorted({output.source for output in self.outputs if output.table is not None})

    @property
    def marked(self) -> list[int]:
        """Gives the columns in which the marker's own value reaches the trees as the marker."""
        return sorted({output.source for output in self.outputs if self._passes_marker(output)})

    def _passes_marker(self, output: Output) -> bool:
        if self.marker is None or output.table is not None or not output.gain:
            return False
        return math.isclose(output.gain * self.marker + output.shift, self.marker, abs_tol=1e-9 * abs(output.gain))

    def stages(self) -> list[Stage]:
        parts: dict[str, dict[tuple[int, float], list[tuple[int, float]]]] = {key: {} for key in "pbcf"}
        for place, output in enumerate(self.outputs):
            for part, value, factor in _terms(output, output.source in self.blanks):
                parts[part].setdefault((output.source, value), []).append((place, factor))
        at = {part: torch.tensor([source for source, _ in own], dtype=torch.int64) for part, own in parts.items()}
        fill, codes = (torch.tensor([float(value) for _, value in parts[part]]) for part in "bc")
        encode = Encode(at["p"], at["b"], fill, at["c"], codes, at["f"])
        weight = torch.zeros(len(self.outputs), encode.width, dtype=torch.float64)
        for feature, uses in enumerate(uses for own in parts.values() for uses in own.values()):
            for place, value in uses:
                weight[place, feature] = value
        bias = torch.tensor(
            [own.shift if own.table is None else own.blank for own in self.outputs], dtype=torch.float64
        )
        if not (weight.isfinite().all() and bias.isfinite().all() and fill.isfinite().all()):
            raise Unconvertible("passes blanks on in a way that no stage expresses")
        if (weight != 0).sum(dim=1).max() > 1:
            return [encode, SparseAffine.of(weight, bias)]
        gain = weight.sum(dim=1)
        scale = [Scale(gain, bias)] if (gain != 1).any() or bias.any() else []
        return [encode, Select(weight.abs().argmax(dim=1)), *scale]

    def before(self, trees: Sequence[SklearnTree], precision: type) -> list[SklearnTree]:
        """Trees that send each of our rows where the transform and then these trees do."""
        splits = {(int(t.feature[i]), float(t.threshold[i])) for t in trees for i in np.flatnonzero(t.left >= 0)}
        numeric = sorted(split for split in splits if self.outputs[split[0]].table is None)
        blocks = (numeric[start : start + BLOCK] for start in range(0, len(numeric), BLOCK))
        raw = dict(zip(numeric, (own for block in blocks for own in self._raw_thresholds(block, precision))))
        return [self._moved(tree, raw, precision) for tree in trees]

    def _raw_thresholds(self, splits: list[tuple[int, float]], precision: type) -> np.ndarray:
        """By bisection through the transform itself, since its rounding decides for a value on a threshold."""
        places, thresholds = map(np.array, zip(*splits))
        source, gain, shift = (
            np.array([getattr(self.outputs[i], key) for i in places]) for key in ("source", "gain", "shift")
        )
        guess = (thresholds.clip(-1e30, 1e30) - shift) / np.where(gain, gain, 1)
        reach, each = 1e-3 * (np.abs(guess) + np.abs(shift / np.where(gain, gain, 1))) + 1e-9, np.arange(len(places))
        untouched = (gain == 1) & (shift == 0)

        def goes_left(values: np.ndarray) -> np.ndarray:
            rows = np.tile(self.row, (len(places), 1))
            rows[each, source] = np.where(
                untouched | (gain == 0), rows[each, source], values.clip(guess - reach, guess + reach)
            )
            seen = np.where(gain == 0, shift, np.where(untouched, values, self.transform(rows)[each, places]))
            return seen.astype(precision) <= thresholds

        return last_float32(goes_left, len(places))

    def _moved(self, tree: SklearnTree, raw: dict[tuple[int, float], float], precision: type) -> SklearnTree:
        feature, threshold, categories = tree.feature.copy(), tree.threshold.copy(), {}
        blank_right = np.zeros(len(feature), dtype=bool)
        for node in np.flatnonzero(tree.left >= 0).tolist():
            output = self.outputs[tree.feature[node]]
            values: np.ndarray = np.append(() if output.table is None else output.table, output.blank).astype(precision)
            if self.marker is not None and node not in tree.categories:
                values[values == self.marker] = np.nan
            right = _goes_right(tree, node, values)
            feature[node], blank_right[node] = output.source, right[-1]
            if output.table is not None:
                categories[node] = np.flatnonzero(right[:-1] != right[-1])
            elif node in tree.categories:
                categories[node], blank_right[node] = tree.categories[node], _goes_right(tree, node, values * np.nan)[0]
            else:
                threshold[node] = raw[int(tree.feature[node]), float(tree.threshold[node])]
                if output.source not in self.blanks:  # only the marker can make it blank
                    blank_right[node] = self._passes_marker(output) and _goes_right(tree, node, values * np.nan)[0]
        return replace(tree, feature=feature, threshold=threshold, blank_right=blank_right, categories=categories)


def _goes_right(tree: SklearnTree, node: int, values: np.ndarray) -> np.ndarray:
    blank_right = tree.blank_right is not None and tree.blank_right[node]
    if node in tree.categories:
        return np.isin(values, tree.categories[node]) != blank_right
    return np.where(np.isnan(values), blank_right, values > tree.threshold[node])


def _terms(output: Output, blanks: bool) -> list[tuple[str, float, float]]:
    """What it adds up: parts of an `Encode` (plain, blank, coded, flagged), each with its fill or code and a weight."""
    if output.table is not None:
        return [
            ("c", int(code), output.table[code] - output.blank) for code in np.flatnonzero(output.table != output.blank)
        ]
    if not output.gain:
        return [("f", 0, output.blank - output.shift)] if blanks and output.blank != output.shift else []
    return [("b", (output.blank - output.shift) / output.gain, output.gain) if blanks else ("p", 0, output.gain)]


def _asked(transform: Transform, row: np.ndarray, column: int, values: np.ndarray) -> list[np.ndarray | None]:
    """The features of a row with each of these values in one column. None for a value that is refused."""
    rows = np.tile(row, (len(values), 1))
    rows[:, column] = values
    try:
        return list(transform(rows))
    except ValueError:
        halves = np.array_split(values, 2) if len(values) > 1 else []
        return [own for half in halves for own in _asked(transform, row, column, half)] or [None]


def _outputs_of(
    source: int, column: Column, x: np.ndarray, ask: Callable[[np.ndarray], list[np.ndarray | None]]
) -> list[tuple[int, Output]]:
    """Those that depend on this column, with their places."""
    if column.categories is not None:
        return _tables(source, ask(np.append(np.arange(len(column.categories)), -1)), None)
    seen = np.unique(x[:, source][~np.isnan(x[:, source])]).astype(np.float64)
    low, high = (seen[0], seen[-1]) if len(seen) > 1 else (seen.sum(), seen.sum() + 1)
    values = np.array([low, high, 0.6 * low + 0.4 * high + (high - low) / 997], dtype=np.float32).astype(np.float64)
    if column.kind == "date":  # a frame holds whole seconds
        values[2] = low
    found, [blank] = ask(values), ask(np.array([np.nan])) if column.blanks else [None]
    if not any(own is None for own in found):
        first, last, between = np.array(found)
        gain = (last - first) / (values[1] - values[0])
        moved = np.nan_to_num(last - first) != 0
        straight = np.abs(first + gain * (values[2] - values[0]) - between) <= 1e-6 * np.abs(last - first)
        if (straight | np.isnan(gain)).all():
            blank = first if blank is None else blank
            places = np.flatnonzero(moved | ~np.isclose(blank, first, rtol=0, atol=0, equal_nan=True))
            return [(i, Output(source, blank[i], gain[i], first[i] - gain[i] * values[0])) for i in places.tolist()]
    if (seen % 1).any() or seen[0] < 0 or seen[-1] > MOST_CODES:
        raise Unconvertible(f'encodes the numbers of "{column.name}". List that column in data.categorical')
    return _tables(source, ask(np.append(np.arange(seen[-1] + 1), -1)), blank)


def _tables(source: int, found: list[np.ndarray | None], blank: np.ndarray | None) -> list[tuple[int, Output]]:
    """`found` has the features for each code, and then for an unknown one. What is refused counts as no category."""
    taken = np.array([own for own in found if own is not None])
    usual = np.sort(taken, axis=0)[(len(taken) - 1) // 2]
    other = next(own for own in (blank, found[-1], usual) if own is not None)
    table = np.array([other if own is None else own for own in found[:-1]])
    places = np.flatnonzero(~np.isclose(table, other, rtol=0, atol=0, equal_nan=True).all(axis=0))
    return [(i, Output(source, other[i], table=table[:, i])) for i in places.tolist()]
