"""Columns of numbers with remarks in them, and workbooks that store far more than their table."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import Font

import ecc
from ecc.data.readers import sheet_extent
from ecc.data.readers.cells import Reading
from ecc.data.readers.files import read_files

SHEET = "xl/worksheets/sheet1.xml"


def with_column(cells):
    return pd.DataFrame({"lead": cells, "age": np.arange(len(cells)) % 7, "y": np.arange(len(cells)) % 2})


@pytest.mark.parametrize("written", ["<0.5", "{}-", "> {}", "≤{}", "{}*", "{} mg/L", "{}±0.1", "ND"])
@pytest.mark.parametrize("plain_in_three", [1, 2])
def test_a_column_of_numbers_with_remarks_is_refused_by_its_first_such_cell(written, plain_in_three):
    cells = [str(i / 10) if i % 3 < plain_in_three else written.format(i / 10) for i in range(60)]
    with pytest.raises(ecc.EccError, match=f'"{re.escape(cells[plain_in_three])}" is not a number, in .* "lead"'):
        ecc.data.frame(with_column(cells), "y")
    assert ecc.data.frame(with_column(cells), "y", categorical=["lead"]).schema.columns[0].kind == "category"


def test_a_column_in_which_every_number_has_a_trailing_minus_is_refused():
    with pytest.raises(ecc.EccError, match='"0.0-" is not a number'):
        ecc.data.frame(with_column([f"{i / 10}-" for i in range(60)]), "y")


@pytest.mark.parametrize(
    "values",
    [
        ["<18", "18-25", "26-35", "36-45", "46-55", "56-65", ">65"],
        ["0", "1", "2", "3+"],
        ["2", "4", "more"],
        ["36 months", "60 months"],
        [*map(str, range(2, 11)), "J", "Q", "K", "A"],
        [f"{kind}{100 + i}" for i, kind in enumerate(["", "PC ", "A/5 "] * 10)],
    ],
)
def test_ranges_grades_and_codes_stay_categories(values):
    assert ecc.data.frame(with_column(values * 20), "y").schema.columns[0].categories == tuple(values)


def write_book(path, rows=30, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in [["a", "b", "y"], *([i, i / 4, i % 2] for i in range(rows))]:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def rewritten(path, change):
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for name, content in parts.items():
            new.writestr(name, change(content) if name == SHEET else content)
    return path


def columns_of(path):
    [cells] = read_files([path], Reading())
    return {name: cells[name].to_pylist() for name in cells.names}


def format_far_cells(sheet):
    for place in (*(f"XFD{row}" for row in range(1, 32)), "A1048576"):
        sheet[place].font = Font(bold=True)


def test_cells_that_are_only_formatted_lie_outside_what_is_read(tmp_path):
    path = write_book(tmp_path / "far.xlsx", change=format_far_cells)
    with zipfile.ZipFile(path) as archive:
        assert sheet_extent.find_extent(path, archive.open(SHEET)) == sheet_extent.Extent(31, [0, 1, 2], False)
    assert columns_of(path) == columns_of(write_book(tmp_path / "plain.xlsx"))


def test_a_value_in_the_last_column_is_still_read(tmp_path):
    def add_note(sheet):
        sheet["XFD1"] = "note"
        sheet["XFD3"] = "odd"

    assert columns_of(write_book(tmp_path / "far.xlsx", 3, add_note))["note"] == ["", "odd", ""]


def test_cells_that_do_not_say_where_they_are_are_read_in_order(tmp_path):
    path = rewritten(write_book(tmp_path / "bare.xlsx"), lambda xml: re.sub(rb' r="\w+"', b"", xml))
    assert columns_of(path) == columns_of(write_book(tmp_path / "plain.xlsx"))


@pytest.mark.parametrize("rows", [b"<row/>" * 2**20, b'<row r="20000000"><c r="A20000000"><v>1</v></c></row>'], ids=len)
def test_a_sheet_of_more_rows_than_excel_allows_is_refused(tmp_path, rows):
    path = rewritten(
        write_book(tmp_path / "long.xlsx"), lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>")
    )
    with pytest.raises(ecc.EccError, match="over 1,048,576 rows, the limit"):
        ecc.data.table(path, "y")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    cells=st.dictionaries(st.tuples(st.integers(1, 9), st.sampled_from("ABCDEFG")), st.booleans(), min_size=1),
    block=st.integers(64, 200),
)
def test_the_extent_is_that_of_the_filled_cells_wherever_blocks_end(cells, block):
    cells |= {(1, "A"): True}
    xml = "".join(
        f'<x:c s="1" r="{column}{row}"' + ("><x:v>1</x:v></x:c>" if filled else ("/>", "></x:c>")[row % 2])
        for (row, column), filled in sorted(cells.items())
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheet_extent, "BLOCK", block)
        extent = sheet_extent.find_extent(Path(), io.BytesIO(xml.encode()))
    rows, columns = zip(*(place for place, filled in cells.items() if filled))
    assert (extent.rows, extent.columns[-1]) == (max(rows), "ABCDEFG".index(max(columns)))


def test_a_later_table_whose_row_of_units_differs_is_refused(tmp_path):
    rows = "".join(f"{i / 4},{i % 7},{i % 2}\n" for i in range(40))
    for name, units in (("train", "kg,m,"), ("test", "g,m,")):
        (tmp_path / f"{name}.csv").write_text(f"mass,size,y\n{units}\n{rows}")
    with pytest.raises(ecc.EccError, match='"mass" was in kg in training'):
        ecc.data.table(tmp_path / "train.csv", "y", test_path=tmp_path / "test.csv")
