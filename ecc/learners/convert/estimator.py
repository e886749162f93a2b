"""A user's scikit-learn estimator as a learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.convert.checking import Unconvertible, checked
from ecc.learners.convert.fingerprint import parameters_of
from ecc.learners.convert.from_sklearn import estimator_stages
from ecc.stages import Stage
from ecc.stages.foreign import Foreign


@dataclass(frozen=True, repr=False)
class Estimator(naming.Named):
    """A scikit-learn classifier or pipeline. A clone is fitted, with the run's seed wherever it has none."""

    estimator: Any

    def family(self) -> str:
        return type(self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator).__name__

    def identity(self) -> Any:
        return {"": "estimator", "estimator": parameters_of(self.estimator)}

    def label(self) -> str:
        return " ".join(repr(self.estimator).split())

    def settings(self) -> dict[str, Any]:
        return {"model": self.family()}

    def __repr__(self) -> str:
        return f"Estimator({self.identity()})"

    def fit(self, train: Rows, context: Context) -> Stage:
        from sklearn.base import clone

        estimator = clone(self.estimator)
        unseeded = [
            key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, context.seed)).fit(_host(train.x), train.y.cpu().numpy())

        def answers(x: Tensor) -> Tensor:
            return torch.from_numpy(np.eye(train.classes)[estimator.predict(_host(x)).astype(int)]).to(x)

        def scores(x: Tensor) -> Tensor:
            if hasattr(estimator, "predict_proba"):
                values = np.log(estimator.predict_proba(_host(x)).clip(min=1e-6))
            elif hasattr(estimator, "decision_function"):
                values = estimator.decision_function(_host(x))
                values = np.stack([np.zeros_like(values), values], axis=1) if values.ndim == 1 else values
            else:
                return answers(x)
            own, wanted = torch.from_numpy(values).to(x), answers(x)
            if own.shape != wanted.shape:
                return wanted
            # Its `predict` is the authority, and need not agree with its scores.
            top = own.amax(dim=1, keepdim=True)
            differs = (own.argmax(dim=1) != wanted.argmax(dim=1))[:, None]
            return torch.where(differs & (wanted > 0), top + 1e-3 * (1 + top.abs()), own)

        try:
            return checked(estimator_stages(estimator).to(train.x.device), answers, train)
        except Unconvertible as error:
            return Foreign(scores, f"{self.family()} {error}, so only its scores are stored.", None, None)


def _host(x: Tensor) -> np.ndarray:
    return x.cpu().numpy().astype(np.float64)
