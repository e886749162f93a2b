"""A sheet of an xlsx workbook as `Cells`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ecc.data.readers.cells import UNSAVED, Cells, Reading, cell_text, check_size
from ecc.data.readers.sheet import tabulate
from ecc.data.readers.sheet_extent import Extent, check_rows, find_extent
from ecc.errors import EccError, listing, require


def read_workbook(path: Path, file: Any, reading: Reading) -> Iterator[Cells]:
    from openpyxl.cell.read_only import EMPTY_CELL

    archive, parts = _sheet_parts(path, file)
    for part in parts.values():
        with archive.open(part) as xml:
            check_rows(path, xml)
    sheets = _sheets(path, file, values=True)
    title = _choose(path, sheets, reading)
    with archive.open(parts[title]) as xml:
        extent = find_extent(path, xml)
    if reading.whole and extent.rows and extent.columns:
        check_size(path.name, extent.rows, len(extent.columns))
    formulas = _formula_rows(path, file, title, extent)
    fractions = False
    unsaved = False

    def texts(number: int, row: list[Any]) -> list[str]:
        nonlocal fractions, unsaved
        while row and row[-1] is EMPTY_CELL:
            row.pop()
        fractions = fractions or any(isinstance(cell.value, float) and cell.value % 1 for cell in row)
        cells = [cell_text(cell.value) for cell in row]
        # A cell that is stored with no value is either formatted but empty, or a formula that was never computed.
        doubtful = [
            i for i, cell in enumerate(row) if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n"
        ]
        if doubtful and extent.formulas:
            written = next(others for place, others in formulas if place == number)
            for i in doubtful:
                if written[i].value is not None:
                    cells[i] = UNSAVED
                    unsaved = True
        return cells

    lines = ((number, texts(number, row)) for number, row in _rows(sheets[title], extent))
    for cells in tabulate(path.name, lines, reading, ragged=True):
        yield replace(cells, fractions=fractions, formulas=unsaved)


def _rows(sheet: Any, extent: Extent) -> Iterator[tuple[int, list[Any]]]:
    """Yields each row's number, and its cells within the extent."""
    columns = extent.columns
    rows = sheet.iter_rows(max_row=extent.rows, max_col=columns[-1] + 1 if columns else None)
    for number, row in enumerate(rows, start=1):
        yield number, [row[i] for i in columns] if columns else list(row)


def _formula_rows(path: Path, file: Any, title: str, extent: Extent) -> Iterator[tuple[int, list[Any]]]:
    """Yields the rows again, with formulas in place of values. As a generator, it reads only if it is needed."""
    yield from _rows(_sheets(path, file, values=False)[title], extent)


def _sheet_parts(path: Path, file: Any) -> tuple[Any, dict[str, str]]:
    """Returns the workbook's zip archive, and the name within it of each sheet's XML. No sheet is read yet."""
    from openpyxl.reader.excel import ExcelReader

    with _as_workbook(path):
        reader = ExcelReader(file, read_only=True)
        reader.read_manifest()
        reader.read_workbook()
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    return reader.archive, {title: part for title, part in parts.items() if part in reader.valid_files}


def _sheets(path: Path, file: Any, values: bool) -> dict[str, Any]:
    import openpyxl

    with _as_workbook(path):
        book = openpyxl.load_workbook(file, read_only=True, data_only=values)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write a wrong size
    return {sheet.title: sheet for sheet in book.worksheets}


@contextmanager
def _as_workbook(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            yield
    except (KeyError, ValueError, SyntaxError) as error:
        raise EccError(f"{path} is not a readable xlsx workbook ({error}). Save it again, as xlsx or CSV.") from None


def _choose(path: Path, sheets: dict[str, Any], reading: Reading) -> str:
    """Returns the sheet asked for, or else one with the expected names, then one with rows, then a visible one."""
    require(reading.sheet in (None, *sheets), f"{path} has no sheet {reading.sheet}. It has {listing(sheets)}.")

    def suitability(title: str) -> tuple[bool, bool, bool]:
        rows = sheets[title].iter_rows(max_row=50, values_only=True)
        top = [[cell_text(value) for value in row if value is not None] for row in rows]
        named = any(set(reading.expected) & set(row) for row in top)
        return named, sum(map(any, top)) > 2, sheets[title].sheet_state == "visible"

    title = reading.sheet or max(sheets, key=suitability)
    if len(sheets) > 1:
        reading.notes.append(f'Read the sheet "{title}", of {listing(sheets)}; {reading.prefix}sheet picks another.')
    return title
