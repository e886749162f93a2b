"""A learner written out as in Python, such as `Cascade(members=[Tree(leaves=12), LDC()])`.

The command line takes that for a model, features or a teacher, where no config has the settings. It is parsed, and
never run. Nothing here imports torch.
"""

import ast
import hashlib
import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from ecc.config.configs import CONF, Config
from ecc.config.presets import preset
from ecc.errors import EccError

SPELLED_GROUPS = "model", "features", "teacher"
WRAPPERS = "integer", "quantised", "augmented", "detector", "pipeline", "sampled"
YOURS = "Yours"  # Yours('DIGEST') is the estimator or module of the user's conf/model that has this digest
_CALL = re.compile(r"(\w+\.)+\w+\(|[A-Z]\w*\(")  # Hydra's own functions, such as range(), are in lower case


class NotSpellable(LookupError):
    """No command can name a part of a learner, such as a class that was defined in a notebook."""


@cache
def options(group: str) -> dict[str, Config]:
    """Returns our own configs of a group, by the name that a run's record has for each."""
    configs = {path.stem: preset(group, path.stem) for path in (CONF / group).glob("*.yaml")}
    return {name: config for name, config in configs.items() if config}


def digest_of(identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]


def spelled(identity: Any) -> str:
    """Writes out a learner, or one of its settings, from the identity in a run's record."""
    if isinstance(identity, list):
        return f"[{', '.join(map(spelled, identity))}]"
    if not isinstance(identity, dict):
        return repr(identity)
    settings = identity["settings"] if "code" in identity else identity
    if "" not in settings:  # a plain dictionary; a learner's identity has its name under the empty key
        entries = ", ".join(f"{key!r}: {spelled(value)}" for key, value in settings.items())
        return "{" + entries + "}"
    if settings[""] in ("estimator", "module"):
        return f"{YOURS}({digest_of(identity)!r})"
    if settings[""] == "pipeline":
        return f"Pipeline({', '.join(map(spelled, settings['steps']))})"
    arguments = ", ".join(f"{key}={spelled(value)}" for key, value in settings.items() if key)
    return f"{_class_name(settings[''])}({arguments})"


def _class_name(name: str) -> str:
    if name in WRAPPERS:
        return name.capitalize()
    for group in ("model", "features", "kernel"):
        if name in options(group):
            return options(group)[name]["_target_"].removeprefix("ecc.learners.")
    if "." not in name or name.startswith("__main__.") or "<" in name:
        raise NotSpellable(name)
    return name


def is_spelled(key: str, value: Any) -> bool:
    return key in SPELLED_GROUPS and isinstance(value, str) and bool(_CALL.match(value))


def config_of(key: str, text: str, find_yours: Callable[[str], Config]) -> Config:
    """Returns the config that builds the learner that is written out in `text`."""

    def read(node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return [read(element) for element in node.elts]
        if not isinstance(node, ast.Call):
            return ast.literal_eval(node)
        name = ast.unparse(node.func)
        arguments = [read(argument) for argument in node.args]
        if name == YOURS:
            return find_yours(*arguments)
        config = {"_target_": name if "." in name else f"ecc.learners.{name}"}
        config |= {str(keyword.arg): read(keyword.value) for keyword in node.keywords}
        return config | {"_args_": arguments} if arguments else config

    try:
        return read(ast.parse(text, mode="eval").body)
    except EccError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise EccError(f"{key}={text} cannot be read. Write a learner as in Python, such as Tree(leaves=12).") from None
