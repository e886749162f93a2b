"""What we read from scikit-learn's private attributes, for lack of public ones. pyproject.toml bounds its version."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def histogram_trees(boosting: Any) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields each tree of a HistGradientBoostingClassifier: features, thresholds, children, values, blanks' sides."""
    for predictors in boosting._predictors:
        for nodes in (predictor.nodes for predictor in predictors):
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
            blank_right = nodes["missing_go_to_left"] == 0
            yield (
                nodes["feature_idx"],
                nodes["num_threshold"],
                left,
                nodes["right"],
                nodes["value"][:, None],
                blank_right,
            )


def baseline(boosting: Any) -> list[float]:
    """Returns the scores of a HistGradientBoostingClassifier before its first tree."""
    return boosting._baseline_prediction.ravel().tolist()


def neighbours(classifier: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training rows of a KNeighborsClassifier, and their places in its `classes_`."""
    return classifier._fit_X, classifier._y


def gamma(svc: Any) -> float:
    """Returns an SVC's gamma as a number, also where the setting is "scale" or "auto"."""
    return float(svc._gamma)


def output_config(estimator: Any) -> dict[str, str]:
    """Returns what the estimator's `set_output` was told."""
    return getattr(estimator, "_sklearn_output_config", {})
