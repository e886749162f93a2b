"""The logs in a file, a folder or a zip archive, without the files that devices save beside them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.data.readers.compression import SUFFIXES, holds_several_files
from ecc.data.readers.files import count_lines, read_file
from ecc.data.readers.folders import File, class_folders, opened_folder, split_folders
from ecc.data.readers.sheet import NUMBER
from ecc.data.tables.values import is_text
from ecc.errors import EccError, listing, require
from ecc.io.text import plural

LOG_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".log", ".xlsx", ".parquet", *SUFFIXES}
UNREAD_SUFFIXES = {".json", ".jsonl", ".cbor", ".bin", ".xls", ".mat", ".npy", ".h5", ".edf", ".tdms"}
FEWEST_READINGS = 20  # a shorter file that is unlike the logs beside it only describes them
_SENSOR = re.compile(r"(?i)^(total ?|linear ?)?(acc(?=el|$)|gyr|mag(?=net|$)|gravity|orientation|barometer|location)")


@dataclass(frozen=True, eq=False)
class Logs:
    """What a file, a folder or an archive holds. A log's `source` is its path within that."""

    root: Path
    files: list[Cells]
    several: bool = False  # `root` is a folder or an archive
    unread: tuple[PurePosixPath, ...] = ()  # empty files, and those in a format that is not read

    def by_part(self) -> tuple[list[Cells], list[Cells]]:
        """Returns the training logs, and those in a test folder."""
        training, test = split_folders(map(path_of, self.files))
        return self._among(training), self._among(test)

    def by_class(self, known: Sequence[str] = ()) -> tuple[dict[str, str], dict[str, str]]:
        """Returns the class of each training log and of each test log, by its source."""
        paths = {path_of(cells) for cells in self.files}
        parts = class_folders(sorted({*paths, *self.unread}), known)
        for part in parts:
            classes = {inner.parts[0] for path, inner in part.items() if path in paths}
            lost = [path for path, inner in part.items() if inner.parts[0] not in classes]
            require(not lost, f"{self.root} has a class with no table of readings, only {listing(lost, most=4)}.")
        training, test = ({str(path): inner.parts[0] for path, inner in part.items()} for part in parts)
        return training, test

    def _among(self, paths: Iterable[PurePosixPath]) -> list[Cells]:
        sources = set(map(str, paths))
        return [cells for cells in self.files if cells.source in sources]


def path_of(cells: Cells) -> PurePosixPath:
    return PurePosixPath(cells.source)


def is_pattern(name: str | int | None, cells: Cells) -> bool:
    """Tells a regular expression on files' names from the name or the place of a column, even a mistyped one."""
    return name is not None and str(name) not in cells.names and bool(set(str(name)) & set("()[]|*+?^\\"))


def read_logs(root: Path, reading: Reading) -> Logs:
    """Reads a file, or each log in a folder or an archive."""
    reading.log = True
    if root.is_dir() or holds_several_files(root):
        logs = _read_folder(root, reading)
    else:
        logs = Logs(root, [read_file(root, root.name, reading)])
    if cut := reading.cut_lines:
        places = listing(cut, most=4)
        reading.notes.append(f"{root.name}: left out {plural(len(cut), 'cut line')} at the ends of logs: {places}.")
        cut.clear()
    return logs


def _read_folder(root: Path, reading: Reading) -> Logs:
    with opened_folder(root) as files:
        paths = [path for path in files if path.suffix.lower() in LOG_SUFFIXES and path.stem.lower() != "readme"]
        tables = {path: _table(files[path], str(path), reading) for path in paths}
    logs = _logs_among([cells for cells in tables.values() if cells is not None])
    require(logs, f"{root} holds no tables of readings. For sound clips, use data=audio.")
    _refuse_a_file_for_each_sensor(logs)
    sources = {cells.source for cells in logs}
    if skipped := [path for path in paths if str(path) not in sources]:
        names = listing(dict.fromkeys(path.name for path in skipped), most=6)
        reading.notes.append(f"{root.name}: skipped {plural(len(skipped), 'file')} with no readings, named {names}.")
    unread = [path for path in files if path.suffix.lower() in UNREAD_SUFFIXES]
    empty = [path for path in paths if tables[path] is None]
    return Logs(root, logs, several=True, unread=(*unread, *empty))


def _table(file: File, source: str, reading: Reading) -> Cells | None:
    """Returns None for a file that is empty, or holds a few lines that are no table."""
    try:
        return read_file(file, source, reading)
    except EccError:
        if count_lines(file, reading, most=FEWEST_READINGS) >= FEWEST_READINGS:
            raise
        return None


def _logs_among(tables: list[Cells]) -> list[Cells]:
    """Leaves out the tables that have no numbers, and short ones that lack the columns which most rows have."""
    tables = [cells for cells in tables if any(map(_holds_numbers, cells.columns))]
    rows = Counter[frozenset[str]]()
    for cells in tables:
        rows[_names(cells)] += len(cells)
    usual = max(rows, key=rows.__getitem__, default=frozenset[str]())
    return [cells for cells in tables if len(cells) >= FEWEST_READINGS or usual <= _names(cells)]


def _names(cells: Cells) -> frozenset[str]:
    return frozenset(name.casefold() for name in cells.names)


def _holds_numbers(column: Any) -> bool:
    if not is_text(column):
        return True
    filled = [text for text in column[:1000].to_pylist() if text.lower() not in BLANKS]
    return sum(bool(NUMBER.fullmatch(text)) for text in filled) > 0.8 * len(filled)


def _refuse_a_file_for_each_sensor(logs: list[Cells]) -> None:
    """Refuses files of several sensors in one folder, since one's readings would pass for another's take."""
    first: dict[PurePosixPath, tuple[str, str]] = {}
    for path in map(path_of, logs):
        if named_sensor := _SENSOR.match(path.stem):
            sensor, name = first.setdefault(path.parent, (named_sensor[0].lower(), path.name))
            require(
                sensor == named_sensor[0].lower(),
                f"{path} and {name} beside it are of different sensors, but each file counts as a recording. "
                "Keep one sensor's files, or join each take's files into one table.",
            )
