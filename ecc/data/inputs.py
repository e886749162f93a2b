"""New rows, from a file or from memory, as the input of a model that is already trained."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ecc.data.columns import ColumnReader, aligned, stacked
from ecc.data.core import Column, Schema
from ecc.data.dates import DATE
from ecc.data.named import map_pixels
from ecc.data.numbers import NumberReader
from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.data.readers.files import read_chunks
from ecc.data.readers.images import SUFFIXES, image_files, read_image
from ecc.data.readers.libsvm import Sparse
from ecc.data.readers.memory import from_array, from_frame
from ecc.data.readers.sheet import NUMBER
from ecc.data.values import TRUTH, as_number, distinct
from ecc.errors import EccError, require

_LABELS = ("label", "class", "target", "digit", "y")


class InputReader:
    """`pixels` is the range of the pixel values given. Without it, the first rows decide."""

    def __init__(
        self, schema: Schema, classes: Sequence[str], reading: Reading, pixels: tuple[float, ...] | None = None
    ) -> None:
        self.schema, self.classes, self.reading, self.pixels = schema, classes, reading, pixels
        reading.expected = schema.header
        if schema.columns:
            reading.is_value, reading.kind = _value_test(schema, classes), "table"
        self.columns, self.numbers = ColumnReader(schema.columns, reading), NumberReader(reading)
        self._label: str | None = None
        self._base: int | None = None

    def from_memory(self, rows: Any) -> np.ndarray:
        if hasattr(rows, "columns"):
            return self._matrix(from_frame(rows))
        cells = from_array("the rows", rows, kind=self.reading.kind, blanks=bool(self.schema.columns))
        return self._filled(self._array(cells)) if len(cells.names) == len(self.schema.columns) else self._matrix(cells)

    def from_file(self, path: Path) -> Iterator[tuple[np.ndarray, Cells]]:
        """Each chunk as a matrix, and as the cells that it came from."""
        if path.is_dir() or path.suffix.lower() in SUFFIXES:
            yield from self._pictures(path)
            return
        for chunk in read_chunks(path, self.reading):
            cells = self._dense(chunk) if isinstance(chunk, Sparse) else chunk
            yield self._matrix(cells), cells

    def _pictures(self, path: Path) -> Iterator[tuple[np.ndarray, Cells]]:
        shape, files = self.schema.image_shape, image_files(path) if path.is_dir() else [path]
        if shape is None:
            raise EccError(f"{path} is a folder or a picture, but this model was trained on a table.")
        require(files, f"{path} holds no images.")
        if (target := self.schema.pixel_range or self.pixels) is None:
            raise EccError("This model was trained on arrays. Give the range of their pixels, such as range=[0,255].")
        deep = (self.pixels or self.schema.file_range) if self.schema.deep_pixels else None
        for start in range(0, len(files), 256):
            some = files[start : start + 256]
            names = pa.array([str(file.relative_to(path)) if path.is_dir() else file.name for file in some])
            x = map_pixels(np.stack([read_image(file, shape, deep, self.reading) for file in some]), (0, 255), target)
            yield x, Cells(path.name, ["file"], [names], np.arange(len(some)), shown=("file",))

    def _dense(self, rows: Sparse) -> Cells:
        width = int(np.prod(self.schema.image_shape or len(self.schema.header))) - (self.schema.label is not None)
        if self._base is None:
            own = self.schema.reading.get("base")
            self._base = min(1, int(rows.x.indices.min(initial=1))) if own is None else own
        if ((rows.x.indices < self._base) | (rows.x.indices >= self._base + width)).any():
            self.reading.warn(f"{rows.source} has feature indices that training did not have. They are ignored.")
        return rows.dense(self._base, width)

    def _matrix(self, cells: Cells) -> np.ndarray:
        if self.schema.image_shape:
            return self._image_rows(cells)
        return self._filled(self.columns.matrix(aligned(cells, self.schema, self.classes)))

    def _array(self, cells: Cells) -> np.ndarray:
        """An array holds a category as its code, as `Data`'s arrays do, or as its value if that is a number.

        Where it could be either, float32 means codes, since that is the type of `Data`'s arrays.
        """
        columns, scratch = self.schema.columns, Reading(prefix="")
        cells = replace(cells, names=[column.name for column in columns])
        codes = ColumnReader([Column(column.name) for column in columns], scratch).matrix(cells)
        coded = {i: column.categories for i, column in enumerate(columns) if column.categories}
        if not coded:
            return codes
        values = ColumnReader([Column(column.name, column.categories) for column in columns], scratch).matrix(cells)
        if not all(np.isin(np.nan_to_num(codes[:, i]), range(-1, len(own))).all() for i, own in coded.items()):
            self.reading.warnings |= scratch.warnings
            return values
        single, known = cells.columns[0].type == pa.float32(), bool((values[:, list(coded)] >= 0).all())
        numeric = [i for i, own in coded.items() if any(as_number(name) is not None for name in own)]
        if (known or not single) and (doubtful := [i for i in numeric if (codes[:, i] != values[:, i]).any()]):
            self.reading.warn(
                f'The array\'s "{columns[doubtful[0]].name}" was read as '
                f"{'values' if known and not single else 'codes, as in data.test.x'}. "
                "A float32 array gives the categories' codes, and a data frame gives their values."
            )
        return values if known and not single else codes

    def _filled(self, x: np.ndarray) -> np.ndarray:
        for i in np.flatnonzero(np.isnan(x).any(axis=0)):
            if not (column := self.schema.columns[i]).blanks and column.categories is None:
                x[np.isnan(x[:, i]), i] = column.typical
                self.reading.warn(
                    f'"{column.name}" has blanks, which it had not in training. '
                    f"They were filled with its median, {column.typical:g}."
                )
        return x

    def _image_rows(self, cells: Cells) -> np.ndarray:
        width = int(np.prod(self.schema.image_shape or ()))
        if cells.index:
            cells = replace(cells, names=cells.own_names(), columns=[cells[name] for name in cells.own_names()])
        require(
            len(cells.names) in (width, width + 1),
            f"{cells.source} has {len(cells.names):,} values a row, but the model takes {width:,} pixels, "
            "with or without a label.",
        )
        if len(cells.names) > width and self._label is None:
            named = [name for name in cells.names if name.lower() in _LABELS]
            ends = sorted([cells.names[0], cells.names[-1]], key=lambda name: not _could_be_labels(cells[name]))
            self._label = (named or ends)[0]
            self.reading.notes.append(f'Took column "{self._label}" for the label, and ignored it.')
        names = [name for name in cells.names if name != self._label]
        numbers = self.numbers.read(cells, names, strict=True)
        x = stacked([numbers[name].values for name in names])
        require(
            not np.isnan(x).any(),
            f"{cells.source}, line {cells.lines[np.isnan(x).any(axis=1).argmax()]}, has a blank pixel.",
        )
        own, raw = self.schema.pixel_range, self.schema.file_range
        if own is None or raw is None:
            return x
        if self.pixels is None:
            low, high = float(x.min()), float(x.max())
            fitting = [ends for ends in (own, raw) if ends[0] - 1e-3 <= low and high <= ends[1] + 1e-3]
            require(
                fitting,
                f"The pixels of {cells.source} run from {low:g} to {high:g}. Give their range, such as range=[0,255].",
            )
            self.pixels = min(fitting, key=lambda ends: ends[1] - ends[0])
            self.reading.notes.append(
                f"Took the pixels to run from {self.pixels[0]:g} to {self.pixels[1]:g}; "
                "range=[low,high] says otherwise."
            )
        return map_pixels(x, self.pixels, own)


def _value_test(schema: Schema, classes: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether a cell is a blank, a number, a date, or a word that training had as a value."""
    categories = (name for column in schema.columns for name in column.categories or ())
    words = {word.casefold() for word in (*BLANKS, *TRUTH, *classes, *categories)}
    return lambda cell: bool(cell.casefold() in words or NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _could_be_labels(column: Any) -> bool:
    values = distinct(column)[0]
    return len(values) > 1 and all(
        value.rstrip("0").rstrip(".").isdigit() or not value.strip("0.") or value.isalpha() for value in values
    )
