"""Unparsed cells, and finding the header and the table among a sheet's rows."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ecc.errors import EccError, require
from ecc.io.text import plural

MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
CHUNK_CELLS = 2**19
HEAD_ROWS = 200
NUMBER = re.compile(r"[-+−]?[$€£]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£]?")

Line = tuple[int, list[str]]  # its number in the file, and its cells


@dataclass
class Reading:
    """How to read a file. What is None is worked out from the file."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    expected: tuple[str, ...] = ()  # names that mark the header row
    keep_index: bool = False  # an unnamed first column of distinct whole numbers is data, not row numbers
    prefix: str = "data."  # of these settings on the command line
    notes: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)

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

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Any:
        return self.columns[self.names.index(name)]


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(" \t\r\n\u00a0\ufeff\u200b\x1a")


def trimmed(cells: Any) -> Any:
    cells = pc.utf8_trim(cells, " \t\r\n\u00a0\ufeff\u200b\x1a")
    return cells if pc.all(pc.string_is_ascii(cells)).as_py() else pc.utf8_normalize(cells, "NFC")


def check_size(source: str, rows: int, columns: int) -> None:
    require(columns <= MAX_COLUMNS, f"{source} has {columns:,} columns. The limit is {MAX_COLUMNS:,}.")
    require(
        rows * columns <= MAX_CELLS, f"{source} has over {MAX_CELLS:,} cells, the limit. Use fewer rows or columns."
    )


def tabulate(source: str, lines: Iterable[Line], reading: Reading, ragged: bool = False) -> Iterator[Cells]:
    """Skips titles, empty rows and repeats of the header. `ragged` rows may leave out their last blanks."""
    rows = (line for line in lines if any(cell and not cell.isspace() and cell != "\x1a" for cell in line[1]))
    head = [(number, [*map(clean, cells)]) for number, cells in itertools.islice(rows, HEAD_ROWS)]
    require(head, f"{source} is empty.")
    start, named = _find_header([cells for _, cells in head], reading)
    header, body = head[start][1], head[start + named :]
    require(body, f"{source} has a header but no rows.")
    if start:
        reading.notes.append(f"Skipped the title above line {head[start][0]}.")
    usual = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    if named and usual == len(header) + 1 and all(cells[-1] for _, cells in body) and _row_names(body):
        header = ["", *header]  # R writes no heading over its row names
    filled = max(_filled_width(cells) for _, cells in body if ragged or len(cells) == usual)
    width = max(_filled_width(header), min(filled, len(header)) if named and not ragged else filled)
    check_size(source, 0, width)
    names = (
        _names(source, (header + [""] * width)[:width], body, reading.keep_index)
        if named
        else [str(i) for i in range(width)]
    )

    if named and len(body) > 1 and _units(body[0][1], body[1][1]):
        reading.notes.append(f"Skipped line {body.pop(0)[0]}, which gives units.")

    def fitted() -> Iterator[Line]:
        for number, cells in itertools.chain(body, rows):
            if named and cells[0] == header[0] and [*map(clean, cells)] == header:
                continue
            if len(cells) == width:
                yield number, cells
            elif len(cells) == 1 and (cells[0].lstrip().startswith("#") or width > 2 and " " in cells[0].strip()):
                reading.warn(f"{source}: lines that hold only a remark were skipped.")
            elif (len(cells) > width and not any(map(clean, cells[width:]))) or (len(cells) < width and ragged):
                yield number, (cells + [""] * width)[:width]
            else:
                raise EccError(
                    f"{source}, line {number}, has {plural(len(cells), 'cell')}, but the table has {width} columns. "
                    f"Is the file cut off, or does a cell hold the separator without quotes? {reading.prefix}sep "
                    "sets the separator."
                )

    stream, kept = fitted(), [i for i, name in enumerate(names) if name]
    while chunk := list(itertools.islice(stream, max(CHUNK_CELLS // width, 256))):
        flat = trimmed(pa.array(list(itertools.chain.from_iterable(cells for _, cells in chunk)), pa.string()))
        columns = [flat.take(np.arange(i, len(flat), width)) for i in kept]
        yield Cells(source, [names[i] for i in kept], columns, np.array([number for number, _ in chunk]), named)


def _filled_width(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _units(first: list[str], second: list[str]) -> bool:
    """Whether the row under the header has words or dashes over two or more numbers, and nothing else."""
    over = [bool(NUMBER.fullmatch(below)) for cell, below in zip(first, second) if cell]
    blanks = any(NUMBER.fullmatch(cell) or cell.upper() in ("NA", "N/A", "NAN", "NULL", "?") for cell in first)
    return len(over) > 1 and all(over) and not blanks


def _row_names(body: list[Line]) -> bool:
    return len({cells[0] for _, cells in body}) == len(body)


def _find_header(rows: list[list[str]], reading: Reading) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    words = {name.casefold() for name in reading.expected if not NUMBER.fullmatch(name)}
    if reading.header is not False:
        found = [
            (len(words & {cell.casefold() for cell in cells}), filled[i] >= usual, -i)
            for i, cells in enumerate(rows[:50])
        ]
        matches, _, place = max(found)
        if matches and filled[-place] * 2 > usual:
            return -place, True

    def corner(i: int) -> bool:
        return not rows[i][0] and filled[i] == usual - 1 > 1  # a header with no name over its first column

    start = next(i for i, count in enumerate(filled) if count >= min(usual, max(3, 0.75 * usual)) or corner(i))
    if reading.header is not None:
        return start, reading.header
    first = [cell for cell in rows[start] if cell]
    numbers = [cell for cell in first if NUMBER.fullmatch(cell)]
    counting = len(numbers) > 2 and any(numbers == [str(i + base) for i in range(len(numbers))] for base in (0, 1))
    # The row is a header if it has a word above a column of numbers, or only words that no later row repeats.
    below = list(itertools.zip_longest(*rows[start + 1 :], fillvalue=""))
    over_numbers = any(
        cell
        and cell not in column
        and cell[0].isalpha()
        and cell.upper() not in ("NA", "NAN")
        and all(NUMBER.fullmatch(other) for other in column if other)
        and any(column)
        for cell, column in zip(rows[start], below)
    )
    fresh = not numbers and not any(cell and cell in column for cell, column in zip(rows[start], below))
    return start, over_numbers or fresh or counting


def _names(source: str, header: list[str], body: list[Line], keep_index: bool) -> list[str]:
    """A column with no heading is named by its place or, if it is empty or only counts the rows, left out as ""."""
    names = [" ".join(name.split()) for name in header]
    names[0] = names[0].removeprefix("# ")
    for i, name in enumerate(names):
        if not name or name == "Unnamed: 0":
            values = [cells[i] for _, cells in body if i < len(cells) and cells[i]]
            index = not keep_index and i == 0 and all(map(str.isdigit, values)) and len(set(values)) == len(values)
            names[i] = "" if not values or index else f"column {i}"
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise EccError(f'{source} has more than one column called "{twice[0]}". Give each its own name.')
    return names
