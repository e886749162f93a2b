"""Matching a second file's columns to those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ecc.data.core import Column, Schema
from ecc.data.readers.sheet import Cells
from ecc.data.values import NumberReader, distinct, match
from ecc.errors import EccError, listing, suggestion


def find_column(cells: Cells, name: str | int, key: str) -> str:
    """The column with this name or, failing that, at this place: from 0, or from the end if negative."""
    text = " ".join(str(name).split())
    if text in cells.names:
        return text
    if text.removeprefix("-").isdecimal() and -len(cells.names) <= int(text) < len(cells.names):
        return cells.names[int(text)]
    if not cells.named:
        raise EccError(
            f'{cells.source} has no column "{text}", and seems to have no header row. Give {key} as a place, from 0 '
            f"to {len(cells.names) - 1} or -1 for the last, or set data.header=true."
        )
    hint = suggestion(text, cells.names, f"{key}=")
    raise EccError(f'{cells.source} has no column "{text}". Its columns are {listing(cells.names)}.{hint}')


def aligned(cells: Cells, schema: Schema) -> Cells:
    """`cells` under the training file's names. Columns match by name or, where either file has none, by place."""
    wanted = [column.name for column in schema.columns]
    if not cells.named or (not schema.reading.get("named", True) and not set(wanted) <= set(cells.names)):
        unlabelled = [name for name in schema.header if name != schema.label]
        for names in (list(schema.header), unlabelled, wanted):
            if len(names) == len(cells.names):
                return replace(cells, names=names)
        raise EccError(
            f"{cells.source} has {len(cells.names)} columns and no names to match them by, "
            f"but the model takes {len(wanted)}: {listing(wanted)}."
        )
    expected = list(schema.header)
    places = match(cells.names, expected, any_case=True)
    names = [name if i < 0 or expected[i] in cells.names else expected[i] for name, i in zip(cells.names, places)]
    if missing := sorted(set(wanted) - set(names), key=wanted.index):
        quoted = listing(f'"{name}"' for name in missing)
        raise EccError(f"{cells.source} lacks {quoted}, which the model needs. Its columns are {listing(cells.names)}.")
    return replace(cells, names=names)


def matrix(cells: Cells, columns: Sequence[Column], reader: NumberReader) -> np.ndarray:
    """Aligned cells as a model's input. A category that training did not see is -1."""
    numbers = reader.read(cells, [column.name for column in columns if column.categories is None], strict=True)
    for column in columns:
        if column.categories is not None:
            values, places = distinct(cells[column.name])
            codes = match(values, column.categories, any_case=False)
            numbers[column.name] = codes[places]
            if new := [f'"{value}"' for value, code in zip(values, codes) if code < 0]:
                reader.reading.warn(unseen(cells.source, column.name, new), topic=f"unseen {column.name}")
    return stacked([numbers[column.name] for column in columns])


def stacked(columns: Sequence[np.ndarray]) -> np.ndarray:
    x = np.empty((len(columns[0]), len(columns)), dtype=np.float32)
    for start in range(0, len(columns), 32):  # in blocks, so that no second copy of the table is made
        x[:, start : start + 32] = np.array(columns[start : start + 32], dtype=np.float32).T
    x += 0  # makes -0 and 0 one value, for the digest
    x[np.isnan(x)] = np.nan
    return x


def unseen(source: str, name: str, values: Sequence[str]) -> str:
    return (
        f'{source}: "{name}" has {listing(values, most=5)}, not seen in training. '
        "Such a value counts as no known category."
    )
