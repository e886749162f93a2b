"""Work that several fits need, such as principal axes or a teacher's logits, kept so that it is done once."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from ecc.learners.held_bytes import held_bytes

MOST_BYTES = 2**30  # for all of a machine's workers together
MOST_ITEMS = 256
Progress = Callable[[float], None]  # is told the share done


@dataclass
class _Kept:
    value: Any
    seconds: float  # that it took to make
    size: int
    used: bool = True  # by the job under way


class SharedWork:
    """A cache of such work, from which the least recently used value makes way. A sweep has one for all its jobs.

    Each of a machine's `workers` has a cache, and they split `total_bytes` evenly. One value that is larger than that
    share, such as many images with their copies, may stay while every job uses it, since those jobs need it anyway.
    """

    def __init__(self, workers: int = 1, total_bytes: int = MOST_BYTES) -> None:
        self.workers = workers
        self.most_bytes = total_bytes // workers
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        self.networks: dict[Hashable, tuple[Any, float]] = {}  # the layers that `fit_many` trained, and their seconds

    def get(self, key: Hashable, make: Callable[[], Any], size: int = 0) -> tuple[Any, float]:
        """Returns the value, and the seconds that were saved by not making it again.

        If its `size` in bytes is known beforehand, room is made first.
        """
        self._weigh_the_latest()
        if kept := self._kept.get(key):
            self._kept.move_to_end(key)
            kept.used = True
            return kept.value, kept.seconds
        self._make_room(size)
        start = time.perf_counter()
        value = make()
        kept = _Kept(value, time.perf_counter() - start, held_bytes(value))
        self._make_room(kept.size)
        self._kept[key] = kept
        return value, 0.0

    def end_job(self) -> None:
        """Lets go of a value beyond the bound, unless this job used it."""
        self._weigh_the_latest()
        for key, kept in list(self._kept.items()):
            if kept.size > self.most_bytes and not kept.used:
                del self._kept[key]
            kept.used = False

    def clear(self) -> None:
        self._kept.clear()
        self.networks.clear()

    def _weigh_the_latest(self) -> None:
        """Measures the last value that was handed out again, since it may have grown, as a booster does."""
        if self._kept:
            key, kept = self._kept.popitem()
            kept.size = max(kept.size, held_bytes(kept.value))
            self._make_room(kept.size)
            self._kept[key] = kept

    def _make_room(self, size: int) -> None:
        """Drops old values until one more of so many bytes fits."""
        if size > self.most_bytes:
            for key in [key for key, kept in self._kept.items() if kept.size > self.most_bytes]:
                del self._kept[key]
            return
        total = size + sum(kept.size for kept in self._kept.values() if kept.size <= self.most_bytes)
        while total > self.most_bytes or len(self._kept) >= MOST_ITEMS:
            oldest = next(key for key, kept in self._kept.items() if kept.size <= self.most_bytes)
            total -= self._kept.pop(oldest).size
