"""The user's own rows, from a file, a data frame or arrays.

Each function also takes `val`, `seed`, `per_class` and `folds`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ecc.data import checks
from ecc.data.columns import aligned, find_column, matrix, stacked, unseen
from ecc.data.core import Column, Data, Schema, Split, digest
from ecc.data.formats import from_array, from_frame, from_series, read_files
from ecc.data.packed import bare_name
from ecc.data.sheet import MAX_CELLS, Cells, Reading
from ecc.data.splits import Splitting, assemble, split_off_test
from ecc.data.values import NumberReader, as_number, distinct, is_text, match
from ecc.errors import listing, require
from ecc.io.files import as_path
from ecc.io.text import plural

MAX_CATEGORIES = 10_000
Name = str | int


def table(
    path: str | Path | None,
    label: Name | None = None,
    *,
    drop: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    group: Name | None = None,
    test_path: str | Path | None = None,
    test: float = 0.2,
    scale: bool = True,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    **splitting: Any,
) -> Data:
    """A CSV, TSV or whitespace table, or an xlsx, Parquet, LIBSVM or npz file, compressed or not."""
    require(path, "data=table needs a file. Add data.path=FILE and data.label=COLUMN.")
    paths = [as_path(one) for one in (path, test_path) if one]
    reading = Reading(sep, decimal, encoding, header, sheet, () if label is None else (str(label),))
    files = read_files(paths, reading)
    given = {
        "path": str(paths[0]), "label": label, "drop": drop or None, "categorical": categorical or None, "group": group,
        "test_path": test_path and str(paths[1]), "test": None if test == 0.2 else test,
        "sep": sep, "decimal": decimal, "encoding": encoding, "header": header, "sheet": sheet,
    }  # fmt: skip
    source = {"data": "table", **{f"data.{key}": value for key, value in given.items() if value is not None}}
    data = _build(bare_name(paths[0]).stem, files, reading, label, drop, categorical, group, test, scale, splitting)
    return replace(data, source=source | data.source)


def frame(
    rows: Any,
    label: Name,
    *,
    drop: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    group: Name | None = None,
    test: Any = 0.2,
    scale: bool = True,
    name: str = "frame",
    **splitting: Any,
) -> Data:
    """A pandas data frame. `test` is a share of its rows, or a second frame."""
    files = [from_frame(one) for one in (rows, test) if hasattr(one, "columns")]
    return _build(name, files, Reading(), label, drop, categorical, group, test, scale, splitting)


def arrays(
    x: Any, y: Any, *, groups: Any = None, test: Any = 0.2, scale: bool = True, name: str = "arrays", **splitting: Any
) -> Data:
    """`x` is rows × features, or images. `test` is a share of the rows, or a pair (x, y)."""
    pairs = [(x, y), test] if isinstance(test, tuple | list) else [(x, y)]
    files = [from_frame(*pair) if hasattr(pair[0], "columns") else from_array("the arrays", *pair) for pair in pairs]
    if groups is not None:
        require(len(groups) == len(files[0]), f"There are {len(groups):,} groups for {len(files[0]):,} rows.")
        splitting["groups"] = distinct(from_series(np.asarray(groups)))[1]
    return _build(name, files, Reading(), None, (), (), None, test, scale, splitting)


def _build(
    name: str,
    files: list[Cells],
    reading: Reading,
    label: Name | None,
    drop: Sequence[Name],
    categorical: Sequence[Name],
    group: Name | None,
    test: Any,
    scale: bool,
    splitting: dict[str, Any],
) -> Data:
    cells, reader = files[0], NumberReader(reading)
    groups = splitting.pop("groups", None)
    settings = Splitting(**splitting)
    if cells.label is None:
        require(
            label is not None, f"Name the column to predict with data.label. {cells.source} has {listing(cells.names)}."
        )
    target = None if cells.label is not None or label is None else find_column(cells, label, "data.label")
    ignored = {target, *_find_all(cells, drop, "data.drop")}
    if group is not None:
        ignored.add(group := find_column(cells, group, "data.group"))
        groups = distinct(cells[group])[1]
    names = [own for own in cells.names if own not in ignored]
    require(names, f"{cells.source} has no column left to learn from.")

    classes, y = _labels(cells, target, reading)
    labelled = np.flatnonzero(y >= 0)
    what = f'"{target}" in {cells.source}' if target else f"The label in {cells.source}"
    checks.check_labels(what, classes, [*map(as_number, classes)], len(labelled))
    if len(labelled) < len(cells):
        cells = replace(cells, columns=[column.take(labelled) for column in cells.columns], lines=cells.lines[labelled])
    columns, x = _read_columns(cells, names, {*cells.coded, *_find_all(cells, categorical, "data.categorical")}, reader)
    rows, groups = Split(x, y[labelled], labelled), None if groups is None else groups[labelled]
    warnings = [] if cells.image_shape else list(checks.column_warnings(columns, x))
    warnings += checks.spelling_warnings(what, classes, np.bincount(rows.y))
    schema = Schema(
        tuple(columns),
        scale=scale,
        label=target,
        header=tuple(cells.names),
        reading={"named": cells.named, "base": cells.base},
    )

    if files[1:]:
        second = aligned(files[1], schema)
        require(target in (None, *second.names), f'{second.source} lacks the label column "{target}".')
        classes, y = _labels(second, target, reading, known=classes)
        require((y >= 0).any(), f"{second.source} has no labelled row.")
        held = Split(matrix(second, columns, NumberReader(reading)), y, np.arange(len(y)))[y >= 0]
        if (
            isinstance(group, str)
            and group in second.names
            and set(distinct(second[group])[0]) & set(distinct(cells[group])[0])
        ):
            reading.warn(f'Some values of "{group}" are in both the training file and the test file.')
    else:
        rows, held, groups = split_off_test(rows, test, settings.seed, groups)
    content = digest(
        x, rows.y, held.x, held.y, classes, [column.categories for column in columns], cells.image_shape or names
    )
    data = assemble(
        name,
        rows,
        held,
        classes,
        schema,
        content,
        settings,
        groups=groups,
        variant={"scale": None if scale else False},
        source={},
    )

    if cells.image_shape:
        schema = Schema(image_shape=cells.image_shape)
    else:
        schema = replace(
            schema,
            columns=tuple(_described(data, column, i, reading, cells.source) for i, column in enumerate(columns)),
        )
    typed = not is_text(cells.label if target is None else cells[target])
    notes = (*dict.fromkeys(reading.notes), *_notes(data, schema.columns))
    return replace(
        data,
        schema=replace(schema, typed_labels=typed),
        notes=notes,
        warnings=(*reading.warnings.values(), *warnings, *checks.split_warnings(data)),
    )


def _find_all(cells: Cells, names: Sequence[Name] | None, key: str) -> list[str]:
    return [find_column(cells, name, key) for name in ([names] if isinstance(names, str | int) else names or ())]


def _labels(
    cells: Cells, target: str | None, reading: Reading, known: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes, with any new ones after those `known`, and each row's place among them, or -1 for a blank."""
    require(target or cells.label is not None, f"{cells.source} has no labels.")
    values, places = distinct(cells.label if target is None else cells[target])
    new = [value for value, place in zip(values, match(values, known, any_case=False)) if value and place < 0]
    numeric = all(as_number(value) is not None for value in new)
    classes = (*known, *sorted(new, key=lambda value: (as_number(value) if numeric else 0, value)))
    y = match(values, classes, any_case=False)[places]
    if known and new:
        reading.warn(f"{cells.source} has classes that training lacks, so every model gets them wrong: {listing(new)}.")
    if numeric and len({*map(as_number, new)}) < len(new):
        reading.warn(f"{cells.source} spells one number in several ways among its labels. Each spelling is a class.")
    if (y < 0).any():
        first = cells.lines[(y < 0).argmax()]
        reading.warn(
            f"{cells.source}: left out {plural(int((y < 0).sum()), 'row')} with no label, from line {first} on."
        )
    return classes, y


def _read_columns(
    cells: Cells, names: list[str], coded: set[str], reader: NumberReader
) -> tuple[list[Column], np.ndarray]:
    numbers = reader.read(cells, [name for name in names if name not in coded], insist=False)
    columns, values, width = [], [], len(numbers)
    for name in names:
        if name in numbers:
            columns.append(Column(name))
            values.append(numbers[name])
            sample = numbers[name][:2000]
            if (
                np.nanmax(np.abs(sample), initial=0) > 2**24
                and len(np.unique(sample.astype(np.float32))) < len(np.unique(sample)) / 2
            ):
                reader.reading.warn(f'"{name}" has more digits than float32 keeps. Subtract a constant from it.')
            continue
        categories, places = distinct(cells[name])
        width += int((np.bincount(places) > 1).sum())
        require(
            len(categories) <= MAX_CATEGORIES and width * len(cells) <= MAX_CELLS,
            f'"{name}" in {cells.source} has {len(categories):,} categories. '
            f"The limits are {MAX_CATEGORIES:,} a column, "
            f"and {MAX_CELLS:,} cells once each category has a column of its own. Add it to data.drop.",
        )
        columns.append(Column(name, tuple(categories)))
        values.append(places)
    return columns, stacked(values)


def _described(data: Data, column: Column, i: int, reading: Reading, source: str) -> Column:
    train, held = data.train.x[:, i], np.concatenate([data.val.x[:, i], data.test.x[:, i]])
    if column.categories is not None:
        new = np.setdiff1d(held[held >= 0], train).astype(int)
        if len(new) > 0 and len(column.categories) < len(train) / 2:
            reading.warn(unseen(source, column.name, [f'"{column.categories[code]}"' for code in new]))
        return column
    known = train[~np.isnan(train)]
    typical = float(np.partition(known, (len(known) - 1) // 2)[(len(known) - 1) // 2]) if len(known) else 0.0
    return replace(column, blanks=bool(len(known) < len(train) or np.isnan(held).any()), typical=typical)


def _notes(data: Data, columns: Sequence[Column]) -> list[str]:
    counts = Counter(np.concatenate([data.train.y, data.val.y, data.test.y]).tolist())
    kinds = {
        "Numbers": [column.name for column in columns if column.categories is None],
        "Categories": [f"{column.name} ({len(column.categories)})" for column in columns if column.categories],
        "Blanks filled from the training rows in": [column.name for column in columns if column.blanks],
        "Classes": [f"{name} ({counts[k]:,})" for k, name in enumerate(data.classes)],
    }
    size = f"Read {plural(counts.total(), 'row')} of {plural(data.train.x.shape[1], 'column')} and a label."
    return [size, *(f"{kind}: {listing(names, most=20)}" for kind, names in kinds.items() if names)]
