"""Users' LightGBM and XGBoost models, in their scikit-learn wrappers or as bare boosters."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecc.convert.checking import Unconvertible
from ecc.convert.trees.arrays import SklearnTree
from ecc.convert.trees.from_lightgbm import takes_zero_for_blank, trees_in

WRAPPERS = "LGBMClassifier", "XGBClassifier", "XGBRFClassifier", "TrainedBooster"


class TrainedBooster:
    """A bare booster as a fitted estimator. It answers with the places of the classes, as it was trained to."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        lightgbm = library_of(booster) == "lightgbm"
        self.n_features_in_ = booster.num_feature() if lightgbm else booster.num_features()
        if names := booster.feature_name() if lightgbm else booster.feature_names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def __repr__(self) -> str:
        return f"{library_of(self.booster)}.Booster"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def fit(self, x: Any, y: Any) -> "TrainedBooster":
        return self

    def decision_function(self, x: Any) -> np.ndarray:
        if library_of(self.booster) == "lightgbm":
            return self.booster.predict(x, raw_score=True)
        return self.booster.inplace_predict(x, predict_type="margin")

    def predict(self, x: Any) -> np.ndarray:
        scores = self.decision_function(x)
        return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)


def library_of(model: Any) -> str:
    return type(model.booster if isinstance(model, TrainedBooster) else model).__module__.partition(".")[0]


def is_bare(model: Any) -> bool:
    return type(model).__name__ == "Booster" and library_of(model) in ("lightgbm", "xgboost")


def _bare(model: Any) -> Any:
    if isinstance(model, TrainedBooster):
        return model.booster
    return model.booster_ if library_of(model) == "lightgbm" else model.get_booster()


def blank_marker(model: Any) -> float | None:
    """Gives the number that a fitted model takes for a blank, as it takes NaN. Most have none."""
    if type(model).__name__ not in WRAPPERS:
        return None
    if library_of(model) == "lightgbm":
        return 0.0 if takes_zero_for_blank(_bare(model).model_to_string()) else None
    missing = getattr(model, "missing", None)
    return None if missing is None or np.isnan(missing) else float(np.float32(missing))


def learned_categories(model: Any, coded: Sequence[str]) -> dict[str, list[Any]]:
    """Returns a fitted model's categories for each column that `coded` names, in the order of its codes."""
    booster = _bare(model)
    if library_of(model) == "lightgbm":
        return dict(zip(coded, booster.pandas_categorical or ()))
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):  # new in XGBoost 3.1
        return {}
    stored = booster.get_categories(export_to_arrow=True)
    if stored.empty():
        return {}
    return {name: categories.to_pylist() for name, categories in stored.to_arrow() if categories is not None}


@dataclass(frozen=True)
class BoosterTrees:
    """A booster's trees, each of which adds to one score. With two classes, only the second's score moves."""

    trees: list[SklearnTree]
    columns: list[int]
    bias: list[float]
    precision: type  # at which the trees compare

    @classmethod
    def of(cls, model: Any, most_codes: int) -> "BoosterTrees":
        """Reads a fitted model's trees. No category has a code beyond `most_codes`."""
        lightgbm = library_of(model) == "lightgbm"
        trees, columns, start = _lightgbm(_bare(model)) if lightgbm else _xgboost(model, most_codes)
        if len(start) == 1:
            columns = [1] * len(trees)
            start = [0.0, *start]
        return cls(trees, columns, start, np.float64 if lightgbm else np.float32)


def _lightgbm(booster: Any) -> tuple[list[SklearnTree], list[int], list[float]]:
    """Returns the trees, the score that each adds to, and the scores before the first tree."""
    text = booster.model_to_string()
    scores = booster.num_model_per_iteration()
    if "is_linear=1" in text:
        raise Unconvertible("has linear leaves, which no stage has")
    if not re.search(r"(?m)^objective=(binary|multiclass|cross_entropy)", text):
        raise Unconvertible("was not trained to classify")
    trees = list(trees_in(text, lambda columns, thresholds: thresholds < 0))  # it takes such a blank for 0
    return trees, [i % scores for i in range(len(trees))], [0.0] * scores


def _xgboost(estimator: Any, most_codes: int) -> tuple[list[SklearnTree], list[int], list[float]]:
    """Returns the trees, the score that each adds to, and the scores before the first tree."""
    booster = _bare(estimator)
    if hasattr(estimator, "best_iteration"):  # it stopped early, and predicts with the rounds up to its best
        booster = booster[: estimator.best_iteration + 1]
    saved = json.loads(booster.save_raw("json"))["learner"]
    objective = saved["objective"]["name"]
    model = saved["gradient_booster"]
    if model["name"] != "gbtree" or any(map(_has_vector_leaves, model["model"]["trees"])):
        raise Unconvertible("is not made of plain trees with one value a leaf")
    if objective not in ("binary:logistic", "multi:softprob", "multi:softmax"):
        raise Unconvertible(f"has no conversion to stages for the objective {objective}")
    start = np.ravel(json.loads(saved["learner_model_param"]["base_score"]))
    if objective == "binary:logistic":
        start = np.log(start / (1 - start))
    else:
        start = np.broadcast_to(start, int(saved["learner_model_param"]["num_class"]))
    marker = blank_marker(estimator)
    trees = [_xgboost_tree(tree, most_codes, marker) for tree in model["model"]["trees"]]
    return trees, model["model"]["tree_info"], start.tolist()


def _has_vector_leaves(tree: dict[str, Any]) -> bool:
    return int(tree["tree_param"]["size_leaf_vector"]) > 1


def _xgboost_tree(tree: dict[str, Any], most_codes: int, marker: float | None) -> SklearnTree:
    """Reads a tree in which a value goes left if it is below the condition, and a category if it is not listed."""
    conditions = np.array(tree["split_conditions"], dtype=np.float32)  # None becomes NaN
    blank_right = np.array(tree["default_left"]) == 0
    categories = {}
    for node, start, size in zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"]):
        right = np.array(tree["categories"][start : start + size], dtype=np.int64)
        apart_from_blanks = np.setdiff1d(np.arange(most_codes + 1), right) if blank_right[node] else right
        categories[node] = apart_from_blanks[apart_from_blanks != marker]
    threshold = np.nextafter(np.nan_to_num(conditions), np.float32(-np.inf)).astype(np.float64)
    feature, left, right = (np.array(tree[key]) for key in ("split_indices", "left_children", "right_children"))
    return SklearnTree(feature, threshold, left, right, conditions[:, None].astype(np.float64), blank_right, categories)
