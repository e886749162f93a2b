"""Trying a stored model on new labelled data."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecc.data.labelled import Labelled
from ecc.data.readers.cells import Reading
from ecc.data.separation import Unit
from ecc.data.signals.inputs import SignalReader
from ecc.data.tables.inputs import InputReader
from ecc.errors import require
from ecc.io.files import as_path
from ecc.runs.classifier import Model


@dataclass(frozen=True, eq=False)
class Tried:
    """A model's scores on all the labelled rows of an input. `notes` and `warnings` say how that was read."""

    model: Model
    scores: np.ndarray
    labels: np.ndarray
    unit: Unit
    units: np.ndarray | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def try_on(
    model: Model,
    input: Any,
    label: str | None,
    group: str | None,
    pixels: tuple[float, ...] | None,
    file_format: dict[str, Any],
) -> Tried:
    """Reads the input chunk by chunk, and keeps only the scores, so that a large one fits in memory."""
    reading = Reading(**file_format, prefix="")
    far = model.far_values()
    scores = []
    labels = []
    units = []
    unit: Unit = "row"
    for chunk in _chunks(model, model.reader(reading, pixels), input, label, group):
        if len(chunk.x):
            far.add(chunk.x)
            scores.append(model.scores(chunk.x))
            labels.append(np.asarray(chunk.labels, dtype=str))
            unit = chunk.unit
            units += [] if chunk.units is None else [np.asarray(chunk.units, dtype=str)]
    require(scores, "The input has no labelled rows.")
    codes = np.unique(np.concatenate(units), return_inverse=True)[1] if units else None
    notes = tuple(dict.fromkeys(reading.notes))
    warnings = tuple(filter(None, [*reading.warnings.values(), far.warning()]))
    return Tried(model, np.concatenate(scores), np.concatenate(labels), unit, codes, notes, warnings)


def _chunks(
    model: Model, reader: InputReader | SignalReader, input: Any, label: str | None, group: str | None
) -> Iterable[Labelled]:
    """Labels and groups are found as they were in training, unless they are named."""
    source = model.run.result["data"]["source"]
    group = group or source.get("data.group")
    if isinstance(input, str | os.PathLike):
        if isinstance(reader, SignalReader):
            return reader.labelled(as_path(input), label or source.get("data.label"), group)
        return reader.labelled(as_path(input), label, group, time=source.get("data.time"))
    is_pair = isinstance(input, tuple) and len(input) == 2
    require(is_pair or hasattr(input, "columns"), "Give the input as a file, a folder, a data frame or a pair (x, y).")
    rows, labels = input if is_pair else (input, None)
    if isinstance(reader, InputReader):
        return [reader.labelled_in_memory(rows, labels, label, group)]
    require(is_pair, "Give a log as a file, or its windows and their labels as a pair (x, y).")
    x = reader.from_memory(rows)
    names = np.array(
        [str(name).lower() if isinstance(name, bool) else str(name) for name in np.ravel(input[1]).tolist()]
    )
    require(len(names) == len(x), f"There are {len(x):,} windows, but {len(names):,} labels.")
    return [Labelled(x, names)]
