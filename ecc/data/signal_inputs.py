"""A new log as the windows that a trained model takes, each with its times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ecc.data.core import Schema
from ecc.data.logs import Cutter, Stretch, recordings
from ecc.data.readers.audio import SUFFIXES
from ecc.data.readers.cells import Cells, Reading
from ecc.data.readers.memory import from_array, from_frame
from ecc.data.ready_windows import window_rows
from ecc.data.signals import as_trained, read_logs
from ecc.errors import require

BLOCK_VALUES = 2**22  # in the windows that are labelled at once
Chunks = Iterator[tuple[np.ndarray, Cells]]


class SignalReader:
    """The counterpart of `InputReader` for a model of signals."""

    def __init__(self, schema: Schema, reading: Reading) -> None:
        assert schema.signal
        self.schema, self.signal, self.reading = schema, schema.signal, reading
        reading.expected = schema.header

    def from_memory(self, rows: Any) -> np.ndarray:
        """A data frame is a log, and an array holds windows."""
        if hasattr(rows, "columns"):
            return np.concatenate([x for x, _ in self._logs([from_frame(rows)], "the data frame", False)])
        return window_rows(from_array("the rows", rows), self.signal)

    def from_file(self, path: Path) -> Chunks:
        require(path.suffix.lower() not in SUFFIXES, f"{path} is sound, but this model was not trained on data=audio.")
        files = read_logs(path, self.reading)
        flat = not files[0].named and len(files[0].names) == np.prod(self.signal.shape)
        if files[0].image_shape or flat:
            yield window_rows(files[0], self.signal), files[0]
        else:
            yield from self._logs(files, path.name, path.is_dir())

    def _logs(self, files: Sequence[Cells], source: str, several: bool) -> Chunks:
        cutter = Cutter(self.signal, self.reading)
        for cells in map(self._as_trained, files):
            if self.signal.time not in (None, *cells.names):
                self.reading.warn(
                    f'{cells.source} has no "{self.signal.time}", so its gaps and its rate are not known.'
                )
            for recording in recordings(cells, self.signal, self.reading):
                for stretch in cutter.stretches(recording):
                    yield from self._windows(stretch, cells, several)
        cutter.report(source)

    def _as_trained(self, cells: Cells) -> Cells:
        """Windows that came as arrays gave their channels no names, so a log's columns are those in their order."""
        if self.schema.header:
            return as_trained(cells, self.schema)
        names = [channel.name for channel in self.signal.channels]
        wrong = f"{cells.source} has {len(cells.names)} columns, but the model takes {len(names)} channels and no more."
        require(len(cells.names) == len(names), wrong)
        return replace(cells, names=names)

    def _windows(self, stretch: Stretch, cells: Cells, several: bool) -> Chunks:
        """`start` and `end` are the times of a window's first and last readings, or their rows from 0."""
        signal, windows = self.signal, stretch.windows(self.signal)
        for block in self.blocks(len(windows)):
            first, last = (stretch.rows[block * signal.hop + offset] for offset in (0, signal.window - 1))
            times = cells[signal.time] if signal.time and signal.time in cells.names else pa.array(range(len(cells)))
            shown = {"file": pa.array([cells.source] * len(block))} if several else {}
            shown |= {key: cells[key].take(first) for key in (signal.group, signal.recording) if key in cells.names}
            shown |= {"start": times.take(first), "end": times.take(last)}
            others = {name: column.take(first) for name, column in zip(cells.names, cells.columns)}
            yield windows[block].reshape(len(block), -1), window_cells(cells.source, shown, others)

    def blocks(self, windows: int) -> list[np.ndarray]:
        """Splits so many windows into the blocks that are labelled at once."""
        blocks = min(windows, windows * int(np.prod(self.signal.shape)) // BLOCK_VALUES + 1)
        return np.array_split(np.arange(windows), blocks)


def window_cells(source: str, shown: dict[Any, Any], others: dict[str, Any]) -> Cells:
    columns = others | shown
    return Cells(source, list(columns), list(columns.values()), np.arange(len(shown["start"])), shown=tuple(shown))
