"""An estimator's settings, or any other object's contents, as JSON that differs whenever they do."""

import inspect
import re
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from ecc.convert import sklearn_private
from ecc.convert.fingerprint.code import code_digest, qualified_name
from ecc.data.core import digest


def parameters_of(value: Any, fitted: bool = False, within: tuple[int, ...] = ()) -> Any:
    """An estimator is known by its settings or, once `fitted` or inside a FrozenEstimator, by all that it holds.

    `within` is the ids of the objects that hold `value`, so that a cycle ends.
    """
    if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
        return repr(value)
    if id(value) in within:
        return f"cycle {within.index(id(value))}"
    of = partial(parameters_of, fitted=fitted or is_frozen(value), within=(*within, id(value)))
    if isinstance(value, dict):
        return {_key(key): of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(of, value)]
    if isinstance(value, set | frozenset):
        return sorted(map(of, value), key=repr)
    if isinstance(value, np.ndarray | torch.Tensor):
        return _array(value, of)
    if isinstance(value, type | FunctionType):
        return code_digest(value)
    if is_frozen(value):
        return {"": "frozen", "contents": digest(of(value.estimator))}
    if hasattr(value, "get_params") and not fitted:
        return {"": code_digest(type(value)), **_changed_settings(value, of)}
    return {"": code_digest(type(value)), "contents": digest(of(_contents(value)))}


def is_frozen(estimator: Any) -> bool:
    """By name, since importing scikit-learn takes seconds that a run without it should not pay."""
    return any(kind.__name__ == "FrozenEstimator" for kind in type(estimator).__mro__)


def _key(key: Any) -> str:
    """Keeps the text "1" apart from the number 1."""
    return key if isinstance(key, str) and key.isidentifier() and key not in ("True", "False", "None") else repr(key)


def _changed_settings(estimator: Any, of: Any) -> dict[str, Any]:
    signature = inspect.signature(type(estimator)).parameters
    defaults = {name: of(parameter.default) for name, parameter in signature.items()}
    changed = {name: own for name, own in of(estimator.get_params(deep=False)).items() if own != defaults.get(name)}
    if output := sklearn_private.output_config(estimator):
        changed["set_output"] = of(output)
    return changed


def _array(values: Any, of: Any) -> Any:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        values = (values.double() if values.is_floating_point() else values).numpy()
    if values.dtype.names:  # field by field, since the padding between them holds arbitrary bytes
        return {name: _array(values[name], of) for name in values.dtype.names}
    return digest(of(values.tolist()) if values.dtype.hasobject else np.asarray(values))


def _contents(value: Any) -> Any:
    """What pickle would save of an object, less the state that changes when it is merely used."""
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, ModuleType):
        return value.__name__
    if hasattr(value, "to_numpy"):  # pandas, whose layout in memory depends on how a frame was built
        return value.to_numpy(), getattr(value, "axes", None)
    if hasattr(value, "get_tree_stats"):  # a neighbour index counts its queries, and its estimator holds its rows
        return None
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # a SciPy distribution holds NumPy's global generator
        return qualified_name(type(value.dist)), value.args, value.kwds
    try:
        saved = value.__reduce_ex__(4)
    except TypeError:
        return re.sub(r" at 0x\w+", "", repr(value))
    return saved if isinstance(saved, str) else [*saved[:3], *(list(items or ()) for items in saved[3:5])]
