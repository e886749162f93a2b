"""Data frames and arrays as `Cells`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ecc.data.readers.cells import Cells, Kind, cell_text, check_size, clean, trimmed
from ecc.errors import EccError, require


def from_arrow(source: str, names: list[str], arrays: list[Any]) -> Cells:
    names = [" ".join(clean(name).split()) for name in names]
    require(len(set(names)) == len(names), f"{source} has two columns of the same name. Give each its own.")
    coded = tuple(name for name, array in zip(names, arrays) if pa.types.is_dictionary(array.type))
    lines = np.arange(len(arrays[0]) if arrays else 0) + 1
    fractions = any(pa.types.is_decimal(array.type) for array in arrays)
    return Cells(source, names, [*map(_column, arrays)], lines, categorical=coded, fractions=fractions)


def _column(array: Any) -> Any:
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    if pa.types.is_integer(array.type) or array.type in (pa.float32(), pa.float64(), pa.bool_()):
        return array
    if pa.types.is_timestamp(array.type):  # Python's datetime has no nanoseconds
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return trimmed(pc.fill_null(array, "").cast(pa.string()))
    return pa.array([*map(cell_text, array.to_pylist())], pa.string())


def from_series(values: Any) -> Any:
    """Turns a pandas column or a list into an Arrow array. Mixed types become text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError):
        return pa.array([*map(cell_text, values)], pa.string())


def from_frame(frame: Any, y: Any = None) -> Cells:
    require(frame.shape[1], "The data frame has no columns.")
    cells = from_arrow(
        "the data frame", [*map(str, frame.columns)], [from_series(column) for _, column in frame.items()]
    )
    mixed = (value for _, column in frame.items() if column.dtype == object for value in column)
    fractions = cells.fractions or any(isinstance(value, float) and value % 1 > 0 for value in mixed)
    return replace(cells, label=_labels(cells.source, y, len(frame)), fractions=fractions)


def from_array(
    source: str, x: Any, y: Any = None, first_row: int = 0, kind: Kind | None = None, blanks: bool = False
) -> Cells:
    """Reads rows × features, or images with their planes either first or last. `blanks` allows NaN."""
    x = _as_floats(source, x)
    require(2 <= x.ndim <= 4 and x.size, f"x in {source} has shape {x.shape}. It must be rows × features, or images.")
    require(kind != "images" or x.ndim > 2, f"kind=images needs rows × height × width, but x has shape {x.shape}.")
    x = x.reshape(len(x), -1) if kind == "table" else x
    if x.ndim == 4 and x.shape[3] <= 4 < x.shape[1]:
        x = x.transpose(0, 3, 1, 2)
    image_shape = None if x.ndim == 2 else (1, *x.shape[1:])[-3:]
    x = x.reshape(len(x), -1)
    check_size(source, *x.shape)
    if (refused := np.isinf(x) if blanks else ~np.isfinite(x)).any():
        row, column = np.argwhere(refused)[0]
        what = "NaN" if np.isnan(x[row, column]) else "infinity"
        raise EccError(
            f"x in {source} holds {what} at row {first_row + row}, column {column} (from 0). "
            "Remove it, or give a table or data frame, whose blanks are filled."
        )
    names = [str(i) for i in range(x.shape[1])]
    columns = [pa.array(values) for values in np.ascontiguousarray(x.T)]
    lines = np.arange(len(x)) + first_row + 1
    return Cells(source, names, columns, lines, named=False, label=_labels(source, y, len(x)), image_shape=image_shape)


def _as_floats(source: str, x: Any) -> np.ndarray:
    if hasattr(x, "toarray"):  # a SciPy sparse matrix
        x = x.toarray()
    elif hasattr(x, "detach"):  # a tensor
        x = x.detach().cpu()
    try:
        x = np.asarray(x)
        if x.dtype in (np.float32, np.float64):
            return x
        return x.astype(np.float64, casting="safe" if x.dtype.kind == "c" else "unsafe")
    except (ValueError, TypeError):
        raise EccError(
            f"x in {source} must be a rectangle of real numbers. For text, use a data frame or a CSV."
        ) from None


def _labels(source: str, y: Any, rows: int) -> Any:
    if y is None:
        return None
    y = np.asarray(y)
    y = y[:, 0] if y.shape == (rows, 1) else y
    require(y.shape == (rows,), f"y in {source} has shape {y.shape}, but needs one label for each of {rows:,} rows.")
    require(y.dtype.kind != "f" or np.isfinite(y).all(), f"y in {source} holds NaN or infinity. Drop those rows.")
    return _column(from_series(y))
