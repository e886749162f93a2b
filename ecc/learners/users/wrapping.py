"""Telling what kind of model a user has given, and wrapping it as a learner."""

from dataclasses import is_dataclass
from typing import Any

from torch import nn

from ecc.convert.from_boosters import TrainedBooster, is_bare
from ecc.errors import require
from ecc.learners.base import Learner
from ecc.learners.users.estimator import Estimator
from ecc.learners.users.module import Module


def as_learner(model: Any) -> Learner:
    """Wraps a torch module, a booster or an estimator as a learner. A learner is returned as it is."""
    if isinstance(model, nn.Module):
        return Module(model)
    if is_bare(model):
        from sklearn.frozen import FrozenEstimator

        return Estimator(FrozenEstimator(TrainedBooster(model)))
    is_instance = not isinstance(model, type)
    # Some estimators, such as a stack, hide `predict` until they are fitted. Their class has it.
    if is_instance and hasattr(model, "get_params") and (hasattr(model, "predict") or hasattr(type(model), "predict")):
        return Estimator(model)
    require(
        is_instance and is_dataclass(model) and hasattr(model, "fit"),
        f"{model!r} is not a learner, a torch.nn.Module or a scikit-learn classifier. Try ecc.learners.LDC().",
    )
    return model
