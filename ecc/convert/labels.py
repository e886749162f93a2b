"""The labels that a user's estimator sees: the user's own, not our class numbers."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ecc.convert.parts import is_frozen, parts_of, settings_of
from ecc.errors import listing, require


def typed(texts: Sequence[str]) -> list[Any]:
    """Returns texts as numbers or booleans if all are such and no two become one, as pandas reads a column."""
    with suppress(ValueError):
        values = [json.loads(text.lower()) for text in texts]
        if {*map(type, values)} in ({bool}, {int}, {float}, {int, float}) and len(set(values)) == len(values):
            return values
    return list(texts)


def labels_for(estimator: Any, classes: Sequence[str]) -> np.ndarray:
    """Returns each class's label.

    A file cannot say whether 1 is text, so it is a number unless the estimator names "1".
    """
    frozen = [part for part in parts_of(estimator) if is_frozen(part) and hasattr(part, "classes_")]
    # scikit-learn reads a label of digits as a number when it looks up a class's weight, so those keys settle nothing.
    named = [key for name, key in labels_in_settings(estimator) if name != "class_weight"]
    named += [label for part in frozen for label in part.classes_]
    labels = list(classes) if any(isinstance(key, str) and key in classes for key in named) else typed(classes)
    for part in frozen:
        learned = np.asarray(part.classes_).tolist()
        require(
            set(learned) == set(labels),
            f"The frozen {type(part.estimator).__name__} was trained on the classes {listing(learned)}, but the "
            f"training rows have {listing(classes)}. Give the data the model's labels, with a training row for each.",
        )
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def labels_in_settings(estimator: Any) -> list[tuple[str, Any]]:
    """Returns whatever may be a label among the settings, each after its setting's name."""
    labels = []
    for name, value in settings_of(estimator):
        if isinstance(value, dict):
            labels += [(name, key) for key in value]
        elif value is not None and (name == "constant" or name.endswith("label")):
            labels.append((name, value))
    return labels


def respell_class_weights(estimator: Any, classes: Sequence[str], labels: np.ndarray) -> None:
    """Turns the key "1" into the label 1, in place, where that is how the estimator will see the class."""
    spelling = dict(zip(classes, labels.tolist()))
    for name, weights in settings_of(estimator):
        if name == "class_weight" and isinstance(weights, dict):
            weights.update({spelling[key]: weights.pop(key) for key in list(weights) if key in spelling})
