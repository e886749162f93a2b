"""What tells one of a user's models from another: its code and its settings."""

import inspect
import re
from contextlib import suppress
from typing import Any

import numpy as np

from ecc.data.core import digest


def code_digest(kind: Any) -> str:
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


def parameters_of(value: Any) -> Any:
    if hasattr(value, "get_params") and not isinstance(value, type):
        defaults = {name: repr(p.default) for name, p in inspect.signature(type(value)).parameters.items()}
        changed = {key: own for key, own in value.get_params(deep=False).items() if repr(own) != defaults.get(key)}
        return {"": code_digest(type(value)), **parameters_of(changed)}
    if isinstance(value, dict):
        return {str(key): parameters_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [parameters_of(item) for item in value]
    return code_digest(value) if inspect.isfunction(value) else re.sub(r" at 0x\w+", "", repr(value))
