"""A fitted estimator that reads a table's own categories and blanks, as stages."""

from dataclasses import replace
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
    """The stages, and the columns that they take for categories. `x` are the training rows."""
    *steps, last = steps_of(model)
    first = next((i for i, step in enumerate(steps) if not is_columnwise(step)), len(steps))

    def transform(rows: np.ndarray) -> np.ndarray:
        features = framing(rows)
        for step in steps[:first]:
            features = step.transform(features)
        return _numbers(features, zeros_are_blank=library_of(last) == "xgboost")

    probed = Probed.of(transform, columns, x)
    if kind_of(last) in TREES and first == len(steps):
        most_codes = max([len(own) for own in framing.known] + [len(own.categories or ()) for own in columns])
        probed = replace(probed, marker=blank_marker(last))
        trees = tree_stages(last, probed.before, blanks=True, most_codes=most_codes)
        marked = [] if probed.marker is None else marking(trees, probed.marker, probed.marked, x.shape[1])
        return Chain([*marked, trees]), probed.coded
    return Chain([*probed.stages(), step_stages([*steps[first:], last])]), probed.coded


def _numbers(features: Any, zeros_are_blank: bool) -> np.ndarray:
    """As a model reads them. XGBoost takes what a sparse matrix leaves out for blanks."""
    if hasattr(features, "toarray"):
        dense = features.toarray().astype(np.float64)
        return np.where(zeros_are_blank & (dense == 0), np.nan, dense)
    if hasattr(features, "columns"):
        columns = (features.iloc[:, i] for i in range(features.shape[1]))
        features = np.stack(
            [own.cat.codes.replace(-1, np.nan) if own.dtype == "category" else own for own in columns], 1
        )
    return np.asarray(features, dtype=np.float64)
