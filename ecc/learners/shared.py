"""Work that several fits need, such as principal axes or a teacher's logits, kept so that it is done once."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from torch import nn

MOST_BYTES, MOST_ITEMS = 2**30, 256
Progress = Callable[[float], None]  # is told the share done


@dataclass(frozen=True)
class _Kept:
    value: Any
    seconds: float  # that it took to make
    size: int


class SharedWork:
    """A sweep has one for all its jobs, and a lone run its own. What was used least recently makes way."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        # See networks/together.py.
        self.rehearsing, self.ready = False, dict[Hashable, tuple[Any, float]]()

    def get(self, key: Hashable, make: Callable[[], Any]) -> tuple[Any, float]:
        """The value, and the seconds that were saved by not making it again."""
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key].value, self._kept[key].seconds
        start = time.perf_counter()
        value = make()
        self._kept[key] = _Kept(value, time.perf_counter() - start, _size(value))
        while sum(kept.size for kept in self._kept.values()) > MOST_BYTES or len(self._kept) > MOST_ITEMS:
            self._kept.popitem(last=False)
        return value, 0.0

    def clear(self) -> None:
        self._kept.clear()
        self.ready.clear()


def _size(value: Any) -> int:
    if hasattr(value, "nbytes"):
        return value.nbytes
    if isinstance(value, nn.Module):
        return _size(list(value.state_dict().values()))
    if is_dataclass(value) and not isinstance(value, type):
        return _size([getattr(value, field.name) for field in fields(value)])
    if isinstance(value, tuple | list):
        return sum(map(_size, value))
    return 0
