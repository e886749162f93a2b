"""Text tables, in whatever encoding, separator and line end they were saved with."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from ecc.data.packed import open_packed
from ecc.data.sheet import HEAD_ROWS, Cells, Line, Reading, tabulate
from ecc.errors import EccError, require

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}  # ties go to the first
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORD = re.compile(r'"((?:[^"]|"")*)"|(\S+)')


def open_text(path: Path, reading: Reading) -> TextIO:
    try:
        return io.TextIOWrapper(open_packed(path), encoding=reading.encoding or _encoding(path, reading), newline=None)
    except LookupError:
        raise EccError(f"{reading.prefix}encoding={reading.encoding} is not an encoding that Python knows.") from None


def _encoding(path: Path, reading: Reading) -> str:
    with open_packed(path) as file:
        block = file.read(2**20)
        for mark, name in _MARKS:
            if block.startswith(mark):
                return name
        even, odd = block[:2000:2].count(0), block[1:2000:2].count(0)
        if max(even, odd) > len(block[:2000]) / 4 and min(even, odd) < max(even, odd) / 4:
            return "utf-16-be" if even > odd else "utf-16-le"
        require(0 not in block[:8192], f"{path} holds NUL bytes, so it is not text; nor is it xlsx, Parquet or npz.")
        decoder, western, unicode = codecs.getincrementaldecoder("utf-8")(), True, True
        while block:
            western = western and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", block)
            try:
                unicode = unicode and decoder.decode(block) is not None
            except UnicodeDecodeError:
                unicode = False
            block = file.read(2**20)
    if unicode:
        return "utf-8-sig"
    guess = "cp1252" if western else "latin-1"
    reading.warn(
        f"{path.name} is not UTF-8, and was read as {guess}. If names look wrong, set {reading.prefix}encoding."
    )
    return guess


def read_delimited(path: Path, text: TextIO, head: list[str], reading: Reading) -> Iterator[Cells]:
    """`head` is the lines already taken from `text`."""
    csv.field_size_limit(2**24)
    sep = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}.get(reading.sep or "", reading.sep)
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):  # Excel's own convention
        sep, head = sep or declared[1], ["\n", *head[1:]]
    sep = sep or _separator(head)
    require(len(sep) == 1, f"{reading.prefix}sep={sep} must be one character, tab or space.")
    reading.notes.append(f"Cells are separated by {SEPARATORS.get(sep, repr(sep))}.")
    try:
        for cells in tabulate(path.name, _split(itertools.chain(head, text), sep), reading):
            cells.semicolons = sep == ";"
            yield cells
    except csv.Error as error:
        raise EccError(f"{path} cannot be read as a table: {error}. Is a quote left open?") from None


def _split(lines: Iterable[str], sep: str) -> Iterator[Line]:
    if sep == " ":
        for number, line in enumerate(lines, start=1):
            if line.startswith("#") and number > 1:
                continue
            words = [a.replace('""', '"') or b for a, b in _WORD.findall(line)] if '"' in line else line.split()
            yield number, words[1:] if words[:1] == ["#"] else words
        return
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    for cells in reader:
        if len(cells) < 50 and any(cell.count("\n") > 20 and cell.count(sep) > 20 for cell in cells[-1:]):
            raise csv.Error(f"a cell that ends on line {reader.line_num} swallows many rows")
        yield reader.line_num, cells


def _separator(head: list[str]) -> str:
    """The one that gives the most rows the same number of cells."""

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
