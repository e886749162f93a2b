"""Any supported file, or anything in memory, as `Cells`. A file is known by its content, not its name."""

import datetime
import io
import itertools
import math
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.lib.format as npy
import pyarrow as pa
import pyarrow.compute as pc

from ecc.data.readers.compression import READ_ERRORS, open_decompressed
from ecc.data.readers.delimited import open_text, read_delimited
from ecc.data.readers.libsvm import Sparse, index_range, is_libsvm, read_sparse
from ecc.data.readers.sheet import CHUNK_CELLS, HEAD_ROWS, Cells, Reading, check_size, clean, tabulate, trimmed
from ecc.errors import EccError, listing, require, suggestion


def read_chunks(path: Path, reading: Reading) -> Iterator[Cells | Sparse]:
    """The file's rows, a bounded number at a time."""
    if not path.is_file():
        nearby = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        what = "is a folder; use data=images for folders of pictures." if path.is_dir() else "does not exist."
        raise EccError(f"{path} {what}{'' if path.is_dir() else suggestion(path.name, nearby)}")
    try:
        with open_decompressed(path) as file:
            magic = file.read(8)
            file.seek(0)
            require(magic[:4] != b"\xd0\xcf\x11\xe0", f"{path} is an old or locked Excel file. Save it as xlsx or CSV.")
            if magic[:4] in (b"PK\x03\x04", b"PAR1"):
                seekable = file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read())
                yield from _binary(path, seekable, reading)
                return
        with open_text(path, reading) as text:
            head = list(itertools.islice(text, HEAD_ROWS))
            start = "".join(head).lstrip()[:200].lower()
            require(start, f"{path} is empty.")
            page = start.startswith(("<!doctype", "<html", "<?xml", "<head", "<body"))
            require(not page, f"{path} is a web page, not data. Put the file itself in {path.parent}.")
            if reading.sep is None and is_libsvm(head):
                yield from read_sparse(path.name, itertools.chain(head, text))
            else:
                yield from read_delimited(path, text, head, reading)
    except UnicodeError as error:
        raise EccError(f"{path} is not text in that encoding ({error}). Set {reading.prefix}encoding.") from None
    except (*READ_ERRORS, pa.ArrowException) as error:
        if isinstance(error, PermissionError):
            raise
        raise EccError(f"{path} is cut off or damaged ({error}). Put a good copy in {path.parent}.") from None


def read_files(paths: list[Path], reading: Reading) -> list[Cells]:
    """Whole files. LIBSVM files get one index base and one width between them."""
    files = []
    for path in paths:
        chunks, rows = [], 0
        for chunk in read_chunks(path, reading):
            chunks.append(chunk)
            check_size(path.name, rows := rows + len(chunk.lines), len(chunk.names) if isinstance(chunk, Cells) else 1)
        require(rows, f"{path} has no rows.")
        files.append(chunks)
    if sparse := [chunk for chunks in files for chunk in chunks if isinstance(chunk, Sparse)]:
        base, width = index_range(sparse)
        check_size(paths[0].name, sum(len(part.lines) for part in sparse), width)
    return [
        _joined([part.dense(base, width) if isinstance(part, Sparse) else part for part in chunks]) for chunks in files
    ]


def _joined(chunks: list[Cells]) -> Cells:
    columns = [pa.chunked_array(parts) for parts in zip(*(chunk.columns for chunk in chunks))]
    label = None if chunks[0].label is None else pa.chunked_array([chunk.label for chunk in chunks])
    return replace(chunks[0], columns=columns, label=label, lines=np.concatenate([chunk.lines for chunk in chunks]))


def _binary(path: Path, file: Any, reading: Reading) -> Iterator[Cells]:
    if file.read(4) == b"PAR1":
        import pyarrow.parquet as pq

        parquet, done = pq.ParquetFile(file, pre_buffer=False), 0
        names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
        for batch in parquet.iter_batches(max(256, CHUNK_CELLS // max(len(names), 1)), columns=names):
            yield replace(_typed(path.name, names, batch.columns), lines=np.arange(done, done := done + len(batch)) + 1)
        return
    with zipfile.ZipFile(file) as archive:
        is_workbook = "[Content_Types].xml" in archive.namelist()
        yield from _workbook(path, file, reading) if is_workbook else _npz(path, archive)


def _npz(path: Path, archive: zipfile.ZipFile) -> Iterator[Cells]:
    """np.load reads a whole array, and `predict` promises bounded memory."""
    arrays = {name.removesuffix(".npy"): name for name in archive.namelist()}
    x_name, y_name = (arrays.get(name) or arrays.get(name.upper()) for name in "xy")
    if x_name is None:
        raise EccError(f"{path} needs arrays called x and y. It has {listing(arrays)}.")
    try:
        y = None if y_name is None else npy.read_array(archive.open(y_name))
        with archive.open(x_name) as file:
            read_header = npy.read_array_header_2_0 if npy.read_magic(file) > (1, 0) else npy.read_array_header_1_0
            shape, by_column, dtype = read_header(file)
            require(
                len(shape) > 1 and not dtype.hasobject, f"x in {path} must be numbers, as rows × features or as images."
            )
            require(y is None or len(y) == shape[0], f"x in {path} has {shape[0]:,} rows, but y has another number.")
            width = math.prod(shape[1:])
            step = max(1, shape[0] if by_column else max(256, 8 * CHUNK_CELLS // max(width, 1)))
            for start in range(0, shape[0], step):
                x = np.frombuffer(file.read(step * width * dtype.itemsize), dtype)
                x = x.reshape(-1, *shape[1:], order="F" if by_column else "C")
                yield from_array(path.name, x, None if y is None else y[start : start + step], start)
    except EccError:
        raise
    except ValueError as error:
        raise EccError(
            f"{path} cannot be read: {error}. Save plain arrays of numbers or text, with no objects."
        ) from None


def _workbook(path: Path, file: Any, reading: Reading) -> Iterator[Cells]:
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except (KeyError, ValueError, SyntaxError) as error:
        raise EccError(f"{path} is not a readable xlsx workbook ({error}). Save it again, as xlsx or CSV.") from None
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    require(reading.sheet in (None, *sheets), f"{path} has no sheet {reading.sheet}. It has {listing(sheets)}.")

    def suitability(title: str) -> tuple[bool, bool, bool]:
        top = [[*map(cell_text, row)] for row in sheets[title].iter_rows(max_row=50, values_only=True)]
        return (
            any(set(reading.expected) & set(row) for row in top),
            sum(map(any, top)) > 2,
            sheets[title].sheet_state == "visible",
        )

    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs write a wrong size
    title = reading.sheet or max(sheets, key=suitability)
    if len(sheets) > 1:
        reading.notes.append(f'Read the sheet "{title}", of {listing(sheets)}; {reading.prefix}sheet picks another.')
    fractions = False

    def texts(row: tuple[Any, ...]) -> list[str]:
        nonlocal fractions
        fractions = fractions or any(isinstance(value, float) and value % 1 for value in row)
        return [*map(cell_text, row)]

    rows = map(texts, sheets[title].iter_rows(values_only=True))
    for cells in tabulate(path.name, enumerate(rows, start=1), reading, ragged=True):
        yield replace(cells, fractions=fractions)


def cell_text(value: Any) -> str:
    """A typed value as a person would have typed it."""
    if isinstance(value, float | np.floating):
        whole = float(value).is_integer() and abs(float(value)) < 1e15
        return "" if math.isnan(value) else str(int(value)) if whole else str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return "" if value is None else clean(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _typed(source: str, names: list[str], arrays: list[Any]) -> Cells:
    names = [" ".join(clean(name).split()) for name in names]
    require(len(set(names)) == len(names), f"{source} has two columns of the same name. Give each its own.")
    coded = tuple(name for name, array in zip(names, arrays) if pa.types.is_dictionary(array.type))
    return Cells(
        source, names, [*map(_column, arrays)], np.arange(len(arrays[0]) if arrays else 0) + 1, categorical=coded
    )


def _column(array: Any) -> Any:
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    if pa.types.is_integer(array.type) or array.type in (pa.float32(), pa.float64(), pa.bool_()):
        return array
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return trimmed(pc.fill_null(array, "").cast(pa.string()))
    return pa.array([*map(cell_text, array.to_pylist())], pa.string())


def from_series(values: Any) -> Any:
    """A pandas column or a list as an Arrow array. Mixed types become text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError):
        return pa.array([*map(cell_text, values)], pa.string())


def from_frame(frame: Any, y: Any = None) -> Cells:
    require(frame.shape[1], "The data frame has no columns.")
    cells = _typed("the data frame", [*map(str, frame.columns)], [from_series(column) for _, column in frame.items()])
    return replace(cells, label=_labels(cells.source, y, len(frame)))


def from_array(source: str, x: Any, y: Any = None, first_row: int = 0) -> Cells:
    """Rows × features, or images: rows × height × width, with planes either first or last."""
    x = x.toarray() if hasattr(x, "toarray") else x.detach().cpu() if hasattr(x, "detach") else x
    try:
        x = np.asarray(x)
        if x.dtype not in (np.float32, np.float64):
            x = x.astype(np.float64, casting="safe" if x.dtype.kind == "c" else "unsafe")
    except (ValueError, TypeError):
        raise EccError(
            f"x in {source} must be a rectangle of real numbers. For text, use a data frame or a CSV."
        ) from None
    require(2 <= x.ndim <= 4 and x.size, f"x in {source} has shape {x.shape}. It must be rows × features, or images.")
    if x.ndim == 4 and x.shape[3] <= 4 < x.shape[1]:
        x = x.transpose(0, 3, 1, 2)
    shape, x = None if x.ndim == 2 else (1, *x.shape[1:])[-3:], x.reshape(len(x), -1)
    check_size(source, *x.shape)
    if not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0]
        what = "NaN" if np.isnan(x[row, column]) else "infinity"
        raise EccError(
            f"x in {source} holds {what} at row {first_row + row}, column {column} (from 0). "
            "Remove it, or give a table or data frame, whose blanks are filled."
        )
    names, columns = [str(i) for i in range(x.shape[1])], [*map(pa.array, np.ascontiguousarray(x.T))]
    return Cells(source, names, columns, np.arange(len(x)) + first_row + 1, False, _labels(source, y, len(x)), shape)


def _labels(source: str, y: Any, rows: int) -> Any:
    if y is None:
        return None
    y = np.asarray(y)
    y = y[:, 0] if y.shape == (rows, 1) else y
    require(y.shape == (rows,), f"y in {source} has shape {y.shape}, but needs one label for each of {rows:,} rows.")
    require(y.dtype.kind != "f" or np.isfinite(y).all(), f"y in {source} holds NaN or infinity. Drop those rows.")
    return _column(from_series(y))
