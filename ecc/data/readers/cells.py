"""A table's cells before they are parsed, and the settings for reading them."""

import datetime
import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ecc.errors import EccError, one_of, require

MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
CHUNK_CELLS = 2**19
BLOCK_ROWS = 100_000  # of a whole table, that are parsed at once
HEAD_ROWS = 200
# Blank only in a column of numbers or dates. Among categories and labels they are text like any other.
BLANKS = ("", *r"na n/a #n/a <na> n.a. nan nat null none missing ? - -- – — . \n".split())
MONITOR_TIME = "monitor time"  # the column of the stamps that a serial monitor put before each line
UNSAVED = "=(a formula with no saved value)"
_PADDING = " \t\r\n\u00a0\ufeff\u200b\x1a"

Kind = Literal["images", "table", "signal"]


@dataclass
class Reading:
    """How to read a file. What is None is worked out from the file."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    dayfirst: bool | None = None
    kind: Kind | None = None  # of an array with more than two dimensions
    expected: tuple[str, ...] = ()  # names that mark the header row
    is_value: Callable[[str], bool] | None = None  # for a trained model's input: whether a cell could be data
    whole: bool = False  # all rows will be held in memory, so the limit on cells applies to the whole file
    keep_index: bool = False  # an unnamed first column of distinct whole numbers is data, not row numbers
    log: bool = False  # a device wrote the file, so its first and last lines may be cut
    prefix: str = "data."  # of these settings on the command line
    notes: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    cut_lines: list[str] = field(default_factory=list)  # where a log's cut lines were left out

    def __post_init__(self) -> None:
        for key, choices in (("decimal", (".", ",")), ("dayfirst", (True, False)), ("kind", get_args(Kind))):
            if getattr(self, key) is not None:
                one_of(self.prefix + key, getattr(self, key), choices)

    def warn(self, message: str, topic: str | None = None) -> None:
        """Keeps the first message on each topic."""
        self.warnings.setdefault(topic or message, message)


@dataclass
class Cells:
    """Some rows of a table. A column is an Arrow array of numbers or of trimmed text, where "" is blank."""

    source: str
    names: list[str]
    columns: list[Any]
    lines: np.ndarray  # where each row is in the file
    named: bool = True  # false if the names are only positions
    label: Any = None  # in formats that set the label apart from the columns
    image_shape: tuple[int, ...] | None = None
    categorical: tuple[str, ...] = ()  # columns that the source declares to be categories
    base: int | None = None  # the first index of a LIBSVM file
    semicolons: bool = False  # a hint that a dot may group thousands
    fractions: bool = False  # some cells were numbers in the file, so their dots are decimal points
    index: tuple[str, ...] = ()  # columns that hold a saved data frame's index
    formulas: bool = False  # some cells may be UNSAVED
    shown: tuple[str, ...] = ()  # columns that `predict` writes beside its labels, unasked
    units: dict[str, str] = field(default_factory=dict)  # of the columns that have one in a row of units
    stamps: Any = None  # the times that a serial monitor put before the lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Any:
        return self.columns[self.names.index(name)]

    def only(self, names: list[str]) -> "Cells":
        """Returns those columns alone."""
        return replace(self, names=names, columns=[self[name] for name in names], label=None, stamps=None, index=())

    def take(self, rows: np.ndarray) -> "Cells":
        """Returns those rows of the columns."""
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], label=None, stamps=None)

    def blocks(self) -> Iterator[tuple[int, "Cells"]]:
        """Yields a bounded number of rows of the columns at a time, and the first one's place. Nothing is copied."""
        for start in range(0, len(self), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            columns = [column[rows] for column in self.columns]
            yield start, replace(self, columns=columns, lines=self.lines[rows], label=None, stamps=None)

    def with_stamps(self, name: str) -> "Cells":
        """Returns the table with a monitor's stamps, if it has any, as a first column of that name."""
        if self.stamps is None or name in self.names:
            return self
        return replace(self, names=[name, *self.names], columns=[self.stamps, *self.columns], stamps=None)

    def names_without_index(self) -> list[str]:
        """Returns the columns' names, less those that only hold a saved data frame's index."""
        return [name for name in self.names if name not in self.index]

    def where(self, name: str, row: int | np.integer) -> str:
        """Returns the start of a message about one cell."""
        return f'{self.source}, line {self.lines[row]}: "{cell_text(self[name][int(row)].as_py())}"'

    def require_saved(self, names: Iterable[str | None]) -> None:
        """Refuses a formula with no saved value in any of these columns."""
        if not self.formulas:
            return
        for name in filter(None, names):
            if (row := pc.index(self[name], UNSAVED).as_py()) >= 0:
                raise EccError(
                    f'{self.source}, line {self.lines[row]}: "{name}" has a formula with no saved value. '
                    "Open the workbook in Excel or LibreOffice and save it again, which stores the values."
                )


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(_PADDING)


def trimmed(cells: Any) -> Any:
    """Applies `clean` to an Arrow array. Arrow's NFC leaves text decomposed in some versions, so Python's is used."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return pc.utf8_trim(cells, _PADDING)
    coded = cells.dictionary_encode()
    return pa.array([*map(clean, coded.dictionary.to_pylist())], pa.string()).take(coded.indices)


def check_size(source: str, rows: int, columns: int) -> None:
    require(columns <= MAX_COLUMNS, f"{source} has {columns:,} columns. The limit is {MAX_COLUMNS:,}.")
    require(
        rows * columns <= MAX_CELLS, f"{source} has over {MAX_CELLS:,} cells, the limit. Use fewer rows or columns."
    )


def cell_text(value: Any) -> str:
    """Writes a value of any type as a person would have typed it."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        whole = float(value).is_integer() and abs(float(value)) < 1e15
        return str(int(value)) if whole else str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return clean(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
