"""A digest of a user's class or function, so that editing it makes a new run.

The user's code is known by its bytecode, and by every constant, function and class that it names, in the same way.
A library's code is known by its name. Mutable values, such as a global list, are left out, since running may change
them.

The source text would not do: a notebook's class has none, and a file may have been edited since it was imported.
"""

import dis
import re
import site
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from enum import Enum
from functools import cache, cached_property, partial
from numbers import Number
from operator import attrgetter
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from ecc.data.core import digest

_DEPENDENCIES = {"ecc", "torch", "sklearn", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
_SITE_PACKAGES = (*site.getsitepackages(), site.getusersitepackages())
_CONSTANTS = (type(None), Number, str, bytes, range, slice, Enum, PurePath, re.Pattern, np.generic, torch.dtype)


def code_digest(definition: Any) -> str:
    """Returns text that changes whenever this class or function is edited."""
    return _library_name(definition) or digest(_CodeDescriber().describe(definition))


def qualified_name(definition: Any) -> str:
    """Returns its module and its name, but no function around it, which is lost when a class is sent to a worker."""
    name = getattr(definition, "__qualname__", None) or definition.__name__
    return f"{getattr(definition, '__module__', None)}.{name.rpartition('<locals>.')[2]}"


class _CodeDescriber:
    """Describes code, and all that it names, as JSON."""

    def __init__(self) -> None:
        self.visited: set[Any] = set()  # so that code which names itself is described once

    def describe(self, value: Any, attributes: frozenset[str] = frozenset()) -> Any:
        """Returns None for a mutable value. Of a module, only the `attributes` are described."""
        match value:
            case _ if isinstance(value, _CONSTANTS):
                return repr(value)
            case tuple():
                return [self.describe(element) for element in value]
            case frozenset():
                return sorted(map(self.describe, value), key=repr)
            case type() | FunctionType():
                return _library_name(value) or self._definition(value)
            case CodeType():
                instructions = value.co_code.hex(), value.co_exceptiontable.hex()
                return self.describe((instructions, value.co_consts, value.co_names, value.co_varnames))
            case ModuleType():
                return self._module(value, attributes)
            case property():
                return self.describe(value.fget)
            case cached_property():
                return self.describe(value.func)
            case partial():
                return [self.describe((value.func, value.args)), self._namespace(value.keywords)]
            case MethodType():
                return self.describe((value.__func__, value.__self__))
            case _ if _is_frozen_dataclass(value):
                return self.describe((type(value), *(getattr(value, field.name) for field in fields(value))))
            case _ if isinstance(value, classmethod) or (callable(value) and hasattr(value, "__wrapped__")):
                return self.describe(value.__wrapped__)
            case _ if callable(value) and hasattr(value, "__name__"):  # compiled, such as torch.relu
                return qualified_name(value)
        return None

    def _definition(self, definition: type | FunctionType) -> Any:
        if definition in self.visited:
            return qualified_name(definition)
        self.visited.add(definition)
        body = self._class(definition) if isinstance(definition, type) else self._function(definition)
        return [qualified_name(definition), body]

    def _class(self, kind: type) -> Any:
        # Python's notes on a class, such as its __firstlineno__, change no result.
        members = {name: member for name, member in vars(kind).items() if callable(member) or not name.startswith("__")}
        return [self.describe(kind.__bases__), self._namespace(members)]

    def _function(self, function: FunctionType) -> Any:
        attributes = frozenset(name for code in _with_nested(function.__code__) for name in code.co_names)
        return [
            self.describe((function.__code__, function.__defaults__)),
            self._namespace(function.__kwdefaults__ or {}),
            self._namespace(_outer_values(function), attributes),
        ]

    def _module(self, module: ModuleType, attributes: frozenset[str]) -> Any:
        if _is_dependency(module) or _is_installed(module) or (module, attributes) in self.visited:
            return module.__name__
        self.visited.add((module, attributes))
        return self._namespace({name: vars(module)[name] for name in attributes & vars(module).keys()}, attributes)

    def _namespace(self, values: Mapping[str, Any], attributes: frozenset[str] = frozenset()) -> dict[str, Any]:
        described = {name: self.describe(values[name], attributes) for name in sorted(values)}
        return {name: description for name, description in described.items() if description is not None}


def _is_frozen_dataclass(value: Any) -> bool:
    return hasattr(type(value), "__dataclass_params__") and value.__dataclass_params__.frozen


def _outer_values(function: FunctionType) -> dict[str, Any]:
    """Returns the globals and the closure's variables that a function reads."""
    names = _global_names(function.__code__) & function.__globals__.keys()
    values = {name: function.__globals__[name] for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # the variable has no value yet
            values[name] = cell.cell_contents
    return values


@cache
def _global_names(outermost: CodeType) -> frozenset[str]:
    instructions = (instruction for code in _with_nested(outermost) for instruction in dis.get_instructions(code))
    return frozenset(instruction.argval for instruction in instructions if instruction.opname == "LOAD_GLOBAL")


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    """Yields a function's code, and that of the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _library_name(definition: Any) -> str | None:
    """Returns the name of a class or function that can be imported from a library, and None for any other.

    An installed package that we do not depend on may be the user's, so a digest of the file is added to the name.
    """
    module = sys.modules.get(definition.__module__)
    if module is None or not _is_importable(definition, module):
        return None
    if _is_dependency(module):
        return qualified_name(definition)
    if _is_installed(module):
        return f"{qualified_name(definition)} {_file_digest(module.__file__)}"
    return None


def _is_importable(definition: Any, module: ModuleType) -> bool:
    """Tells whether its name leads to it. That is not so for a closure, or for what `make_dataclass` made."""
    with suppress(AttributeError):
        return attrgetter(definition.__qualname__)(module) is definition
    return False


def _is_dependency(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in _DEPENDENCIES


def _is_installed(module: ModuleType) -> bool:
    return (getattr(module, "__file__", None) or "").startswith(_SITE_PACKAGES)


@cache
def _file_digest(path: str) -> str:
    return digest(np.fromfile(path, np.uint8))
