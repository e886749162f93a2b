"""Any learner as a scikit-learn classifier."""

from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from ecc.data.core import Column, Data, Schema, Split
from ecc.errors import require
from ecc.learners import LDC
from ecc.learners.shared import SharedWork
from ecc.learners.traits import traits_of
from ecc.learners.users.wrapping import as_learner
from ecc.runs.counting import measure
from ecc.runs.fitting import Trainer
from ecc.scores.calibration import Calibration, fit_gain
from ecc.stages.hardware import full_precision, pick_device


class Classifier(ClassifierMixin, BaseEstimator):
    """Fits `learner` (by default `LDC()`) in memory, on all the rows given and with no preprocessing.

    Probabilities are calibrated on the training rows, so they are too confident for a model that fits those exactly.
    `image_shape` is (planes, height, width), for learners that need images. The fitted stages are `stages_`.
    """

    def __init__(
        self, learner: Any = None, *, image_shape: Any = None, device: Any = "cpu", random_state: Any = 0
    ) -> None:
        self.learner = learner
        self.image_shape = image_shape
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "Classifier":
        X, y = validate_data(self, X, y, dtype=np.float32, order="C", copy=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        require(len(self.classes_) > 1, "y has only 1 class. A classifier needs at least two.")
        shape = None if self.image_shape is None else (1, *self.image_shape)[-3:]
        fits = shape is None or np.prod(shape) == X.shape[1]
        require(fits, f"image_shape={shape} does not fit {X.shape[1]} features.")

        learner = LDC() if self.learner is None else as_learner(self.learner)
        columns = tuple(Column(str(i)) for i in range(X.shape[1])) if traits_of(learner).raw and not shape else ()
        rows = Split(X, codes, np.arange(len(X)))
        names = tuple(map(str, self.classes_))
        schema = Schema(columns, shape)
        none = rows[rows.index[:0]]
        data = Data("arrays", rows, none, none, names, schema, split="all")
        seed = self.random_state
        seed = seed if isinstance(seed, int) else check_random_state(seed).randint(2**31)
        with full_precision():
            self.stages_ = Trainer(data, int(seed) % 2**31, pick_device(self.device), SharedWork()).fit(learner).model
        self.calibration_ = Calibration(fit_gain(self._scores(X), codes), (0.0,) * len(names))
        return self

    def _scores(self, X: np.ndarray) -> np.ndarray:
        # A float32 product's last digit depends on a row's place in it, and scikit-learn expects order not to matter.
        order = X.view(f"V{X.shape[1] * X.itemsize}")[:, 0].argsort()
        with full_precision():
            scores = measure(self.stages_, torch.from_numpy(X[order]).to(pick_device(self.device)), cost_rows=0).scores
        return scores[order.argsort()]

    def _checked_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._scores(validate_data(self, X, dtype=np.float32, order="C", reset=False))

    def predict(self, X: Any) -> np.ndarray:
        best = self._checked_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._checked_scores(X)
        return self.calibration_(scores).astype(np.float32)

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._checked_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores
