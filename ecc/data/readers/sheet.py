"""Finding the header and the table among a sheet's rows."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ecc.data.readers.cells import (
    BLANKS,
    CHUNK_CELLS,
    HEAD_ROWS,
    MAX_COLUMNS,
    Cells,
    Reading,
    check_size,
    clean,
    trimmed,
)
from ecc.data.readers.plain_lines import Chunk, Line, TextRows
from ecc.errors import EccError, require
from ecc.io.text import plural

NUMBER = re.compile(r"[-+−]?[$€£]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£]?")
_DASHES = ("-", "--", "–", "—")
_TOTALS = {"Total", "TOTAL", "total", "Totals", "Grand Total", "Sum"}
_NO_UNIT = "-–— ()[]"
_STAMP = re.compile(r"\d+[-:/.]\d+[-:/.]\d.*")


@dataclass(frozen=True)
class _Layout:
    header: list[str] | None  # as the file has it
    names: list[str]  # "" for a column that is left out
    fewest: int  # cells that a row must have


def tabulate(source: str, lines: Iterable[Line], reading: Reading, ragged: bool = False) -> Iterator[Cells]:
    """Yields a sheet's table in chunks, without titles, empty rows and repeats of the header.

    `ragged` rows may leave out their last blanks.
    """
    empty: list[int] = []
    rows = _filled_rows(source, lines, empty)
    head = [(number, [*map(clean, cells)]) for number, cells in itertools.islice(rows, HEAD_ROWS)]
    require(head, f"{source} is empty.")
    header, body = _split_head(source, head, reading)
    layout = _layout(source, header, body, reading, ragged)
    units = {}
    if header and len(body) > 1 and _is_units_row(body[0][1], [cells for _, cells in body[1:]], reading):
        number, row = body.pop(0)
        reading.notes.append(f"Skipped line {number}, which gives units.")
        units = {name: unit for name, cell in zip(layout.names, row) if name and (unit := cell.strip(_NO_UNIT))}

    width = len(layout.names)
    kept = [i for i, name in enumerate(layout.names) if name]
    named = header is not None
    stream = _fitted(source, itertools.chain(body, rows), layout, reading)
    if _starts_with_numbers_or_dates(body):
        stream = _without_totals(source, stream, reading)
    for numbers, cells in _chunks(stream, lines, layout):
        if reading.is_value and (gaps := [number for number in empty if body[0][0] < number < numbers[-1]]):
            reading.warn(f"{source}: empty rows get no answer. The first is line {gaps[0]}.", topic="empty rows")
        empty.clear()
        flat = trimmed(cells)
        columns = [flat.take(np.arange(i, len(flat), width)) for i in kept]
        yield Cells(source, [layout.names[i] for i in kept], columns, numbers, named, units=units)


def _chunks(rows: Iterator[Line], lines: Iterable[Line], layout: _Layout) -> Iterator[Chunk]:
    """Yields the `rows` of data in chunks. After the first, any that is plain comes straight from the `lines`."""
    width = len(layout.names)
    count = max(CHUNK_CELLS // width, 256, HEAD_ROWS)
    odd_starts = {*_TOTALS, *(layout.header or [])[:1]}
    while chunk := list(itertools.islice(rows, count)):
        cells = itertools.chain.from_iterable(cells for _, cells in chunk)
        yield np.array([number for number, _ in chunk]), pa.array(list(cells), pa.string())
        while isinstance(lines, TextRows) and (plain := lines.plain_chunk(count, width, odd_starts)):
            yield plain


def _starts_with_numbers_or_dates(body: list[Line]) -> bool:
    """Tells whether the first column holds varied numbers or dates, so that a "Total" in it is no value."""
    firsts = [cells[0] for _, cells in body if cells[0] not in _TOTALS]
    return len(set(firsts)) > len(body) / 2 and all(NUMBER.fullmatch(cell) or _STAMP.fullmatch(cell) for cell in firsts)


def _filled_rows(source: str, lines: Iterable[Line], empty: list[int]) -> Iterator[Line]:
    """Yields the rows that hold something. Those whose cells are all blank get their line added to `empty`."""
    for number, cells in lines:
        if len(cells) > MAX_COLUMNS + 1:  # one more may be row numbers
            check_size(source, 0, len(cells))
        if any(cell and not cell.isspace() and cell != "\x1a" for cell in cells):
            yield number, cells
        elif len(cells) > 1:
            empty.append(number)


def _split_head(source: str, head: list[Line], reading: Reading) -> tuple[list[str] | None, list[Line]]:
    """Returns the header, if there is one, and the rows of data."""
    rows = [cells for _, cells in head]
    start, named = _find_header(rows, reading)
    while start and not named and _is_sparse_row(rows[start - 1], reading):
        start -= 1
    body = head[start + 1 :] if named else head[start:]
    require(body, f"{source} has a header but no rows.")
    if start:
        report = reading.notes.append if named else reading.warn
        report(f"Skipped the title above line {head[start][0]}.")
    return rows[start] if named else None, body


def _layout(source: str, header: list[str] | None, body: list[Line], reading: Reading, ragged: bool) -> _Layout:
    usual = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    filled = max(_filled_width(cells) for _, cells in body if ragged or len(cells) == usual)
    if header is None:
        # A model's last columns may be blank in every row.
        width = max(filled, usual) if reading.is_value else filled
        check_size(source, 0, width)
        return _Layout(None, [str(i) for i in range(width)], 0 if ragged else filled)
    if usual == len(header) + 1 and all(cells[-1] for _, cells in body) and _has_row_names(body):
        header = ["", *header]  # R writes no heading over its row names
    width = max(_filled_width(header), filled if ragged else min(filled, len(header)))
    check_size(source, 0, width)
    names = _names(source, (header + [""] * width)[:width], body, reading.keep_index)
    return _Layout(header, names, 0 if ragged else width)


def _fitted(source: str, rows: Iterable[Line], layout: _Layout, reading: Reading) -> Iterator[Line]:
    """Yields the rows of data, each with one cell a column."""
    header = layout.header
    width = len(layout.names)
    for number, cells in rows:
        if header and cells[0] == header[0] and [*map(clean, cells)] == header:
            continue
        if len(cells) == width:
            yield number, cells
        elif len(cells) == 1 and _is_remark(cells[0], width) and not _is_data(cells, reading):
            reading.warn(f"{source}: lines that hold only a remark were skipped.")
        elif len(cells) >= layout.fewest and not any(map(clean, cells[width:])):
            yield number, (cells + [""] * width)[:width]
        else:
            raise EccError(
                f"{source}, line {number}, has {plural(len(cells), 'cell')}, but the table has {width} columns. "
                f"Is the file cut off, or does a cell hold the separator without quotes? {reading.prefix}sep "
                "sets the separator."
            )


def _without_totals(source: str, rows: Iterable[Line], reading: Reading) -> Iterator[Line]:
    """Leaves out a spreadsheet's rows of sums, from a table whose first column otherwise holds numbers or dates."""
    for number, cells in rows:
        if cells[0] in _TOTALS and not _is_data(cells[:1], reading):
            reading.warn(f"{source}: skipped line {number}, which gives totals.", topic="totals")
        else:
            yield number, cells


def _is_remark(cell: str, width: int) -> bool:
    return cell.lstrip().startswith("#") or (width > 2 and " " in cell.strip())


def _is_data(cells: list[str], reading: Reading) -> bool:
    """Tells whether a trained model knows every cell as a value, so that the row is no header, title or units."""
    return reading.is_value is not None and all(map(reading.is_value, cells))


def _is_sparse_row(cells: list[str], reading: Reading) -> bool:
    """Tells whether a row with few cells, above a table that has no header, is data and not a title."""
    if reading.is_value:
        return _is_data(cells, reading) or any(map(reading.is_value, filter(None, cells[1:])))
    return len(cells) > 1 and all(NUMBER.fullmatch(cell) for cell in cells if cell)


def _filled_width(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _is_units_row(row: list[str], later: list[list[str]], reading: Reading) -> bool:
    """Tells whether the row under the header has words or dashes over numbers, and no value of any column."""
    if any(NUMBER.fullmatch(cell) or cell.upper() in ("NA", "N/A", "NAN", "NULL", "?") for cell in row):
        return False
    over_numbers = []
    for cell, below in zip(row, itertools.zip_longest(*later, fillvalue="")):
        column = [other for other in below if other.lower() not in BLANKS]
        first = column[0] if column else ""
        over_times = bool(_STAMP.fullmatch(first)) and cell[:1].isalpha()
        if NUMBER.fullmatch(first):
            over_numbers.append((cell, column))
        elif cell and not (over_times or cell in _DASHES or cell[0] in "(["):
            return False
    units = [(cell, column) for cell, column in over_numbers if cell]
    if _is_data(row, reading):  # a dash is also a blank, so only a row with one for most columns gives units
        return len(units) > max(1, len(over_numbers) / 2) and any(cell in _DASHES for cell in row)
    if len(units) == 1:  # it takes more to tell a unit from a blank or a category
        [(cell, column)] = units
        return cell.lower() not in BLANKS and all(map(NUMBER.fullmatch, column))
    return bool(units)


def _has_row_names(body: list[Line]) -> bool:
    return len({cells[0] for _, cells in body}) == len(body)


def _find_header(rows: list[list[str]], reading: Reading) -> tuple[int, bool]:
    """Returns the place of the table's first row, and whether that row holds names."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    words = {name.casefold() for name in reading.expected if not NUMBER.fullmatch(name)}
    if reading.header is not False:
        shared = [len(words & {cell.casefold() for cell in cells}) for cells in rows[:50]]
        # A category may be spelled like a column's name.
        shared = [0 if count < len(row) and _is_data(row, reading) else count for row, count in zip(rows, shared)]
        best = max(range(len(shared)), key=lambda i: (shared[i], filled[i] >= usual))
        if shared[best] and filled[best] * 2 > usual:
            return best, True
        # Training's columns were named by numbers, such as years, and this file lacks the label.
        if words and len(rows[0]) > 1 and rows[0] == [name for name in reading.expected if NUMBER.fullmatch(name)]:
            return 0, True

    def corner(i: int) -> bool:
        return not rows[i][0] and filled[i] == usual - 1 > 1  # a header with no name over its first column

    start = next(i for i, count in enumerate(filled) if count >= min(usual, max(3, 0.75 * usual)) or corner(i))
    if reading.header is not None:
        return start, reading.header
    if _counts_columns(rows[start]) and not (reading.is_value and len(words) > 1):
        if reading.is_value:
            reading.warn(
                "The first row counts the columns, and was taken for a header. If it is data, set header=false."
            )
        return start, True
    return start, not _is_data(rows[start], reading) and _has_names(rows[start], rows[start + 1 :])


def _counts_columns(row: list[str]) -> bool:
    numbers = [cell for cell in row if NUMBER.fullmatch(cell)]
    return len(numbers) > 2 and any(numbers == [str(i + base) for i in range(len(numbers))] for base in (0, 1))


def _has_names(row: list[str], later: list[list[str]]) -> bool:
    """Tells whether the row has a word above a column of numbers, or only words that no later row repeats."""
    others = [cells for cells in later if cells != row]  # a device prints its header again at each start
    for cell, column in zip(row, itertools.zip_longest(*others, fillvalue="")):
        is_word = cell[:1].isalpha() and cell.upper() not in ("NA", "NAN")
        if is_word and any(column) and all(NUMBER.fullmatch(other) for other in column if other):
            return True
    columns = itertools.zip_longest(*later, fillvalue="")
    repeated = any(cell and cell in column for cell, column in zip(row, columns))
    return not (repeated or any(map(NUMBER.fullmatch, row)))


def _names(source: str, header: list[str], body: list[Line], keep_index: bool) -> list[str]:
    """Names the columns. One with no heading is named by its place, or "" if it is empty or only counts the rows."""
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
