"""How much memory a value keeps alive."""

import gc
import sys
from types import FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np
import torch

TENSOR_HEADER = 128  # bytes, about
UNWEIGHED = type, ModuleType, bool, NoneType  # these live on without the value
LONG_LIST = 256  # of a longer list, such as a booster's trees, only about this many items are weighed


def held_bytes(value: object) -> int:
    """Counts everything that `value` refers to, however indirectly, and each thing once.

    A view counts as the whole array behind it. An object states memory that Python cannot see as its `nbytes`.
    """
    seen: dict[int, Any] = {}  # keeps each alive, so that no other takes its id
    waiting: list[tuple[Any, float]] = [(value, 1.0)]  # each with the number of its like that it stands for
    total = 0.0
    while waiting:
        held, weight = waiting.pop()
        if id(held) in seen or isinstance(held, UNWEIGHED):
            continue
        seen[id(held)] = held
        total += weight * _direct_bytes(held)
        parts = _parts(held)
        if isinstance(held, list) and len(parts) > LONG_LIST:
            parts = parts[:: len(parts) // LONG_LIST]
            weight *= len(held) / len(parts)
        waiting += [(part, weight) for part in parts]
    return round(total)


def _direct_bytes(held: Any) -> int:
    """Returns the bytes of the object itself, without those of what it refers to."""
    if isinstance(held, torch.UntypedStorage):
        return held.nbytes()
    if isinstance(held, torch.Tensor):
        return TENSOR_HEADER
    if isinstance(held, np.ndarray):
        return sys.getsizeof(held)  # with its values, unless they belong to its base
    return sys.getsizeof(held) + (held.nbytes if _states_its_size(held) else 0)


def _states_its_size(held: object) -> bool:
    return hasattr(held, "__dict__") and isinstance(getattr(held, "nbytes", None), int)


def _parts(held: Any) -> list[Any]:
    """Lists the objects that this one keeps alive."""
    if isinstance(held, torch.Tensor):
        return [held.untyped_storage()] if held.layout == torch.strided else []
    if isinstance(held, np.ndarray):
        return [held.base]
    if isinstance(held, torch.nn.Module):  # it has a dozen empty tables of hooks, which take long to weigh
        return [part for part in vars(held).values() if not isinstance(part, dict | set) or part]
    if isinstance(held, FunctionType):  # its module's globals live on without it
        return [held.__closure__, held.__defaults__]
    return gc.get_referents(held)
