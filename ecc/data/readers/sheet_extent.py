"""Where a workbook's sheets hold values, found far more quickly than their cells can be parsed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ecc.errors import require

MAX_ROWS = 1_048_576  # Excel's own limit
WIDEST_GAP = 256  # empty columns; what lies beyond more than these is moved up to the table
BLOCK = 2**22  # bytes
_ROW = re.compile(rb"<(?:\w+:)?row[\s/>]")
# A cell that is not empty, with its column and row if it states them.
_FILLED = re.compile(rb"""<(?:\w+:)?c(?:\s(?:[^>]*?\br=["']([A-Z]+)(\d+))?[^>]*+)?(?<!/)>\s*+<(?!/)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")


@dataclass(frozen=True)
class Extent:
    """A sheet also stores cells that are only formatted, as far out as column XFD and the last row."""

    rows: int | None  # the last with a value; None if the cells do not say where they are
    columns: list[int] | None  # to read, from 0
    formulas: bool


def check_rows(path: Path, xml: IO[bytes]) -> None:
    rows = 0
    for block in _blocks(xml):
        rows += len(_ROW.findall(block))
        _require_rows(path, rows)


def find_extent(path: Path, xml: IO[bytes]) -> Extent:
    from openpyxl.utils import column_index_from_string

    letters: set[bytes] = set()
    last_row = 1
    formulas = False
    for block in _blocks(xml):
        places = _FILLED.findall(block)
        letters.update(column for column, _ in places)
        last_row = max([last_row, *(int(row) for _, row in places if row)])
        formulas = formulas or bool(_FORMULA.search(block))
    _require_rows(path, last_row)
    if not letters or b"" in letters:
        return Extent(None, None, formulas or not letters)
    columns: list[int] = []
    for column in sorted(column_index_from_string(name.decode()) - 1 for name in letters):
        after = columns[-1] + 1 if columns else 0
        columns += range(after, column + 1) if column - after <= WIDEST_GAP else [column]
    return Extent(last_row, columns, formulas)


def _require_rows(path: Path, rows: int) -> None:
    require(rows <= MAX_ROWS, f"{path} has a sheet of over {MAX_ROWS:,} rows, the limit. Save it as CSV or Parquet.")


def _blocks(xml: IO[bytes]) -> Iterator[bytes]:
    """Yields the XML in blocks that are cut only after a tag that closes something, so never in a cell's start."""
    rest = b""
    while more := xml.read(BLOCK):
        block = rest + more
        whole_tags = block[: block.rfind(b">") + 1]
        closing = max(whole_tags.rfind(b"</"), whole_tags.rfind(b"/>"))
        end = block.index(b">", closing) + 1 if closing >= 0 else len(block)
        rest = block[end:]
        yield block[:end]
    yield rest
