"""A fitted estimator that reads a table's own categories and blanks, as stages."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from ecc.convert.frames import Framing
from ecc.convert.from_boosters import blank_marker, library_of
from ecc.convert.from_sklearn import TREES, marking, step_stages, tree_stages
from ecc.convert.parts import kind_of, steps_of
from ecc.convert.probing import Probed, is_columnwise
from ecc.data.core import Column
from ecc.stages import Chain, Stage


def frame_stages(model: Any, framing: Framing, columns: tuple[Column, ...], x: np.ndarray) -> tuple[Stage, list[int]]:
    """Returns a model's stages, and the columns that they take for categories. `x` are the training rows."""
    *steps, last = steps_of(model)
    columnwise = list(takewhile(is_columnwise, steps))
    later = steps[len(columnwise) :]

    def transform(rows: np.ndarray) -> np.ndarray:
        features = framing(rows)
        for step in columnwise:
            features = step.transform(features)
        return _numbers(features, zeros_are_blank=library_of(last) == "xgboost")

    probed = Probed.of(transform, columns, x)
    if later or kind_of(last) not in TREES:
        return Chain([*probed.stages(), step_stages([*later, last])]), probed.coded
    categories = [*framing.known, *(column.categories or () for column in columns)]
    probed = replace(probed, marker=blank_marker(last))
    trees = tree_stages(last, probed.before, blanks=True, most_codes=max(map(len, categories)))
    marked = [] if probed.marker is None else marking(trees, probed.marker, probed.marked, x.shape[1])
    return Chain([*marked, trees]), probed.coded


def _numbers(features: Any, zeros_are_blank: bool) -> np.ndarray:
    """Returns features as the numbers that a model reads. XGBoost takes what a sparse matrix omits for blanks."""
    if hasattr(features, "toarray"):
        dense = features.toarray().astype(np.float64)
        return np.where(zeros_are_blank & (dense == 0), np.nan, dense)
    if hasattr(features, "columns"):
        features = np.stack([_codes_or_numbers(features.iloc[:, i]) for i in range(features.shape[1])], axis=1)
    return np.asarray(features, dtype=np.float64)


def _codes_or_numbers(series: Any) -> Any:
    return series.cat.codes.replace(-1, np.nan) if series.dtype == "category" else series
