"""What a costly front end gave for each window, kept for all trials, folds and workers of a search."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ecc.stages.base import Stage
from ecc.stages.hardware import tuned_for_cpu
from ecc.stages.saving import to_bytes

MOST_BYTES = 2**28  # beyond this, the older half is forgotten
PAGE_BYTES = 2**15
KEYS_AT_ONCE = 900  # older versions of SQLite take no more than 999 values in a statement
PATIENCE = 1  # seconds to wait for another worker's write

FrontEnd = Callable[[Tensor], Tensor]  # from windows to rows of int16


class FeatureMemory:
    """Rows of features in an SQLite file, each under a hash of its stage and its window.

    It only saves time. Whatever cannot be read or written, as on a full disk or on another machine, is worked out.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self._digests: WeakKeyDictionary[Stage, bytes] = WeakKeyDictionary()

    def features(self, stage: Stage, x: Tensor, work_out: FrontEnd) -> Tensor:
        keys = self._keys(stage, x)
        known = self._read(keys)
        missing = [place for place, key in enumerate(keys) if key not in known]
        if missing:
            new = {keys[place]: row.tobytes() for place, row in zip(missing, work_out(x[missing]).numpy())}
            self._write(new)
            known |= new
        return torch.frombuffer(bytearray().join(known[key] for key in keys), dtype=torch.int16).view(len(x), -1)

    def _keys(self, stage: Stage, x: Tensor) -> list[bytes]:
        if stage not in self._digests:
            self._digests[stage] = hashlib.sha256(to_bytes(stage)).digest()
        windows = np.ascontiguousarray((x if x.is_floating_point() else x.short()).numpy())
        return [self._digests[stage][:16] + hashlib.sha256(window).digest()[:16] for window in windows]

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.file, timeout=PATIENCE)) as connection, connection:
            connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute("CREATE TABLE IF NOT EXISTS windows (key BLOB UNIQUE, features BLOB)")
            yield connection

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        known: dict[bytes, bytes] = {}
        with suppress(sqlite3.Error), self._connected() as connection:
            for start in range(0, len(keys), KEYS_AT_ONCE):
                some = keys[start : start + KEYS_AT_ONCE]
                holes = ",".join("?" * len(some))
                known.update(connection.execute(f"SELECT key, features FROM windows WHERE key IN ({holes})", some))
        return known

    def _write(self, new: dict[bytes, bytes]) -> None:
        with suppress(sqlite3.Error), self._connected() as connection:
            [(pages,)] = connection.execute(
                "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
            )
            if pages * PAGE_BYTES > MOST_BYTES:
                connection.execute(
                    "DELETE FROM windows WHERE rowid <= (SELECT (MIN(rowid) + MAX(rowid)) / 2 FROM windows)"
                )
            connection.executemany("INSERT OR IGNORE INTO windows VALUES (?, ?)", new.items())


_memory: ContextVar[FeatureMemory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(memory: FeatureMemory | None) -> Iterator[None]:
    """Lets front ends use the memory within the block."""
    token = _memory.set(memory)
    try:
        yield
    finally:
        _memory.reset(token)


def remembered(stage: Stage, x: Tensor, work_out: FrontEnd) -> Tensor:
    """Returns `work_out(x)`, from the memory as far as there is one. A GPU is quicker at working it out."""
    memory = _memory.get()
    if memory is None or not len(x) or not tuned_for_cpu(x):
        return work_out(x)
    return memory.features(stage, x, work_out)
