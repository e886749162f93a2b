"""From a config to its data and its learner."""

import json
import pkgutil
import types
import typing
from dataclasses import is_dataclass, replace
from functools import cache
from typing import Any

import torch

from ecc.data import Data
from ecc.data.splits import Splitting
from ecc.errors import EccError, one_of, require
from ecc.learners import Augmented, Integer, Learner, Pipeline, Quantised
from ecc.learners.convert.learners import as_learner
from ecc.learners.descent import seeded
from ecc.sweeps.configs import Config

_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "null"}


class DataSets:
    """Loads a data set once for all the configs that differ at most in data.per_class."""

    def __init__(self) -> None:
        self._loaded: dict[str, Data | EccError] = {}

    def __call__(self, settings: Config) -> Data:
        key = json.dumps({name: value for name, value in settings.items() if name != "per_class"})
        if key not in self._loaded:
            try:
                self._loaded[key] = instantiate(json.loads(key), "data")
            except EccError as error:  # kept too, so that a failed download is not tried again for every job
                self._loaded[key] = error
        if isinstance(data := self._loaded[key], EccError):
            raise data
        return with_per_class(data, settings.get("per_class"))


def with_per_class(data: Data, per_class: int | None) -> Data:
    """Unless it has that setting already."""
    checked = Splitting(per_class=per_class).per_class
    return replace(data, variant={"per_class": checked, **data.variant}) if checked else data


def learner_of(config: Config) -> Learner:
    learner = as_learner(instantiate(config["model"], "model"))
    if config["features"]:
        learner = Pipeline(instantiate(config["features"], "features"), learner)
    copies = Augmented.copies if config["augment"] is True else config["augment"] or 0
    require(isinstance(copies, int), f"augment={copies} must be a whole number of copies, true or false.")
    if copies or config["teacher"]:
        teacher = as_learner(instantiate(config["teacher"], "teacher")) if config["teacher"] else None
        learner = Augmented(learner, copies, teacher)
    one_of("arithmetic", config["arithmetic"], ["float", "int"])
    one_of("bits", config["bits"], [32, 8, 4, 2])
    if config["arithmetic"] == "int":
        return Integer(learner, min(config["bits"], 8))
    require(config["bits"] >= 8, f"bits={config['bits']} needs arithmetic=int. With floats, weights have 32 or 8 bits.")
    return Quantised(learner) if config["bits"] == 8 else learner


def instantiate(node: Any, key: str) -> Any:
    """Builds what `_target_` names. Unlike Hydra's own, it checks settings' types and needs no Hydra."""
    if isinstance(node, list):
        return [instantiate(item, key) for item in node]
    if not isinstance(node, dict):
        return node
    settings = {name: instantiate(value, name if name == "kernel" else f"{key}.{name}") for name, value in node.items()}
    if (path := settings.pop("_target_", None)) is None:
        return settings
    try:
        target, arguments = pkgutil.resolve_name(path), settings.pop("_args_", [])
    except (ImportError, AttributeError, ValueError) as error:
        raise EccError(f"{key} names {path}, which cannot be imported: {error}") from None
    settings = {name: _checked(f"{key}.{name}", value, _hints(target).get(name)) for name, value in settings.items()}
    try:
        with seeded(0, torch.device("cpu")):  # a user's module draws its first weights here
            return target(*arguments, **settings)
    except TypeError as error:
        raise EccError(f"The settings of {key} do not fit {path}: {error}") from None


@cache
def _hints(target: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(target) if is_dataclass(target) else {}
    except NameError:
        return {}


def _checked(key: str, value: Any, hint: Any) -> Any:
    value = tuple(value) if isinstance(value, list) and hint else value
    options = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
    lists = [typing.get_args(option)[0] for option in options if typing.get_origin(option) is tuple]
    if not all(option in _KINDS or typing.get_origin(option) is tuple for option in options):
        return value
    if isinstance(value, tuple) and lists:
        return tuple(_checked(key, item, lists[0]) for item in value)
    if isinstance(value, float) and value.is_integer() and int in options:
        return int(value)
    fits = (type(value) in options or (type(value) is int and float in options)) and value == value
    kinds = " or ".join(_KINDS.get(option, "a list") for option in options)
    require(fits and value not in (float("inf"), float("-inf")), f"{key}={value} must be {kinds}.")
    return value
