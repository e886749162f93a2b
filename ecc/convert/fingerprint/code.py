"""A digest of a user's class or function, so that changing it makes a new run.

It is taken from the bytecode, which is what runs: a notebook has no source file, and a file may have been edited
since it was imported. Comments, docstrings and line numbers are no part of it.
"""

import dis
import inspect
import re
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cached_property, lru_cache, partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from ecc.data.core import digest

_KNOWN_BY_NAME = {"ecc", "torch", "sklearn", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages())
_PLAIN = (type(None), Number, str, bytes, range, Enum, PurePath, re.Pattern, np.generic, torch.dtype)
# Members that change no result. Python or `dataclass` writes most of them, and their text lists every field.
_BOOKKEEPING = frozenset(
    """__module__ __doc__ __slots__ __match_args__ __firstlineno__ __static_attributes__ __abstractmethods__
    __repr__ __eq__ __hash__ __lt__ __le__ __gt__ __ge__ __setattr__ __delattr__ __getstate__ __setstate__
    __replace__ traits name headline revision""".split()
)
_READS_EVERY_FIELD = {"asdict", "astuple", "fields", "vars", "getattr", "__dict__"}


def code_digest(code: Any) -> str:
    """For a class or a function. One of ours, or of a library that we depend on, is known by its name alone."""
    if _package(code) in _KNOWN_BY_NAME:
        return qualified_name(code)
    reader = _Reader(code.__module__)
    return digest(reader.describe(code), reader.defaults_in_use())


def qualified_name(code: Any) -> str:
    return f"{getattr(code, '__module__', None)}.{getattr(code, '__qualname__', None) or code.__name__}"


class _Reader:
    """Follows code to the user's other code and to the constants that it uses, and describes all as JSON."""

    def __init__(self, module: str) -> None:
        self.module = module  # where the reading starts
        self.seen: list[Any] = []
        self.names: set[str] = set()  # every global and attribute that the code so far names

    def describe(self, value: Any) -> Any:
        """None for a mutable value, such as a list. Running the code may change it, so it identifies nothing."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple | frozenset):
            items = [*map(self.describe, value if isinstance(value, tuple) else sorted(value, key=repr))]
            return [type(value).__name__, items]
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if is_dataclass(value) and value.__dataclass_params__.frozen:  # type: ignore[union-attr]
            return self.describe((type(value), *(getattr(value, field.name) for field in fields(value))))
        if (wrapped := _wrapped(value)) is not None:
            return self.describe(wrapped)
        if isinstance(value, ModuleType):
            return value.__name__
        return qualified_name(value) if callable(value) and hasattr(value, "__name__") else None

    def defaults_in_use(self) -> list[Any]:
        """The defaults of dataclass fields that some code reads, so that adding an unread field changes nothing."""
        found = []
        for kind in [own for own in self.seen if isinstance(own, type) and is_dataclass(own)]:
            inherited = {f.name for b in kind.__mro__ if is_dataclass(b) and not self._follows(b) for f in fields(b)}
            for field in [own for own in fields(kind) if own.compare and own.name in inspect.get_annotations(kind)]:
                if field.name in self.names | inherited or self.names & _READS_EVERY_FIELD:
                    default = field.default if field.default_factory is MISSING else field.default_factory()
                    found.append([field.name, self.describe(_frozen(default))])
        return found

    def _follows(self, code: Any) -> bool:
        """The user's own code is followed. An installed package may be huge, so only the first module of one is."""
        package = _package(code)
        path = getattr(sys.modules.get(package), "__file__", None) or ""
        first = getattr(code, "__module__", None) == self.module
        return package not in _KNOWN_BY_NAME and (first or not path.startswith(_INSTALLED))

    def _definition(self, code: Any) -> Any:
        if not self._follows(code) or any(code is other for other in self.seen):
            return qualified_name(code)
        self.seen.append(code)
        return [qualified_name(code), self._class(code) if isinstance(code, type) else self._function(code)]

    def _class(self, kind: type) -> Any:
        skipped = _BOOKKEEPING | {field.name for field in fields(kind)} if is_dataclass(kind) else _BOOKKEEPING
        members = {name: own for name, own in vars(kind).items() if name not in skipped and not _is_generated(own)}
        methods = [own.__code__ for own in members.values() if isinstance(own, FunctionType)]
        counters = {name for code in methods for name in _operands(code, "STORE_ATTR")}
        described = {name: self.describe(members[name]) for name in sorted(members.keys() - counters)}
        return [self.describe(kind.__bases__), {name: own for name, own in described.items() if own is not None}]

    def _function(self, function: FunctionType) -> Any:
        code = function.__code__
        names = _operands(code, "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")
        self.names |= names
        outer = dict(_outer_values(function))
        for module in [own for own in outer.values() if isinstance(own, ModuleType) and self._follows(own)]:
            outer |= {f"{module.__name__}.{name}": vars(module)[name] for name in names & vars(module).keys()}
        defaults = _frozen(function.__defaults__), _frozen(function.__kwdefaults__)
        return [_bytecode(code), self.describe(defaults), {name: self.describe(outer[name]) for name in sorted(outer)}]


def _package(code: Any) -> str:
    if isinstance(code, ModuleType):
        return code.__name__.partition(".")[0]
    module = code.__module__ or ""
    package = module.partition(".")[0]
    # What `exec` or `make_dataclass` defines may claim a standard module that does not have it.
    claimed = package in sys.stdlib_module_names and not hasattr(
        sys.modules.get(module), code.__qualname__.split(".")[0]
    )
    return "" if claimed else package


def _is_generated(member: Any) -> bool:
    """Whether `dataclass` wrote this method."""
    return isinstance(member, FunctionType) and member.__code__.co_qualname.startswith("__create_fn__")


def _wrapped(value: Any) -> Any:
    """What a property, a partial call, a method or a cache stands for."""
    match value:
        case property():
            return value.fget
        case cached_property():
            return value.func
        case partial():
            return value.func, value.args, _frozen(value.keywords)
        case MethodType():
            return value.__func__, value.__self__
    return getattr(value, "__wrapped__", None) if callable(value) or isinstance(value, classmethod) else None


def _frozen(value: Any) -> Any:
    """A list or a dict of settings as a tuple, so that it is described."""
    if isinstance(value, dict):
        return tuple(sorted(value.items(), key=lambda item: repr(item[0])))
    return tuple(value) if isinstance(value, list) else value


def _outer_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals and the closure's variables that a function reads, less those that it assigns, such as a counter."""
    code = function.__code__
    assigned = _operands(code, "STORE_GLOBAL", "STORE_DEREF")
    for name in (_operands(code, "LOAD_GLOBAL") - assigned) & function.__globals__.keys():
        yield name, function.__globals__[name]
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        if name not in assigned:
            with suppress(ValueError):  # the variable has no value yet
                yield name, cell.cell_contents


@lru_cache(maxsize=4096)
def _operands(code: CodeType, *instructions: str) -> frozenset[str]:
    """The names that these instructions take, in `code` and in the functions that it defines."""
    nested = [_operands(own, *instructions) for own in code.co_consts if isinstance(own, CodeType)]
    return frozenset(step.argval for step in dis.get_instructions(code) if step.opname in instructions).union(*nested)


@lru_cache(maxsize=4096)
def _bytecode(code: CodeType) -> str:
    def operand(step: dis.Instruction) -> Any:
        # `dis` does not look up the names of a call's keywords in every version of Python.
        value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(value, CodeType):
            return _bytecode(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    return digest([(step.opname, operand(step)) for step in dis.get_instructions(code)], code.co_varnames)
