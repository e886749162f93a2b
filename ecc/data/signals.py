"""Sensor logs: a table with a row for each reading, in one file or a folder of recordings."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from ecc.data.channels import find_channels
from ecc.data.checks import check_labels
from ecc.data.columns import Name, Names, aligned, find_column, find_columns
from ecc.data.core import Data, Schema, Signal, Split
from ecc.data.labels import read_labels
from ecc.data.logs import Cutter, Recording, Stretch, recordings
from ecc.data.readers.cells import MAX_CELLS, Cells, Reading
from ecc.data.readers.compression import SUFFIXES
from ecc.data.readers.files import read_files
from ecc.data.readers.folders import groups_by_name, opened_folder
from ecc.data.ready_windows import ready_windows
from ecc.data.values import as_number, distinct, is_text
from ecc.data.windows import Windows, windows_data
from ecc.errors import EccError, check_amount, listing, require
from ecc.io.files import as_path
from ecc.io.text import plural

WINDOW = 128  # readings, unless a window is given
LOG_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".log", ".xlsx", ".parquet", *SUFFIXES}
UNLABELLED = ("na", "n/a", "#n/a", "<na>", "nan", "?")  # as programs write an empty cell


def signal(
    path: str | Path | None,
    label: Name | None = None,
    *,
    window: int | None = None,
    hop: int | None = None,
    time: Name | None = None,
    recording: Name | None = None,
    group: Name | None = None,
    drop: Names = (),
    rate: float | None = None,
    test_path: str | Path | None = None,
    test: float = 0.2,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    dayfirst: bool | None = None,
    **splitting: Any,
) -> Data:
    """A log, a folder of logs, or an npz of windows × channels × time.

    Also takes `val`, `seed`, `per_class` and `folds`.
    """
    require(path, "data=signal needs a file or a folder. Add data.path=FILE and data.label=COLUMN.")
    _check_sizes(window, hop, rate)
    roots = [as_path(one) for one in (path, test_path) if one]
    reading = Reading(sep, decimal, encoding, header, sheet, dayfirst, None, () if label is None else (str(label),))
    parts = [read_logs(root, reading) for root in roots]
    name, first = Path(roots[0].stem if roots[0].suffix.lower() in SUFFIXES else roots[0].name).stem, parts[0][0]
    if first.image_shape:
        groups = None if group is None else _saved_groups(roots[0], str(group), len(first))
        data = ready_windows(name, [files[0] for files in parts], groups, test, reading, splitting, hop, rate)
        cut = data.schema.signal and data.schema.signal.window
        require(window in (None, cut), f"{roots[0]} holds windows of {cut} readings already. Leave out data.window.")
    else:
        by_name = roots[0].is_dir() and group is not None and str(group) not in first.names
        layout = Signal((), window or WINDOW, hop or (window or WINDOW) // 2, rate=rate)
        schema = _schema(first, layout, label, time, recording, None if by_name else group, drop, reading)
        data = _log_data(name, roots, parts, schema, str(group) if by_name else None, test, reading, splitting)
    given: dict[str, Any] = {"path": str(roots[0]), "label": label, "window": window, "hop": hop, "time": time}
    given |= {"recording": recording, "group": group, "drop": drop or None, "rate": rate}
    given |= {"test_path": test_path and str(roots[1]), "test": None if test == 0.2 else test, "dayfirst": dayfirst}
    given |= {"sep": sep, "decimal": decimal, "encoding": encoding, "header": header, "sheet": sheet}
    source = {"data": "signal", **{f"data.{key}": value for key, value in given.items() if value is not None}}
    return replace(data, source=source | data.source)


def read_logs(root: Path, reading: Reading) -> list[Cells]:
    """A file, or each table in a folder, which is then known by its path within it."""
    if not root.is_dir():
        return read_files([root], reading)
    with opened_folder(root) as files:
        logs = [path for path in files if path.suffix.lower() in LOG_SUFFIXES and path.stem.lower() != "readme"]
    require(logs, f"{root} holds no tables of readings. For sound clips, use data=audio.")
    return [replace(read_files([Path(str(files[path]))], reading)[0], source=str(path)) for path in logs]


def _check_sizes(window: int | None, hop: int | None, rate: float | None) -> None:
    for key, value, least in (("window", window, 2), ("hop", hop, 1)):
        whole = value is None or (isinstance(value, int) and value >= least)
        require(whole, f"data.{key}={value} must be a whole number of readings, at least {least}.")
    if rate is not None:
        check_amount("data.rate", rate, zero=False)


def _saved_groups(path: Path, name: str, windows: int) -> np.ndarray:
    with np.load(path) as arrays:
        require(name in arrays, f'data.group names "{name}", but {path} has only the arrays {listing(arrays)}.')
        require(arrays[name].size == windows, f'"{name}" in {path} needs one value for each of {windows:,} windows.')
        return np.unique(arrays[name].ravel(), return_inverse=True)[1]


def _schema(
    cells: Cells,
    layout: Signal,
    label: Name | None,
    time: Name | None,
    recording: Name | None,
    group: Name | None,
    drop: Names,
    reading: Reading,
) -> Schema:
    """What each column of the first file is for."""
    if label is None and cells.label is None and not PurePosixPath(cells.source).parts[1:]:
        raise EccError(
            f"Name the column of labels with data.label, or give a folder for each class. "
            f"{cells.source} has {listing(cells.names)}."
        )
    named = {"label": label if cells.label is None else None, "time": time, "recording": recording, "group": group}
    roles = {key: None if name is None else find_column(cells, name, f"data.{key}") for key, name in named.items()}
    ignored = {*roles.values(), *find_columns(cells, drop, "data.drop")}
    others = [name for name in cells.own_names() if name not in ignored]
    channels, clock = find_channels(cells, others, roles["time"], reading)
    layout = replace(layout, channels=channels, time=clock, recording=roles["recording"], group=roles["group"])
    labels = cells.label if roles["label"] is None else cells[roles["label"]]
    typed, known = labels is not None and not is_text(labels), {"named": cells.named}
    return Schema(
        label=roles["label"], typed_labels=typed, header=tuple(cells.own_names()), reading=known, signal=layout
    )


@dataclass(frozen=True, eq=False)
class _Labelled:
    recording: Recording
    labels: np.ndarray  # of its file's rows
    group: str | None


def _log_data(
    name: str,
    roots: list[Path],
    parts: list[list[Cells]],
    schema: Schema,
    pattern: str | None,
    test: Any,
    reading: Reading,
    splitting: dict[str, Any],
) -> Data:
    classes, training = _labelled(parts[0], schema, pattern, reading)
    check_labels(f"The label in {roots[0].name}", classes, [*map(as_number, classes)], sum(map(len, parts[0])))
    layout = _with_rate(schema, [own.recording for own in training])
    windows = _windows(training, layout, roots[0].name, reading)
    if parts[1:]:
        classes, tested = _labelled(parts[1], schema, pattern, reading, classes)
        test = _windows(tested, layout, roots[1].name, reading).rows
        if ({own.group for own in training} & {own.group for own in tested}) - {None}:
            reading.warn("Some values of data.group are in both the training and the test recordings.")
    names = listing((channel.name for channel in layout.channels), most=20)
    reading.notes.insert(0, f"Cut windows of {layout.window:,} readings, {layout.hop:,} apart, from {names}.")
    return windows_data(name, windows, test, classes, replace(schema, signal=layout), reading, splitting)


def _labelled(
    files: list[Cells], schema: Schema, pattern: str | None, reading: Reading, known: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], list[_Labelled]]:
    assert schema.signal
    layout, files = schema.signal, [as_trained(cells, schema) for cells in files]
    for cells in files:
        needed = filter(None, [schema.label, layout.time, layout.group, layout.recording])
        lacking = [f'"{name}"' for name in needed if name not in cells.names]
        require(not lacking, f"{cells.source} lacks {listing(lacking)}. Its columns are {listing(cells.names)}.")
    classes, y = read_labels(_all_labels(files, schema.label), None, reading, known)
    by_file = groups_by_name([PurePosixPath(cells.source) for cells in files], pattern) if pattern else None
    found = []
    for i, (cells, labels) in enumerate(zip(files, np.split(y, np.cumsum([*map(len, files)])))):
        texts, places = distinct(cells[layout.group]) if layout.group else ([], np.zeros(0))
        for own in recordings(cells, layout, reading):
            group = texts[places[own.rows[0]]] if texts else None if by_file is None else by_file[i]
            found.append(_Labelled(own, labels, group))
    return classes, found


def as_trained(cells: Cells, schema: Schema) -> Cells:
    """Under the names of the first training file. It must have every channel."""
    assert schema.signal
    return aligned(cells, replace(schema, columns=schema.signal.channels))


def _all_labels(files: list[Cells], column: str | None) -> Cells:
    """Those of every file as one column of text: from its own column, or else the name of its top folder."""
    labels = []
    for cells in files:
        if column is None and cells.label is None:
            require(PurePosixPath(cells.source).parts[1:], f"{cells.source} is in no class's folder.")
            texts, places = [PurePosixPath(cells.source).parts[0]], np.zeros(len(cells), dtype=np.int64)
        else:
            texts, places = distinct(cells.label if column is None else cells[column])
        labels.append(
            pa.array(["" if text.lower() in UNLABELLED else text for text in texts], pa.string()).take(places)
        )
    unlabelled = (cells.source for cells, own in zip(files, labels) if "" in own.unique().to_pylist())
    lines = np.concatenate([cells.lines for cells in files])
    return Cells(listing(unlabelled, most=3) or files[0].source, [], [], lines, label=pa.chunked_array(labels))


def _with_rate(schema: Schema, found: list[Recording]) -> Signal:
    """At the sampling rate that most readings have."""
    assert schema.signal
    timed = sorted((own for own in found if own.timing.interval), key=lambda own: own.timing.interval or 0)
    if not timed:
        return schema.signal
    counts = np.cumsum([len(own.rows) for own in timed])
    usual = timed[int(np.searchsorted(counts, counts[-1] / 2))]
    interval = float(f"{usual.timing.interval:.3g}")
    rate = schema.signal.rate or (float(f"{1 / (usual.timing.interval or 1):.3g}") if usual.in_seconds else None)
    return replace(schema.signal, interval=interval, in_seconds=usual.in_seconds, rate=rate)


def _windows(found: list[_Labelled], layout: Signal, source: str, reading: Reading) -> Windows:
    cutter = Cutter(layout, reading)
    cut: list[tuple[int, Stretch]] = [
        (i, stretch) for i, own in enumerate(found) for stretch in cutter.stretches(own.recording, own.labels)
    ]
    cutter.report(source)
    views = [stretch.windows(layout) for _, stretch in cut]
    counts, lengths = [*map(len, views)], [len(stretch.x) for _, stretch in cut]
    too_many = f"{plural(sum(counts), 'window')} of {source} would hold over {MAX_CELLS:,} values, the limit."
    require(sum(view.size for view in views) <= MAX_CELLS, f"{too_many} Raise data.hop.")
    x = np.concatenate(views, out=np.empty((sum(counts), *layout.shape), np.float32)).reshape(sum(counts), -1)
    y = np.repeat([found[i].labels[stretch.rows[0]] for i, stretch in cut], counts)
    owners = np.repeat([i for i, _ in cut], counts)
    starts = np.concatenate([at + np.arange(n) * layout.hop for at, n in zip(np.cumsum([0, *lengths]), counts)])
    grouped = found[0].group is not None
    groups = np.unique([str(own.group) for own in found], return_inverse=True)[1][owners] if grouped else None
    return Windows(Split(x, y, np.arange(len(y))), groups, owners, starts)
