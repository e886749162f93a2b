"""Users' own torch modules and scikit-learn estimators, as learners."""

import copy
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ecc.cost import dispatch
from ecc.data.core import digest
from ecc.errors import EccError, require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.convert.from_sklearn import estimator_stages
from ecc.learners.convert.from_torch import Unconvertible, module_stages
from ecc.learners.descent import Descent, seeded
from ecc.stages import Stage
from ecc.stages.fold import fold
from ecc.stages.foreign import Foreign

CHECKED_ROWS = 2000
AGREEMENT = 0.999  # float32 may turn a near-tie


def as_learner(model: Any) -> Learner:
    if isinstance(model, nn.Module):
        return Module(model)
    if hasattr(model, "get_params") and hasattr(model, "predict"):
        return Estimator(model)
    own = is_dataclass(model) and not isinstance(model, type) and hasattr(model, "fit")
    require(own, f"{model!r} is not a learner, a torch.nn.Module or a scikit-learn classifier. Try ecc.learners.LDC().")
    return model


@dataclass(frozen=True, repr=False)
class Module(Descent):
    """A torch module that maps a batch of rows, or of images, to one logit a class.

    A copy is trained, from weights drawn afresh with the run's seed. With `trained`, it is measured as it is.
    """

    module: Any
    trained: bool = False

    @property
    def name(self) -> str:
        return type(self.module).__name__

    def identity(self) -> Any:
        kinds = dict.fromkeys(type(part) for part in self.module.modules())
        plain = [
            _parameters({key: value for key, value in vars(part).items() if key[0] != "_" and key != "training"})
            for part in self.module.modules()
        ]
        state = [
            t.detach().cpu().double().numpy() if self.trained else list(t.shape)
            for t in self.module.state_dict().values()
        ]
        own = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.name != "module" and getattr(self, f.name) != f.default
        }
        return {
            "": "module",
            "module": digest(repr(self.module), [*map(_source, kinds)], plain, *state),
            **naming.identity(own),
        }

    def label(self) -> str:
        own = self.identity()
        return " ".join([self.name, own.pop("module")[:6], *(f"{k}={naming.text(v)}" for k, v in own.items() if k)])

    def settings(self) -> dict[str, Any]:
        return {"model": self.name}

    def __repr__(self) -> str:
        return f"Module({self.label()})"

    def fit(self, train: Rows, context: Context) -> Stage:
        module = copy.deepcopy(self.module).float()
        if not self.trained:
            with seeded(context.seed, torch.device("cpu")):
                for part in module.cpu().modules():
                    getattr(part, "reset_parameters", lambda: None)()
        shape = _input_shape(module.to(train.x.device).eval(), train)
        whole = nn.Sequential(nn.Unflatten(1, shape), module)
        if not self.trained:
            self.descend(whole, train, context)
        try:
            return _checked(module_stages(module, shape), whole, train)
        except Unconvertible as error:
            reason = f"{self.name} {error}, so only its scores are stored."
        unknown = set().union(*(dispatch.count(whole, row)[1] for row in train.sample(200).split(1)))
        if unknown:
            reason += f" There is no counting rule for {', '.join(sorted(unknown))}."
        size = sum(t.numel() * t.element_size() for t in module.state_dict().values())
        return Foreign(whole.forward, reason, None if unknown else lambda row: dispatch.count(whole, row)[0], size)


def _input_shape(module: nn.Module, train: Rows) -> tuple[int, ...]:
    failure = ""
    for shape in filter(None, [train.image_shape, (train.features,)]):
        try:
            found = tuple(module(train.x[:2].view(2, *shape)).shape)
        except (RuntimeError, ValueError, IndexError) as error:
            failure = failure or f"fails on a batch of shape {(2, *shape)}: {error}"
            continue
        if found == (2, train.classes):
            return shape
        failure = failure or f"gives shape {found} for 2 rows, not a score for each of {train.classes} classes"
    raise EccError(f"{type(module).__name__} {failure}.")


@dataclass(frozen=True, repr=False)
class Estimator:
    """A scikit-learn classifier or pipeline. A clone is fitted, with the run's seed wherever it has none."""

    estimator: Any

    @property
    def name(self) -> str:
        return type(self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator).__name__

    def identity(self) -> Any:
        return {"": "estimator", "estimator": _parameters(self.estimator)}

    def label(self) -> str:
        return " ".join(repr(self.estimator).split())

    def settings(self) -> dict[str, Any]:
        return {"model": self.name}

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
            return _checked(estimator_stages(estimator).to(train.x.device), answers, train)
        except Unconvertible as error:
            return Foreign(scores, f"{self.name} {error}, so only its scores are stored.", None, None)


def _checked(stage: Stage, original: Callable[[Tensor], Tensor], train: Rows) -> Stage:
    rows = train.sample(CHECKED_ROWS)
    rows = torch.cat([rows, 0.63 * rows + 0.37 * rows.roll(1, dims=0)])  # blends lie near the boundaries
    stage = fold(stage)
    agreement = float((stage.map(rows).argmax(dim=1) == original(rows).argmax(dim=1)).float().mean())
    if agreement < AGREEMENT:
        raise Unconvertible(f"agrees with its conversion to stages on only {agreement:.1%} of rows")
    return stage


def _host(x: Tensor) -> np.ndarray:
    return x.cpu().numpy().astype(np.float64)


def _source(kind: Any) -> str:
    """A user's code, so that editing it makes a new run. A library's is known by its name."""
    name = f"{kind.__module__}.{kind.__qualname__}"
    if not name.startswith(("torch.", "sklearn.")):
        with suppress(OSError, TypeError):
            return digest(inspect.getsource(kind))
        # Classes typed into a notebook or a prompt have no file.
        codes = (
            [f.__code__ for f in (kind, *vars(kind).values()) if hasattr(f, "__code__")]
            if hasattr(kind, "__dict__")
            else []
        )
        return digest(name, [(c.co_code.hex(), c.co_names, re.sub(r" at 0x\w+", "", repr(c.co_consts))) for c in codes])
    return name


def _parameters(value: Any) -> Any:
    if hasattr(value, "get_params") and not isinstance(value, type):
        defaults = {name: repr(p.default) for name, p in inspect.signature(type(value)).parameters.items()}
        changed = {key: own for key, own in value.get_params(deep=False).items() if repr(own) != defaults.get(key)}
        return {"": _source(type(value)), **_parameters(changed)}
    if isinstance(value, dict):
        return {str(key): _parameters(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_parameters(item) for item in value]
    return _source(value) if inspect.isfunction(value) else re.sub(r" at 0x\w+", "", repr(value))
