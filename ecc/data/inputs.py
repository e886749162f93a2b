"""New rows, from a file or from memory, as the input of a model that is already trained."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ecc.data.columns import aligned, matrix, stacked
from ecc.data.core import Schema
from ecc.data.named import map_pixels
from ecc.data.readers.files import from_array, from_frame, read_chunks
from ecc.data.readers.images import SUFFIXES, image_files, read_image
from ecc.data.readers.libsvm import Sparse
from ecc.data.readers.sheet import Cells, Reading
from ecc.data.values import NumberReader, distinct
from ecc.errors import EccError, require

_LABELS = ("label", "class", "target", "digit", "y")


class InputReader:
    """`pixels` is the range of the pixel values given. Without it, the first rows decide."""

    def __init__(self, schema: Schema, reading: Reading, pixels: tuple[float, ...] | None = None) -> None:
        self.schema, self.reading, self.pixels = schema, reading, pixels
        reading.expected = schema.header
        self.numbers = NumberReader(reading)
        self._label: str | None = None
        self._base: int | None = None

    def from_memory(self, rows: Any) -> np.ndarray:
        return self._matrix(from_frame(rows) if hasattr(rows, "columns") else from_array("the rows", rows))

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
        for start in range(0, len(files), 256):
            some = files[start : start + 256]
            names = pa.array([str(file.relative_to(path)) if path.is_dir() else file.name for file in some])
            x = map_pixels(np.stack([read_image(file, shape) for file in some]), (0, 255), target)
            yield x, Cells(path.name, ["file"], [names], np.arange(len(some)), categorical=("file",))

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
        x = matrix(aligned(cells, self.schema), self.schema.columns, self.numbers)
        for i in np.flatnonzero(np.isnan(x).any(axis=0)):
            if not (column := self.schema.columns[i]).blanks:
                x[np.isnan(x[:, i]), i] = column.typical
                self.reading.warn(
                    f'"{column.name}" has blanks, which it had not in training. '
                    f"They were filled with its median, {column.typical:g}."
                )
        return x

    def _image_rows(self, cells: Cells) -> np.ndarray:
        width = int(np.prod(self.schema.image_shape or ()))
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
        x = stacked([numbers[name] for name in names])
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


def _could_be_labels(column: Any) -> bool:
    values = distinct(column)[0]
    return len(values) > 1 and all(
        value.rstrip("0").rstrip(".").isdigit() or not value.strip("0.") or value.isalpha() for value in values
    )
