"""Column transformers, encoders and imputers, understood by asking them what they make of each column's values.

Each output of the kinds that are allowed here depends on one column: along a straight line, or through a table.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ecc.convert.checking import Unconvertible
from ecc.convert.columnwise import SCALERS, SELECTORS, last_float32
from ecc.convert.parts import ENCODERS, kind_of, steps_of
from ecc.convert.trees.arrays import SklearnTree
from ecc.data.core import Column
from ecc.stages import Encode, Scale, Select, SparseAffine, Stage

Transform = Callable[[np.ndarray], np.ndarray]  # from our rows to float64 features
Ask = Callable[[np.ndarray], list[np.ndarray | None]]  # from one column's values to the features for each
MOST_CODES = 1000  # of a column of numbers that an encoder takes for categories
BLOCK = 4096  # thresholds that are searched for at once

# The ways in which an `Encode` passes a column on, in the order of its outputs.
PLAIN = "plain"
FILLED = "filled"
CODED = "coded"
FLAGGED = "flagged"


def is_columnwise(step: Any) -> bool:
    """Tells whether each output of a fitted step depends on one column, by a straight line or a table."""
    if isinstance(step, str):
        return True  # drop or passthrough
    if kind_of(step) == "ColumnTransformer":
        in_use = [part for _, part, columns in step.transformers_ if np.size(columns)]
        return all(is_columnwise(inner) for part in in_use for inner in steps_of(part))
    if kind_of(step) == "FunctionTransformer":
        return step.func is None
    known = kind_of(step) in (*SCALERS, *SELECTORS, *ENCODERS, "SimpleImputer", "MissingIndicator")
    return known and not getattr(step, "clip", False)


@dataclass(frozen=True)
class Output:
    """One feature: x * gain + shift of the column `source`, or else `table[x]`.

    `blank` is its value for a blank, and for an unknown category.
    """

    source: int
    blank: float
    gain: float = 0.0
    shift: float = 0.0
    table: np.ndarray | None = None


class _Term(NamedTuple):
    """One output of an `Encode`, and its weight in a feature."""

    way: str
    fill_or_code: float
    weight: float


@dataclass(frozen=True)
class Probed:
    """What a transform was found to make of each column."""

    transform: Transform
    row: np.ndarray  # one that the transform takes
    outputs: list[Output]
    blanks: frozenset[int]  # the columns that may be blank
    marker: float | None = None  # the value that the trees after the transform take for a blank

    @classmethod
    def of(cls, transform: Transform, columns: Sequence[Column], x: np.ndarray) -> "Probed":
        """Probes the transform, one column at a time. `x` are the training rows."""
        usual = transform(x[:1])[0]
        outputs = [Output(0, value, shift=value) for value in usual]  # constant, until a column moves them
        for source, column in enumerate(columns):
            for place, output in _outputs_of(source, column, x, partial(_asked, transform, x[0], source)):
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
        """Returns stages that compute what the transform does."""
        encode, weight = self._encoding()
        constants = [output.shift if output.table is None else output.blank for output in self.outputs]
        bias = torch.tensor(constants, dtype=torch.float64)
        if not (weight.isfinite().all() and bias.isfinite().all()):
            raise _passes_blanks_on()
        if (weight != 0).sum(dim=1).max() > 1:
            return [encode, SparseAffine.of(weight, bias)]
        gain = weight.sum(dim=1)
        scale = [Scale(gain, bias)] if (gain != 1).any() or bias.any() else []
        return [encode, Select(weight.abs().argmax(dim=1)), *scale]

    def _encoding(self) -> tuple[Encode, torch.Tensor]:
        """Returns the `Encode` that the features need, and the weights of its outputs as features × outputs."""
        # For each way, and each column with its fill or code: the places of the features that use it, and its weights.
        uses: dict[str, dict[tuple[int, float], list[tuple[int, float]]]]
        uses = {way: {} for way in (PLAIN, FILLED, CODED, FLAGGED)}
        for place, output in enumerate(self.outputs):
            for term in _terms(output, output.source in self.blanks):
                uses[term.way].setdefault((output.source, term.fill_or_code), []).append((place, term.weight))
        sources = {way: torch.tensor([source for source, _ in uses[way]], dtype=torch.int64) for way in uses}
        fills = torch.tensor([float(fill) for _, fill in uses[FILLED]])
        codes = torch.tensor([float(code) for _, code in uses[CODED]])
        if not fills.isfinite().all():
            raise _passes_blanks_on()
        encode = Encode(sources[PLAIN], sources[FILLED], fills, sources[CODED], codes, sources[FLAGGED])
        weight = torch.zeros(len(self.outputs), encode.width, dtype=torch.float64)
        for encoded, features in enumerate(features for way in uses for features in uses[way].values()):
            for place, factor in features:
                weight[place, encoded] = factor
        return encode, weight

    def before(self, trees: Sequence[SklearnTree], precision: type) -> list[SklearnTree]:
        """Returns trees that send each of our rows where the transform and then these trees do."""
        splits = {_split_at(tree, node) for tree in trees for node in np.flatnonzero(tree.left >= 0)}
        numeric = sorted((place, threshold) for place, threshold in splits if self.outputs[place].table is None)
        raw_thresholds: dict[tuple[int, float], float] = {}
        for start in range(0, len(numeric), BLOCK):
            block = numeric[start : start + BLOCK]
            raw_thresholds.update(zip(block, self._raw_thresholds(block, precision)))
        return [self._moved(tree, raw_thresholds, precision) for tree in trees]

    def _raw_thresholds(self, splits: list[tuple[int, float]], precision: type) -> np.ndarray:
        """Finds each split's threshold on its raw column.

        It bisects through the transform itself, whose rounding decides the side of a value on a threshold.
        """
        places, thresholds = map(np.array, zip(*splits))
        source = np.array([self.outputs[place].source for place in places])
        gain = np.array([self.outputs[place].gain for place in places])
        shift = np.array([self.outputs[place].shift for place in places])
        constant = gain == 0
        untouched = (gain == 1) & (shift == 0)
        # The transform is only given values near the answer by algebra, since it may refuse huge ones.
        divisor = np.where(constant, 1, gain)
        guess = (thresholds.clip(-1e30, 1e30) - shift) / divisor
        reach = 1e-3 * (np.abs(guess) + np.abs(shift / divisor)) + 1e-9
        row_of_split = np.arange(len(places))

        def goes_left(values: np.ndarray) -> np.ndarray:
            rows = np.tile(self.row, (len(places), 1))
            near = values.clip(guess - reach, guess + reach)
            rows[row_of_split, source] = np.where(untouched | constant, rows[row_of_split, source], near)
            transformed = self.transform(rows)[row_of_split, places]
            seen = np.where(constant, shift, np.where(untouched, values, transformed))
            return seen.astype(precision) <= thresholds

        return last_float32(goes_left, len(places))

    def _moved(self, tree: SklearnTree, raw_thresholds: dict[tuple[int, float], float], precision: type) -> SklearnTree:
        """Rewrites a tree's splits as tests of the raw columns."""
        feature = tree.feature.copy()
        threshold = tree.threshold.copy()
        blank_right = np.zeros(len(feature), dtype=bool)
        categories = {}
        for node in np.flatnonzero(tree.left >= 0).tolist():
            output = self.outputs[tree.feature[node]]
            # The feature's value for each category, and last for a blank.
            values: np.ndarray = np.append(() if output.table is None else output.table, output.blank).astype(precision)
            if self.marker is not None and node not in tree.categories:
                values[values == self.marker] = np.nan
            right = _goes_right(tree, node, values)
            feature[node] = output.source
            blank_right[node] = right[-1]
            if output.table is not None:
                categories[node] = np.flatnonzero(right[:-1] != right[-1])
            elif node in tree.categories:
                categories[node] = tree.categories[node]
                blank_right[node] = _blank_goes_right(tree, node)
            else:
                threshold[node] = raw_thresholds[_split_at(tree, node)]
                if output.source not in self.blanks:  # only the marker can make it blank
                    blank_right[node] = self._passes_marker(output) and _blank_goes_right(tree, node)
        return replace(tree, feature=feature, threshold=threshold, blank_right=blank_right, categories=categories)


def _passes_blanks_on() -> Unconvertible:
    return Unconvertible("passes blanks on in a way that no stage expresses")


def _split_at(tree: SklearnTree, node: Any) -> tuple[int, float]:
    return int(tree.feature[node]), float(tree.threshold[node])


def _blank_goes_right(tree: SklearnTree, node: int) -> bool:
    return tree.blank_right is not None and bool(tree.blank_right[node])


def _goes_right(tree: SklearnTree, node: int, values: np.ndarray) -> np.ndarray:
    blank_right = _blank_goes_right(tree, node)
    if node in tree.categories:
        return np.isin(values, tree.categories[node]) != blank_right
    return np.where(np.isnan(values), blank_right, values > tree.threshold[node])


def _terms(output: Output, blanks: bool) -> list[_Term]:
    """Returns the terms that add up to a feature, less its constant. `blanks` says that its column may have some."""
    if output.table is not None:
        codes = np.flatnonzero(output.table != output.blank)
        return [_Term(CODED, int(code), output.table[code] - output.blank) for code in codes]
    if not output.gain:
        flags_blanks = blanks and output.blank != output.shift
        return [_Term(FLAGGED, 0, output.blank - output.shift)] if flags_blanks else []
    if blanks:
        return [_Term(FILLED, (output.blank - output.shift) / output.gain, output.gain)]
    return [_Term(PLAIN, 0, output.gain)]


def _asked(transform: Transform, row: np.ndarray, column: int, values: np.ndarray) -> list[np.ndarray | None]:
    """Returns the features of a row with each of these values in one column, or None where a value is refused."""
    rows = np.tile(row, (len(values), 1))
    rows[:, column] = values
    try:
        return list(transform(rows))
    except ValueError:
        halves = np.array_split(values, 2) if len(values) > 1 else []
        return [features for half in halves for features in _asked(transform, row, column, half)] or [None]


def _outputs_of(source: int, column: Column, x: np.ndarray, ask: Ask) -> list[tuple[int, Output]]:
    """Returns the outputs that depend on the column `source`, each after its place."""
    if column.categories is not None:
        return _tables(source, ask(np.append(np.arange(len(column.categories)), -1)), None)
    seen = np.unique(x[:, source][~np.isnan(x[:, source])]).astype(np.float64)
    values = _ends_and_between(seen)
    if column.kind == "date":  # a frame holds whole seconds
        values[2] = values[0]
    answers = ask(values)
    blank = ask(np.array([np.nan]))[0] if column.blanks else None
    if (lines := _lines(source, values, answers, blank)) is not None:
        return lines
    if (seen % 1).any() or seen[0] < 0 or seen[-1] > MOST_CODES:
        raise Unconvertible(f'encodes the numbers of "{column.name}". List that column in data.categorical')
    return _tables(source, ask(np.append(np.arange(seen[-1] + 1), -1)), blank)


def _ends_and_between(seen: np.ndarray) -> np.ndarray:
    """Returns the lowest and the highest of a column's sorted values, and one between them that is no round number."""
    low = seen[0] if len(seen) else 0.0
    high = seen[-1] if len(seen) > 1 else low + 1
    between = 0.6 * low + 0.4 * high + (high - low) / 997
    return np.array([low, high, between], dtype=np.float32).astype(np.float64)


def _lines(
    source: int, values: np.ndarray, answers: list[np.ndarray | None], blank: np.ndarray | None
) -> list[tuple[int, Output]] | None:
    """Returns the outputs that a column moves, or None unless the `answers` to three `values` lie on straight lines."""
    if any(features is None for features in answers):
        return None
    low, high, between = values
    at_low, at_high, at_between = np.array(answers)
    gain = (at_high - at_low) / (high - low)
    straight = np.abs(at_low + gain * (between - low) - at_between) <= 1e-6 * np.abs(at_high - at_low)
    if not (straight | np.isnan(gain)).all():
        return None
    blank = at_low if blank is None else blank
    moved = np.nan_to_num(at_high - at_low) != 0
    places = np.flatnonzero(moved | _differs(blank, at_low))
    return [(i, Output(source, blank[i], gain[i], at_low[i] - gain[i] * low)) for i in places.tolist()]


def _tables(source: int, answers: list[np.ndarray | None], blank: np.ndarray | None) -> list[tuple[int, Output]]:
    """Returns the outputs that a column of codes moves.

    `answers` has the features for each code, and then for an unknown one. A code that was refused is no category.
    """
    *for_codes, for_unknown = answers
    accepted = np.array([features for features in answers if features is not None])
    median = np.sort(accepted, axis=0)[(len(accepted) - 1) // 2]
    for_no_category = next(features for features in (blank, for_unknown, median) if features is not None)
    table = np.array([for_no_category if features is None else features for features in for_codes])
    places = np.flatnonzero(_differs(table, for_no_category).any(axis=0))
    return [(i, Output(source, for_no_category[i], table=table[:, i])) for i in places.tolist()]


def _differs(features: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Compares exactly, with NaN equal to NaN."""
    return ~np.isclose(features, others, rtol=0, atol=0, equal_nan=True)
