"""The range of values that a model was trained on, and counting the later values that lie far outside it."""

import numpy as np

from ecc.data.core import Schema
from ecc.errors import listing
from ecc.io.text import plural

Ranges = list[list[float] | None]  # the lowest and the highest value of each column or channel, if it holds numbers
FAR = 1.0  # widths of the training range, beyond either end of it


def _by_column(schema: Schema, x: np.ndarray) -> np.ndarray:
    """Shapes rows as rows × columns × values. A channel has a window of values, and all pixels are one column."""
    columns = len(schema.signal.channels) if schema.signal else len(schema.columns) or 1
    return x.reshape(len(x), columns, x.shape[1] // columns)


def _names(schema: Schema) -> list[str]:
    columns = schema.signal.channels if schema.signal else schema.columns
    return [f'"{column.name}"' for column in columns] or ["the pixels"]


def training_ranges(schema: Schema, x: np.ndarray) -> Ranges:
    """Returns each column's or channel's range. Sound, and pixels of a known range, have no unusual values."""
    if schema.pixel_range or (schema.signal and schema.signal.audio):
        return []
    values = _by_column(schema, x)
    lows = np.fmin.reduce(values, axis=(0, 2)).tolist()
    highs = np.fmax.reduce(values, axis=(0, 2)).tolist()
    coded = {i for i, column in enumerate(schema.columns) if column.kind in ("category", "boolean")}
    return [
        None if i in coded or not np.isfinite([low, high]).all() else [low, high]
        for i, (low, high) in enumerate(zip(lows, highs))
    ]


class FarValues:
    """Counts, chunk by chunk, the rows that hold a value far outside the training range."""

    def __init__(self, schema: Schema, ranges: Ranges, blank: float | None = None) -> None:
        """Starts with no rows. `blank` is a number that the model takes for a blank."""
        self.schema = schema
        self.blank = blank
        self.ends = np.array([ends or [-np.inf, np.inf] for ends in ranges]).reshape(-1, 2)
        self.rows = 0
        self.far_rows = 0
        self.counts = np.zeros(len(ranges), dtype=np.int64)  # of far rows, by column
        self.furthest = np.zeros(len(ranges))

    def add(self, x: np.ndarray) -> None:
        self.rows += len(x)
        if not len(self.ends) or not len(x):
            return
        low, high = self.ends.T
        width = np.where(high > low, high - low, np.maximum(np.abs(low), 1))
        values = _by_column(self.schema, x if self.blank is None else np.where(x == self.blank, np.nan, x))
        lowest = values.min(axis=2)
        highest = values.max(axis=2)
        above = highest > high + FAR * width
        far = above | (lowest < low - FAR * width)
        self.far_rows += int(far.any(axis=1).sum())
        self.counts += far.sum(axis=0)
        candidates = np.vstack([self.furthest, np.where(far, np.where(above, highest, lowest), 0)])
        self.furthest = candidates[np.abs(candidates).argmax(axis=0), np.arange(len(low))]

    def warning(self) -> str | None:
        if not self.far_rows:
            return None
        names = _names(self.schema)
        worst_first = [i for i in np.argsort(-self.counts, kind="stable") if self.counts[i]]
        columns = (
            f"{names[i]} in {self.counts[i]:,} (as far as {self.furthest[i]:.4g}, "
            f"where training had {self.ends[i, 0]:.4g} to {self.ends[i, 1]:.4g})"
            for i in worst_first
        )
        rows = plural(self.rows, "window" if self.schema.signal else "row")
        return (
            f"{self.far_rows:,} of {rows} have values far outside the training range: {listing(columns, most=7)}. "
            "The reported error does not hold for those. Check the units."
        )
