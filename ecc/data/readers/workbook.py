"""A sheet of an xlsx workbook as `Cells`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ecc.data.readers.cells import UNSAVED, Cells, Reading, cell_text
from ecc.data.readers.sheet import tabulate
from ecc.errors import EccError, listing, require


def read_workbook(path: Path, file: Any, reading: Reading) -> Iterator[Cells]:
    from openpyxl.cell.read_only import EMPTY_CELL

    sheets = _sheets(path, file, values=True)
    title = _choose(path, sheets, reading)
    formulas, fractions, unsaved = _formula_rows(path, file, title), False, False

    def texts(number: int, row: tuple[Any, ...]) -> list[str]:
        nonlocal fractions, unsaved
        fractions = fractions or any(isinstance(cell.value, float) and cell.value % 1 for cell in row)
        cells = [cell_text(cell.value) for cell in row]
        # A cell that is stored with no value is either formatted but empty, or a formula that was never computed.
        if doubtful := [i for i, c in enumerate(row) if c.value is None and c is not EMPTY_CELL and c.data_type == "n"]:
            written = next(values for place, values in formulas if place == number)
            for i in doubtful:
                if written[i] is not None:
                    cells[i], unsaved = UNSAVED, True
        return cells

    lines = ((number, texts(number, row)) for number, row in enumerate(sheets[title].iter_rows(), start=1))
    for cells in tabulate(path.name, lines, reading, ragged=True):
        yield replace(cells, fractions=fractions, formulas=unsaved)


def _formula_rows(path: Path, file: Any, title: str) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """openpyxl gives either values or formulas. Being a generator, this second reading starts only if it is needed."""
    yield from enumerate(_sheets(path, file, values=False)[title].iter_rows(values_only=True), start=1)


def _sheets(path: Path, file: Any, values: bool) -> dict[str, Any]:
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=values)
    except (KeyError, ValueError, SyntaxError) as error:
        raise EccError(f"{path} is not a readable xlsx workbook ({error}). Save it again, as xlsx or CSV.") from None
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write a wrong size
    return {sheet.title: sheet for sheet in book.worksheets}


def _choose(path: Path, sheets: dict[str, Any], reading: Reading) -> str:
    """The sheet asked for. Failing that, one with the expected names, then one with rows, then a visible one."""
    require(reading.sheet in (None, *sheets), f"{path} has no sheet {reading.sheet}. It has {listing(sheets)}.")

    def suitability(title: str) -> tuple[bool, bool, bool]:
        top = [[*map(cell_text, row)] for row in sheets[title].iter_rows(max_row=50, values_only=True)]
        named = any(set(reading.expected) & set(row) for row in top)
        return named, sum(map(any, top)) > 2, sheets[title].sheet_state == "visible"

    title = reading.sheet or max(sheets, key=suitability)
    if len(sheets) > 1:
        reading.notes.append(f'Read the sheet "{title}", of {listing(sheets)}; {reading.prefix}sheet picks another.')
    return title
