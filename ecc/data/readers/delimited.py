"""Text tables, in whatever encoding, separator and line end they were saved with."""

import csv
import io
import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import numpy as np

from ecc.data.readers.captures import (
    MonitorStamps,
    ends_in_semicolons,
    has_stamps,
    starts_cut,
    usual_width,
    without_cut_end,
    without_semicolon,
)
from ecc.data.readers.cells import HEAD_ROWS, MAX_COLUMNS, Cells, Reading, check_size
from ecc.data.readers.compression import open_decompressed
from ecc.data.readers.folders import File
from ecc.data.readers.plain_lines import Line, TextRows
from ecc.data.readers.sheet import tabulate
from ecc.errors import EccError, require
from ecc.io.files import yaml_mapping

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}  # ties go to the first
NARROW = ["utf_8", "cp1252", "latin_1"]  # encodings, the likeliest first
WIDE = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
SAMPLE_BLOCK = 2**16  # bytes
SAMPLE_SIZE = 2**20
LARGEST_SAMPLE = 2**26  # it grows past its usual size so as not to end within a character
MAX_LINE = 2**24  # characters
# The space between a date and its time, where another separator follows.
_WITHIN_STAMP = re.compile(r'(?<=\d) (?=\d\d?:\d\d[\d:.+Z-]*"?[,;|\t])')
_WORD = re.compile(r'"((?:[^"]|"")*)"|(\S+)')


def open_text(path: File, reading: Reading) -> TextIO:
    try:
        return io.TextIOWrapper(
            open_decompressed(path), encoding=reading.encoding or _encoding(path, reading), newline=None
        )
    except LookupError:
        raise EccError(f"{reading.prefix}encoding={reading.encoding} is not an encoding that Python knows.") from None


def read_settings(path: Path) -> dict[Any, Any]:
    """Reads a YAML or JSON file that a user wrote, with every value as text."""
    with open_text(path, Reading()) as file:
        return yaml_mapping(file.read(), path)


def _encoding(path: File, reading: Reading) -> str:
    # The library's scores are made for prose: they take `0.34|Köln` for Chinese in UTF-16, and `½` for cp1252's `Â½`.
    # So it is offered UTF-16 only where there are NUL bytes, and no score rules a match out.
    sample = _sample(path)
    offered = WIDE if 0 in sample[:8192] else NARROW
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=offered, threshold=math.inf, preemptive_behaviour=False
    )
    tables = [match for match in matches if offered is NARROW or re.match(r"[^\0]*?[\r\n,;\t]", str(match))]
    stray = 0 < 200 * sample.count(0, 0, 8192) < min(len(sample), 8192)  # UTF-16 has one in every digit and separator
    require(tables and not stray, f"{path} holds NUL bytes, so it is not text; nor is it xlsx, Parquet or npz.")
    best = min(tables, key=lambda match: offered.index(match.encoding))
    if not best.encoding.startswith("utf"):
        reading.warn(
            f"{path.name} is not UTF-8, and was read as {best.encoding}. "
            f"If names look wrong, set {reading.prefix}encoding."
        )
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding


def _sample(path: File) -> bytes:
    """Returns the file's start, and about a megabyte of the blocks that are not ASCII, however late those come."""
    with open_decompressed(path) as file:
        sample = file.read(SAMPLE_BLOCK)
        while len(sample) < LARGEST_SAMPLE:
            ends_whole = sample[-2:].isascii()
            if (ends_whole and len(sample) >= SAMPLE_SIZE) or not (block := file.read(SAMPLE_BLOCK)):
                break
            if not (ends_whole and block.isascii()):
                sample += block
    return sample


def check_cells(path: File) -> None:
    """Refuses a file that is over the limit by counting its lines, which is far quicker than parsing them."""
    with open_decompressed(path) as file:
        block = file.read(2**20)
        lines = 0
        end = b"\n" if b"\n" in block else b"\r"
        width = statistics.median_low(map(_width, block.split(end)[:HEAD_ROWS]))
        while block:
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == end[0]))
            check_size(path.name, lines, min(width, MAX_COLUMNS))
            block = file.read(2**20)


def _width(line: bytes) -> int:
    separators = max(map(line.count, b",;|\t"))
    return separators + 1 if separators else max(len(line.split()), 1)


def bounded_lines(path: File, text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), start=1):
        if len(line) > MAX_LINE:
            raise EccError(f"{path.name}, line {number}, has over {MAX_LINE:,} characters, the limit. Is it a table?")
        yield line


def first_lines(lines: Iterator[str]) -> list[str]:
    """Takes the lines by which the format is judged. There are fewer if they are very long."""
    head = []
    size = 0
    for line in itertools.islice(lines, HEAD_ROWS):
        head.append(line)
        size += len(line)
        if size > MAX_LINE / 4:
            break
    return head


def read_delimited(source: str, text: Iterator[str], head: list[str], reading: Reading) -> Iterator[Cells]:
    """Yields a text table in chunks. `head` holds the lines that were already taken from `text`."""
    sep = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}.get(reading.sep or "", reading.sep)
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):  # Excel's own convention
        sep = sep or declared[1]
        head = ["\n", *head[1:]]
    monitor = MonitorStamps() if reading.log and has_stamps(head) else None
    if monitor:
        head = [*map(monitor.strip, head)]
        text = map(monitor.strip, text)
    if sep != ";" and ends_in_semicolons(head):
        head = [*map(without_semicolon, head)]
        text = map(without_semicolon, text)
    sep = sep or _separator(head)
    require(len(sep) == 1, f"{reading.prefix}sep={sep} must be one character, tab or space.")
    reading.notes.append(f"Cells are separated by {SEPARATORS.get(sep, repr(sep))}.")
    try:
        lines = _whole_lines(source, head, text, sep, monitor, reading) if reading.log else itertools.chain(head, text)
        for cells in tabulate(source, TextRows(lines, sep, _split), reading):
            cells.semicolons = sep == ";"
            cells.stamps = monitor.take(cells.lines) if monitor else None
            yield cells
    except csv.Error as error:
        raise EccError(f"{source} cannot be read as a table: {error}. Is a quote left open?") from None


def _whole_lines(
    source: str, head: list[str], text: Iterator[str], sep: str, monitor: MonitorStamps | None, reading: Reading
) -> Iterator[str]:
    """Leaves out a first and a last line that are cut, as where a capture began or ended within a reading."""

    def split(line: str) -> list[str]:
        return next((cells for _, cells in _split([line], sep)), [])

    def cut(number: int) -> None:
        reading.cut_lines.append(f"line {number} of {source}")

    if starts_cut(head, split, unstamped=monitor is not None and not monitor.waiting[0]):
        cut(1)
        head = ["\n", *head[1:]]
    return without_cut_end(itertools.chain(head, text), split, usual_width(head, split), cut)


def _split(lines: Iterable[str], sep: str) -> Iterator[Line]:
    if sep == " ":
        for number, line in enumerate(lines, start=1):
            if line.startswith("#") and number > 1:
                continue
            words = _words(line)
            yield number, words[1:] if words[:1] == ["#"] else words
        return
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    while (cells := _next_row(reader)) is not None:
        if len(cells) < 50 and any(cell.count("\n") > 20 and cell.count(sep) > 20 for cell in cells[-1:]):
            raise csv.Error(f"a cell that ends on line {reader.line_num} swallows many rows")
        yield reader.line_num, cells


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line)]


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """Reads a row with the limit on a cell's length raised. It is put back, since the whole process shares it."""
    usual = csv.field_size_limit(MAX_LINE)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(usual)


def _separator(head: list[str]) -> str:
    """Returns the separator that gives the most rows the same number of cells. Title rows mislead csv.Sniffer."""
    head = [_WITHIN_STAMP.sub("T", line) for line in head]
    scores = {sep: _agreement(head, sep) for sep in SEPARATORS}
    return max(scores, key=lambda sep: scores[sep]) if any(scores.values()) else ","


def _agreement(head: list[str], sep: str) -> float:
    """Scores a separator by the number of rows that it gives the commonest width."""
    try:
        rows = [cells for _, cells in _split(head[:HEAD_ROWS], sep) if any(map(str.strip, cells))]
    except csv.Error:
        return 0.5
    agreeing = max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
    if agreeing * 2 < len(rows):
        return 0
    # Spaces and tabs also pad other separators, and spaces are common in text.
    marks = (",", ";", "|")
    padded = sum(cells[0].rstrip().endswith(marks) or cells[-1].startswith(marks) for cells in rows)
    score = agreeing / 2 if sep in " \t" and padded * 2 > agreeing else agreeing
    return score - 0.25 if sep == " " else score
