"""Reading a second file's columns as those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ecc.data.core import Column, Schema
from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.data.tables.dates import DateReader
from ecc.data.tables.numbers import NumberReader
from ecc.data.tables.stated_units import with_trained_names
from ecc.data.tables.values import distinct, is_text, match
from ecc.errors import EccError, listing, suggestion

Name = str | int
Names = Sequence[Name]


def find_column(cells: Cells, name: str | int, key: str) -> str:
    """Returns the column with this name or, failing that, at this place: from 0, or from the end if negative."""
    text = " ".join(str(name).split())
    if text in cells.names:
        return text
    names = cells.names_without_index()
    if text.removeprefix("-").isdecimal() and -len(names) <= int(text) < len(names):
        return names[int(text)]
    if not cells.named:
        raise EccError(
            f'{cells.source} has no column "{text}", and seems to have no header row. Give {key} as a place, from 0 '
            f"to {len(cells.names) - 1} or -1 for the last, or set data.header=true."
        )
    hint = suggestion(text, cells.names, f"{key}=")
    raise EccError(f'{cells.source} has no column "{text}". Its columns are {listing(cells.names)}.{hint}')


def find_columns(cells: Cells, names: Names | None, key: str) -> list[str]:
    return [find_column(cells, name, key) for name in ([names] if isinstance(names, str | int) else names or ())]


def aligned(cells: Cells, schema: Schema, classes: Sequence[str] = ()) -> Cells:
    """Returns `cells` under the training file's names. Columns match by name or, if a file has none, by place."""
    wanted = [column.name for column in schema.columns]
    if not cells.named or (not schema.reading.get("named", True) and not set(wanted) <= set(cells.names)):
        return _by_place(cells, schema, classes)
    expected = list(schema.header)
    places = match(cells.names, expected, any_case=True)
    names = [name if i < 0 or expected[i] in cells.names else expected[i] for name, i in zip(cells.names, places)]
    names = with_trained_names(cells, names, schema)
    if missing := sorted(set(wanted) - set(names), key=wanted.index):
        quoted = listing(f'"{name}"' for name in missing)
        raise EccError(f"{cells.source} lacks {quoted}, which the model needs. Its columns are {listing(cells.names)}.")
    units = {name: cells.units[old] for name, old in zip(names, cells.names) if old in cells.units}
    return replace(cells, names=names, units=units)


def _by_place(cells: Cells, schema: Schema, classes: Sequence[str]) -> Cells:
    """Names columns by place. The file may have all of training's or only the model's, with or without the label.

    A column taken for the label must hold the `classes`. Otherwise an extra column could shift all the others.
    """
    wanted = [column.name for column in schema.columns]
    unlabelled = [name for name in schema.header if name != schema.label]
    kept = {schema.label, *wanted}
    labelled = [name for name in schema.header if name in kept]
    columns = [column for name, column in zip(cells.names, cells.columns) if name not in cells.index]
    width = len(columns)
    problem = f"but the model takes {len(wanted)}: {listing(wanted)}."
    while True:
        sized = [names for names in (list(schema.header), unlabelled, wanted, labelled) if len(names) == len(columns)]
        fitting = [names for names in sized if _label_fits(dict(zip(names, columns)), schema.label, classes)]
        if fitting and (not classes or all(_same_places(names, fitting[0], wanted) for names in fitting)):
            return replace(cells, names=fitting[0], columns=columns, index=())
        if sized:
            doubt = f"or {listing(fitting[-1])}" if fitting else f'though "{schema.label}" does not hold the classes'
            problem = f"so they are in doubt. Are they {listing(sized[0])}, {doubt}? Add a header row that names them."
        if fitting or len(columns) == 1 or distinct(columns[-1])[0] != [""]:
            raise EccError(f"{cells.source} has {width} columns and no names to match them by, {problem}")
        columns.pop()  # a separator at the end of every line


def _label_fits(columns: dict[str, Any], label: str | None, classes: Sequence[str]) -> bool:
    if not classes or label is None or label not in columns:
        return True
    values, places = distinct(columns[label])
    fits = (match(values, classes, any_case=True) >= 0) | [value.lower() in BLANKS for value in values]
    return bool(fits[places].mean() >= 0.8)


def _same_places(names: list[str], others: list[str], wanted: list[str]) -> bool:
    return names == others or all(names.index(name) == others.index(name) for name in wanted)


class ColumnReader:
    """Reads the aligned chunks of one file as a model's input. A category that training did not see is -1."""

    def __init__(self, columns: Sequence[Column], reading: Reading) -> None:
        self.columns = columns
        self.reading = reading
        self.numbers = NumberReader(reading, columns)
        self.dates = DateReader(reading)

    def matrix(self, cells: Cells) -> np.ndarray:
        cells.require_saved(column.name for column in self.columns)
        names = [column.name for column in self.columns if column.kind in ("number", "boolean")]
        numbers = self.numbers.read(cells, names, strict=True)
        values = [
            numbers[column.name].values if column.name in numbers else self._days_or_codes(cells, column)
            for column in self.columns
        ]
        return stacked(values)

    def _days_or_codes(self, cells: Cells, column: Column) -> np.ndarray:
        values, places = distinct(cells[column.name])
        if column.categories is None:
            return self.dates.read(cells, column, values, places).days
        codes = match(values, column.categories, any_case=True, typed=not is_text(cells[column.name]))
        if new := [f'"{value}"' for value, code in zip(values, codes) if code < 0]:
            self.reading.warn(unseen(cells.source, column.name, new), topic=f"unseen {column.name}")
        return codes[places]


def stacked(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Puts columns side by side as float32, with one bit pattern for zero and one for NaN."""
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
