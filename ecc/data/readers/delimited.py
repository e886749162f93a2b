"""Text tables, in whatever encoding, separator and line end they were saved with."""

import csv
import io
import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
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
from ecc.data.readers.sheet import Line, tabulate
from ecc.errors import EccError, require
from ecc.io.files import yaml_mapping

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}  # ties go to the first
NARROW, WIDE = ["utf_8", "cp1252", "latin_1"], ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]  # likeliest first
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
    """A YAML or JSON file that a user wrote, with every value as text."""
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
    """The file's start, and about a megabyte of the blocks that are not ASCII, however late those come."""
    with open_decompressed(path) as file:
        sample = file.read(2**16)
        while (
            (len(sample) < 2**20 or not sample[-2:].isascii()) and len(sample) < 2**26 and (block := file.read(2**16))
        ):
            sample += b"" if block.isascii() and sample[-2:].isascii() else block
    return sample


def check_cells(path: File) -> None:
    """Refuses a file that is over the limit by counting its lines, which is far quicker than parsing them."""
    with open_decompressed(path) as file:
        block, lines = file.read(2**20), 0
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
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), start=1):
        if len(line) > MAX_LINE:
            raise EccError(f"{path.name}, line {number}, has over {MAX_LINE:,} characters, the limit. Is it a table?")
        yield line


def first_lines(lines: Iterator[str]) -> list[str]:
    """Those by which the format is judged. There are fewer if they are very long."""
    head, size = [], 0
    for line in itertools.islice(lines, HEAD_ROWS):
        head.append(line)
        if (size := size + len(line)) > MAX_LINE / 4:
            break
    return head


def read_delimited(source: str, text: Iterator[str], head: list[str], reading: Reading) -> Iterator[Cells]:
    """`head` is the lines already taken from `text`."""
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
        for cells in tabulate(source, _split(lines, sep), reading):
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
            words = [a.replace('""', '"') or b for a, b in _WORD.findall(line)] if '"' in line else line.split()
            yield number, words[1:] if words[:1] == ["#"] else words
        return
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    while (cells := _next_row(reader)) is not None:
        if len(cells) < 50 and any(cell.count("\n") > 20 and cell.count(sep) > 20 for cell in cells[-1:]):
            raise csv.Error(f"a cell that ends on line {reader.line_num} swallows many rows")
        yield reader.line_num, cells


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's length belongs to the whole process, so it is raised only while a row is read."""
    usual = csv.field_size_limit(MAX_LINE)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(usual)


def _separator(head: list[str]) -> str:
    """The one that gives the most rows the same number of cells. Title rows mislead csv.Sniffer."""
    head = [_WITHIN_STAMP.sub("T", line) for line in head]

    def agreement(sep: str) -> float:
        try:
            rows = [cells for _, cells in _split(head[:HEAD_ROWS], sep) if any(map(str.strip, cells))]
        except csv.Error:
            return 0.5
        width, count = max(
            Counter(len(cells) for cells in rows if len(cells) > 1).items(), key=lambda w: w[::-1], default=(1, 0)
        )
        if count * 2 < len(rows):
            return 0
        # Spaces and tabs also pad other separators, and spaces are common in text.
        padding = sum(
            cells[0].rstrip().endswith((",", ";", "|")) or cells[-1].startswith((",", ";", "|")) for cells in rows
        )
        return count * (0.5 if sep in " \t" and padding * 2 > count else 1) - 0.25 * (sep == " ")

    scores = {sep: agreement(sep) for sep in SEPARATORS}
    return max(scores, key=lambda sep: scores[sep]) if any(scores.values()) else ","
