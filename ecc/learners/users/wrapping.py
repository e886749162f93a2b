"""Users' own torch modules and scikit-learn estimators, as learners."""

from dataclasses import is_dataclass
from typing import Any

from torch import nn

from ecc.convert.from_boosters import TrainedBooster, is_bare
from ecc.errors import require
from ecc.learners.base import Learner
from ecc.learners.users.estimator import Estimator
from ecc.learners.users.module import Module


def as_learner(model: Any) -> Learner:
    if isinstance(model, nn.Module):
        return Module(model)
    if is_bare(model):
        from sklearn.frozen import FrozenEstimator

        return Estimator(FrozenEstimator(TrainedBooster(model)))
    # Some estimators, such as a stack, hide `predict` until they are fitted. Their class has it.
    if (
        hasattr(model, "get_params")
        and not isinstance(model, type)
        and any(hasattr(own, "predict") for own in (model, type(model)))
    ):
        return Estimator(model)
    own = is_dataclass(model) and not isinstance(model, type) and hasattr(model, "fit")
    require(own, f"{model!r} is not a learner, a torch.nn.Module or a scikit-learn classifier. Try ecc.learners.LDC().")
    return model
