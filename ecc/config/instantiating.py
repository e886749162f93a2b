"""Building what a config's `_target_` names. Only a user's own code makes it import torch."""

import math
import pkgutil
import types
import typing
from contextlib import AbstractContextManager, nullcontext
from dataclasses import is_dataclass
from functools import cache
from typing import Any

from ecc.errors import EccError, require

_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "null"}


def instantiate(node: Any, key: str) -> Any:
    """Builds what `_target_` names. Unlike Hydra's own, it checks settings' types and needs no Hydra."""
    if isinstance(node, list):
        return [instantiate(element, key) for element in node]
    if not isinstance(node, dict):
        return node
    settings = {name: instantiate(value, name if name == "kernel" else f"{key}.{name}") for name, value in node.items()}
    if (path := settings.pop("_target_", None)) is None:
        return settings
    try:
        target = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise EccError(f"{key} names {path}, which cannot be imported: {error}") from None
    arguments = settings.pop("_args_", [])
    settings = {name: _checked(f"{key}.{name}", value, _hints(target).get(name)) for name, value in settings.items()}
    try:
        with nullcontext() if path.startswith("ecc.") else _seeded():
            return target(*arguments, **settings)
    except TypeError as error:
        raise EccError(f"The settings of {key} do not fit {path}: {error}") from None


def _seeded() -> AbstractContextManager[None]:
    """Seeds torch for a block, since a user's module draws its first weights as it is built."""
    import torch

    from ecc.learners.descent import seeded

    return seeded(0, torch.device("cpu"))


@cache
def _hints(target: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(target) if is_dataclass(target) else {}
    except NameError:
        return {}


def _checked(key: str, value: Any, hint: Any) -> Any:
    """Returns the value as the type that `hint` asks for, or refuses it. Only plain types and tuples are checked."""
    value = tuple(value) if isinstance(value, list) and hint else value
    options = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
    element_hints = [typing.get_args(option)[0] for option in options if typing.get_origin(option) is tuple]
    if not all(option in _KINDS or typing.get_origin(option) is tuple for option in options):
        return value
    if isinstance(value, tuple) and element_hints:
        return tuple(_checked(key, element, element_hints[0]) for element in value)
    if isinstance(value, float) and value.is_integer() and int in options:
        return int(value)
    if type(value) is int and float in options and int not in options:
        return float(value)  # as a search has it, so that the stored model is the same to the byte
    finite = not isinstance(value, float) or math.isfinite(value)
    kinds = " or ".join(_KINDS.get(option, "a list") for option in options)
    require(type(value) in options and finite, f"{key}={value} must be {kinds}.")
    return value
