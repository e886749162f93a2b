"""An estimator's settings, or any other object's contents, as JSON that differs whenever they do."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from ecc.convert import sklearn_private
from ecc.convert.fingerprint.code import code_digest, qualified_name
from ecc.convert.parts import is_frozen
from ecc.data.core import digest

Describe = Callable[[Any], Any]
PICKLE_PROTOCOL = 4


def fingerprint(value: Any, fitted: bool = False, holders: tuple[int, ...] = ()) -> Any:
    """Describes an estimator by its settings, code by its digest, and any other object by what pickle would save.

    An estimator that is `fitted`, or is inside a FrozenEstimator, counts as any other object. `holders` are the ids of
    the objects that hold `value`, so that a cycle ends.
    """
    if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
        return repr(value)
    if id(value) in holders:
        return f"cycle {holders.index(id(value))}"
    describe = partial(fingerprint, fitted=fitted or is_frozen(value), holders=(*holders, id(value)))
    if isinstance(value, dict):
        return {_key(key): describe(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [describe(element) for element in value]
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=repr)
    if isinstance(value, np.ndarray | torch.Tensor):
        return _array(value, describe)
    if isinstance(value, type | FunctionType):
        return code_digest(value)
    if is_frozen(value):
        return {"": "frozen", "contents": digest(describe(value.estimator))}
    if hasattr(value, "get_params") and not fitted:
        return {"": code_digest(type(value)), **_changed_settings(value, describe)}
    return {"": code_digest(type(value)), "contents": digest(describe(_contents(value)))}


def _key(key: Any) -> str:
    """Spells a dict's key so that the text "1" stays apart from the number 1."""
    is_word = isinstance(key, str) and key.isidentifier() and key not in ("True", "False", "None")
    return key if is_word else repr(key)


def _changed_settings(estimator: Any, describe: Describe) -> dict[str, Any]:
    parameters = inspect.signature(type(estimator)).parameters
    defaults = {name: describe(parameter.default) for name, parameter in parameters.items()}
    settings = describe(estimator.get_params(deep=False))
    changed = {name: setting for name, setting in settings.items() if setting != defaults.get(name)}
    if output := sklearn_private.output_config(estimator):
        changed["set_output"] = describe(output)
    return changed


def _array(values: Any, describe: Describe) -> Any:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        values = (values.double() if values.is_floating_point() else values).numpy()
    if values.dtype.names:  # field by field, since the padding between them holds arbitrary bytes
        return {name: _array(values[name], describe) for name in values.dtype.names}
    return digest(describe(values.tolist()) if values.dtype.hasobject else np.asarray(values))


def _contents(value: Any) -> Any:
    """Returns what pickle would save of an object, less the state that changes when it is merely used."""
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
        recipe = value.__reduce_ex__(PICKLE_PROTOCOL)
    except TypeError:  # it cannot be pickled
        return re.sub(r" at 0x\w+", "", repr(value))
    if isinstance(recipe, str):  # the name of a global
        return recipe
    constructor_and_state = recipe[:3]
    list_and_dict_entries = [list(entries or ()) for entries in recipe[3:5]]
    return [*constructor_and_state, *list_and_dict_entries]
