"""How much memory a value keeps alive."""

import gc
import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

TENSOR_HEADER = 128  # bytes, about
LONG_LIST = 256  # of a longer list, such as a booster's trees, only about this many items are weighed


def held_bytes(value: object) -> int:
    """Counts everything that `value` refers to, however indirectly, and each thing once.

    A view counts as the whole array behind it. An object states memory that Python cannot see as its `nbytes`.
    """
    seen: dict[int, Any] = {}  # keeps each alive, so that no other takes its id
    waiting: list[tuple[Any, float]] = [(value, 1.0)]  # each with the number of its like that it stands for
    total = 0.0
    while waiting:
        item, weight = waiting.pop()
        if id(item) in seen or isinstance(item, type | ModuleType):
            continue
        seen[id(item)] = item
        total += weight * _own_bytes(item)
        parts = _parts(item)
        if isinstance(item, list) and len(parts) > LONG_LIST:
            parts = parts[:: len(parts) // LONG_LIST]
            weight *= len(item) / len(parts)
        waiting += [(part, weight) for part in parts]
    return round(total)


def _own_bytes(item: Any) -> int:
    if isinstance(item, torch.UntypedStorage):
        return item.nbytes()
    if isinstance(item, torch.Tensor):
        return TENSOR_HEADER
    if isinstance(item, np.ndarray):
        return sys.getsizeof(item)  # with its values, unless they belong to its base
    return sys.getsizeof(item) + (item.nbytes if _states_its_size(item) else 0)


def _states_its_size(item: object) -> bool:
    return hasattr(item, "__dict__") and isinstance(getattr(item, "nbytes", None), int)


def _parts(item: Any) -> list[Any]:
    if isinstance(item, torch.Tensor):
        return [item.untyped_storage()] if item.layout == torch.strided else []
    if isinstance(item, np.ndarray):
        return [item.base]
    if isinstance(item, FunctionType):  # its module's globals live on without it
        return [item.__closure__, item.__defaults__]
    return gc.get_referents(item)
