"""A model carries its columns' meaning, and a later file is read by it."""

import csv
import gzip
import shutil
import struct
import warnings
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support import ROOT, blobs, read_csv

import ecc
from ecc.data.pictures.sources import read_image
from ecc.data.readers.cells import Reading, trimmed
from ecc.data.tables.inputs import InputReader
from ecc.errors import EccWarning
from ecc.learners import LDC, Tree
from ecc.learners.preprocessing import revision


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(*cells, **settings):
    """A table whose column x holds these cells in turn."""
    with open("train.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["x", "y"], *([cell, label] for label in "ab" * 8 for cell in cells)])
    return ecc.data.table("train.csv", "y", **settings)


@pytest.fixture
def read(tmp_path):
    """The rows that a model of `data` gets from a file with this text, and the warnings."""

    def call(data, text, **settings):
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        reader = InputReader(data.schema, data.classes, Reading(prefix="", **settings))
        x = np.concatenate([x for x, _ in reader.from_file(tmp_path / "new.csv")])
        return x, " ".join(reader.reading.warnings.values())

    return call


def column(*cells):
    return "x,note\n" + "".join(f'"{cell}",n\n' for cell in cells)


@pytest.mark.parametrize(
    ("training", "later", "values"),
    [
        (["8,5", "1.200,25"], ["8.500"], [8500]),
        (["8,5", "1.200,25"], ["8,500"], [8.5]),
        (["8,5", "1.200,25"], ["8.500", "0.25"], [8.5, 0.25]),
        (["8.5", "1200.25"], ["8.500"], [8.5]),
        (["8.5", "1200.25"], ["8,500"], [8500]),
        (["8.5", "1200.25"], ["8,500", "0,25"], [8.5, 0.25]),
    ],
)
def test_the_decimal_mark_of_training_settles_what_a_later_file_leaves_open(read, training, later, values):
    assert read(trained(*training), column(*later))[0][:, 0].tolist() == values


def test_a_test_file_and_typed_numbers_get_the_right_mark(tmp_path):
    (tmp_path / "test.csv").write_text("x,y\n8.500,a\n")
    data = trained("8,5", "1.200,25", test_path="test.csv")
    assert data.test.x.tolist() == [[8500]]
    reader = InputReader(data.schema, data.classes, Reading())
    assert reader.from_memory(pd.DataFrame({"x": [8.125, "n/a"]}))[0, 0] == 8.125
    pd.DataFrame({"x": [8.125, 2]}).to_excel("new.xlsx", index=False)
    assert next(reader.from_file(tmp_path / "new.xlsx"))[0][0, 0] == 8.125


def test_a_file_that_shows_another_mark_only_in_a_later_chunk_is_refused(read, monkeypatch):
    data = trained("8,5", "1.200,25")
    monkeypatch.setattr("ecc.data.readers.sheet.CHUNK_CELLS", 1)
    with pytest.raises(ecc.EccError, match="Set decimal="):
        read(data, column(*["8.500"] * 300, "0.25"))


@pytest.mark.parametrize(
    ("training", "later"),
    [(["45%", "60%"], "45"), (["45", "60"], "45%"), (["$45", "$60"], "€45"), (["$4", "$6"], "4%")],
)
def test_another_unit_than_in_training_is_refused_by_name(read, training, later):
    with pytest.raises(ecc.EccError, match=f'line 2: "{later}" .* but "x" '):
        read(trained(*training), column(later))


@pytest.mark.parametrize(("training", "later"), [(["45%", "60%"], "0.45"), (["0.45", "0.6"], "45 %")])
def test_a_fraction_passes_for_a_percentage_with_a_warning(read, training, later):
    x, said = read(trained(*training), column(later))
    assert x[0, 0] == np.float32(0.45)
    assert '"x" had' in said


def test_a_model_reads_its_own_arrays_as_codes_and_other_arrays_as_values():
    grade = np.tile([2, 0, 1], 40)
    mass = np.where(np.arange(120) % 7, np.arange(120) % 5, np.nan)
    frame = pd.DataFrame({"grade": grade, "mass": mass, "y": grade + 10})
    data = ecc.data.frame(frame, "y", categorical=["grade"])
    model = ecc.load(ecc.run(Tree(), data))
    with pytest.warns(EccWarning, match='"grade" was read as codes'):
        assert model.predict(data.test.x).tolist() == frame.y[data.test.index].tolist()
    with pytest.warns(EccWarning, match='"grade" was read as values'):
        assert model.predict(frame[["grade", "mass"]].to_numpy()).tolist() == frame.y.tolist()

    data = ecc.data.frame(frame.assign(grade=np.array(["low", "mid", "top"])[grade]), "y")
    with warnings.catch_warnings(action="error", category=EccWarning):
        assert ecc.load(ecc.run(Tree(), data)).predict(data.test.x).tolist() == frame.y[data.test.index].tolist()


@pytest.mark.parametrize(
    ("categories", "asked", "meant"),
    [
        (["1", "1000"], "1,000", None),
        (["1", "1000"], "1.000", None),
        (["1", "1000"], "1000.0", "1000"),
        (["1.1", "1.2"], "1.10", None),
        (["1.1", "1.10"], "1.10", "1.10"),
        (["1.5", "2.5"], "2,5", "2.5"),
        (["1234567890123456789", "7"], "1234567890123456788", None),
        (["1234567890123456789", "1234567890123456788"], "1234567890123456788.0", "1234567890123456788"),
        (["1E3", "7"], "1000", None),
        (["North", "South"], "NORTH", "North"),
        (["hid", "hId"], "HID", None),
        (["True", "False"], "0", "False"),
        (["1", "2"], "true", None),
        (["North", ""], "NA", ""),
        (["2024-03-25", "2024-03-26"], "26 Mar 2024", "2024-03-26"),
        (["2024-03-04", "2024-04-03"], "03/04/2024", None),
    ],
)
def test_a_category_matches_only_where_one_can_be_meant(read, categories, asked, meant):
    x, said = read(trained(*categories, categorical=["x"]), column(asked))
    assert x[0, 0] == (-1 if meant is None else categories.index(meant))
    assert ("not seen in training" in said) == (meant is None)


def test_a_boolean_column_from_parquet_is_read_from_csv(read):
    pd.DataFrame({"x": [True, False] * 20, "y": list("ab") * 20}).to_parquet("t.parquet")
    x, _ = read(ecc.data.table("t.parquet", "y"), column("TRUE", "false", "1", "no"))
    assert x[:, 0].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "spelling",
    ["2024-03-25T06:00:00", "2024/3/25 6:00", "25.03.2024 06:00", "3/25/24 6:00 AM", "25-Mar-2024 06:00"]
    + ["Monday, March 25, 2024 06:00", "2024-03-25 08:00:00+02:00"],
)
def test_a_date_is_a_number_of_days_in_any_spelling(read, spelling):
    data = trained("2024-03-01", "2024-04-10", "")
    assert (data.schema.columns[0].kind, data.schema.columns[0].epoch) == ("date", "2024-03-01")
    assert read(data, column(spelling))[0].tolist() == [[24.25]]


def test_the_order_of_day_and_month_comes_from_the_file_then_training_then_the_user(read):
    assert read(trained("01/01/2024", "25/03/2024"), column("02/03/2024"))[0].tolist() == [[61]]
    assert read(trained("01/01/2024", "03/25/2024"), column("02/03/2024"))[0].tolist() == [[33]]
    assert read(trained("01/01/2024", "03/25/2024"), column("02/03/2024", "13/01/2024"))[0].tolist() == [[61], [12]]
    iso = trained("2024-01-01", "2024-03-25")
    assert read(iso, column("02/03/2024"), dayfirst=True)[0].tolist() == [[61]]
    for cells, message in (
        (["02/03/2024"], "ambiguous. Set dayfirst"),
        (["13/01/2024", "01/13/2024"], "line 3.*another order"),
        (["2024-02-30"], "is not a date"),
        (["45376"], "is not a date"),
    ):
        with pytest.raises(ecc.EccError, match=message):
            read(iso, column(*cells))
    with pytest.raises(ecc.EccError, match="ambiguous. Set data.dayfirst"):
        trained("01/02/2024", "01/03/2024")


@pytest.mark.parametrize("cells", [["1.2.3", "1.10.12"], ["10-11-12", "11-11-12"], ["May", "June"], ["12:30", "13:30"]])
def test_versions_codes_and_words_are_not_dates(cells):
    assert trained(*cells).schema.columns[0].categories == tuple(cells)


@pytest.mark.parametrize(
    ("start", "span", "warns"),
    [(2_460_000, 1, True), (1.7e9, 3600, True), (1e6, 3, True), (1.7e9, 3e7, False), (2000, 20, False), (0, 1, False)],
)
def test_a_warning_says_where_float32_loses_resolution(start, span, warns):
    x = start + span * np.random.RandomState(0).rand(200, 1)
    assert any("more digits than float32" in line for line in ecc.data.arrays(x, np.arange(200) % 2).warnings) == warns


def test_times_within_one_day_keep_their_resolution():
    times = pd.date_range("2024-03-25 09:00", periods=100, freq="s")
    data = ecc.data.frame(pd.DataFrame({"at": times, "y": np.arange(100) % 2}), "y")
    np.testing.assert_allclose(data.train.x[:, 0].astype(float) * 86_400, 9 * 3600 + data.train.index, atol=0.01)


@pytest.fixture
def wide():
    frame = pd.DataFrame(blobs(features=4)[0], columns=list("abcd")).assign(site=["north", "a"] * 60)
    frame.iloc[::9, :4] = np.nan
    return ecc.data.frame(frame.assign(y=["ok", "bad", "bad"] * 40), "y")


@pytest.mark.parametrize("header", ["", "a,b,c,d,site\n"])
@pytest.mark.parametrize("first", ["0.9,,,,", ",,,,north", ",,,,a", "-,-,,,", "null,none,,,north", "1,2,3,4,a"])
@pytest.mark.parametrize("later", [0, 3])
def test_a_first_row_that_is_mostly_blank_gets_an_answer(read, wide, header, first, later):
    x, _ = read(wide, f"{header}{first}\n" + "0.5,1.5,2.5,3.5,north\n" * later)
    assert len(x) == 1 + later
    assert x[1:, :4].tolist() == [[0.5, 1.5, 2.5, 3.5]] * later


def test_a_file_with_no_header_is_matched_by_place_only_where_that_is_certain(read, wide):
    for text in ("5,6,7,8,north\n", "5,6,7,8,north,ok\n", "5,6,7,8,north,\n", "5,6,7,8,north,ok,\n"):
        assert read(wide, text * 2)[0].tolist() == [[5, 6, 7, 8, 0]] * 2
    with pytest.raises(ecc.EccError, match="in doubt.*Add a header row"):
        read(wide, "101,5,6,7,8,north\n102,5,6,7,8,north\n")


def test_a_dropped_identifier_or_a_label_may_be_the_extra_column_but_not_either(read):
    frame = pd.DataFrame({"id": range(40), "a": [0.5, 2] * 20, "b": [0, 1, 5, 1] * 10, "y": [0, 1] * 20})
    data = ecc.data.frame(frame, "y", drop=["id"])
    assert read(data, "7,0.5,5\n")[0].tolist() == [[0.5, 5]]
    with pytest.raises(ecc.EccError, match="Are they id, a and b, or a, b and y?"):
        read(data, "7,0.5,1\n")


def test_a_header_of_numbers_gets_no_answer(read):
    frame = pd.DataFrame(blobs(features=2)[0], columns=["2023", "2024"]).assign(y=[0, 1] * 60)
    assert read(ecc.data.frame(frame, "y"), "2023,2024\n5,6\n")[0].tolist() == [[5, 6]]


def test_an_empty_row_among_the_data_is_mentioned(read, wide):
    assert "empty rows get no answer. The first is line 3" in read(wide, "a,b,c,d,site\n1,,,,\n,,,,\n2,,,,\n")[1]


@pytest.mark.parametrize("labels", [("<=50K", ">50K"), ("C", "C#"), ("15 mm", "1.5 mm"), ("$10", "€10")])
def test_labels_that_differ_in_a_sign_are_no_typo(labels):
    data = ecc.data.arrays(blobs()[0], np.array(labels)[(np.arange(120) < 20).astype(int)])
    assert not any("typo" in line for line in data.warnings)


def test_a_file_over_the_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("ecc.data.readers.cells.MAX_CELLS", 10**6)
    (tmp_path / "t.gz").write_bytes(gzip.compress((b"0," * 99 + b"1\n") * 12_000))
    pq.write_table(pa.table({"x": np.zeros(600_000), "y": np.zeros(600_000)}), "t.parquet")
    np.savez_compressed("t.npz", x=np.zeros((12_000, 100), np.uint8), y=np.zeros(12_000))
    for parser in ("read_delimited", "from_arrow", "from_array"):
        monkeypatch.setattr(f"ecc.data.readers.files.{parser}", None)
    for name in ("t.gz", "t.parquet", "t.npz"):
        with pytest.raises(ecc.EccError, match="over 1,000,000 cells, the limit"):
            ecc.data.table(name, -1)


def test_an_endless_line_is_refused_by_a_stated_limit(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"1," * 2**19) * 17)
    with pytest.raises(ecc.EccError, match="line 1, has over 16,777,216 characters, the limit"):
        ecc.data.table("t.gz", -1)


def test_a_long_cell_is_read_and_the_csv_modules_limit_is_left_alone(tmp_path):
    before = csv.field_size_limit()
    (tmp_path / "t.csv").write_text("x,note,y\n" + f"1,{'n' * 200_000},a\n" + "2,n,a\n3,n,b\n" * 9)
    assert len(ecc.data.table("t.csv", "y", drop=["note"]).test) == 4
    assert csv.field_size_limit() == before < 200_000


def test_text_is_composed_whatever_arrow_does(monkeypatch):
    monkeypatch.delattr("pyarrow.compute.utf8_normalize")
    assert trimmed(pa.array([" Ko\u0308ln", "a "])).to_pylist() == ["K\u00f6ln", "a"]


def test_a_formula_with_no_saved_value_is_refused_unless_its_column_is_unused():
    book = openpyxl.Workbook()
    book.active.append(["a", "double", "y"])
    for i in range(30):
        book.active.append([i if i != 4 else None, f"=2*A{i + 2}" if i > 5 else i, "ab"[i % 2]])
    book.active["A6"].number_format = "0.00"
    book.active.append(["=SUM(A2:A31)"])
    book.save("t.xlsx")
    with pytest.raises(ecc.EccError, match='line 8: "double" has a formula with no saved value. Open the workbook'):
        ecc.data.table("t.xlsx", "y")
    assert ecc.data.table("t.xlsx", "y", drop=["double"]).schema.columns[0].blanks


def test_a_parquet_file_gives_what_its_frame_gives():
    x, y = blobs()
    frame = pd.DataFrame(
        {"a": x[:, 0], "grade": pd.Categorical(y % 2 + 5), "y": y}, pd.Index(np.arange(120) // 2, name="lot")
    )
    frame.to_parquet("t.parquet")
    expected = ecc.data.frame(frame, "y")
    for data in (ecc.data.table("t.parquet", "y"), ecc.data.table("t.parquet", -1, drop=["lot"])):
        assert (data.split, data.schema) == (expected.split, expected.schema)
    assert (
        ecc.data.table("t.parquet", "y", group="lot").split
        == ecc.data.frame(frame.reset_index(), "y", group="lot").split
    )


@pytest.mark.parametrize(
    ("kind", "suffix", "low", "high"),
    [("uint16", "png", 0, 4095), ("uint16", "tif", 0, 65_535), ("int32", "tif", 0, 2**24 - 1)]
    + [("int32", "tif", -1000, 3000), ("float32", "tif", 0, 1), ("float32", "tif", 290, 310)],
)
def test_images_of_over_eight_bits_keep_their_levels(tmp_path, kind, suffix, low, high):
    pixels = np.random.RandomState(0).permutation(np.linspace(low, high, 20 * 64)).reshape(20, 8, 8).astype(kind)
    for i, image in enumerate(pixels):
        (folder := tmp_path / "pictures" / "ab"[i // 10]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{i:02}.{suffix}")
    data, expected = ecc.data.images("pictures"), (pixels.reshape(20, 64) - float(low)) / (high - low)
    np.testing.assert_allclose(data.train.x, expected[data.train.index], atol=1e-6)
    [(x, _)] = InputReader(data.schema, data.classes, Reading()).from_file(tmp_path / "pictures/b" / f"19.{suffix}")
    np.testing.assert_allclose(x[0], expected[19], atol=1e-6)


def test_sixteen_bit_colour_is_read_with_a_warning(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header, pixel = struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 0), struct.pack(">B3H", 0, 0xFF00, 0x8000, 0)
    parts = b"IHDR" + header, b"IDAT" + zlib.compress(pixel), b"IEND"
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts)))
    assert read_image(tmp_path / "a.png", (3, 1, 1), None, reading := Reading()).ravel().tolist() == [255, 128, 0]
    assert "only the top 8 are read" in " ".join(reading.warnings.values())


def test_arrays_shaped_like_signals_stay_images_with_a_warning_that_names_kind():
    x, y = np.random.RandomState(0).rand(40, 128, 3), np.arange(40) % 2
    with pytest.warns(EccWarning, match="kind="):
        data = ecc.data.arrays(x, y)
    assert data.image_shape == (1, 128, 3)
    assert any("kind=" in line for line in data.warnings)
    with warnings.catch_warnings(action="error", category=EccWarning):
        assert ecc.data.arrays(x, y, kind="images").split == data.split
        for shape in ((8, 8), (12, 32), (32, 32, 3), (3, 16, 16)):
            ecc.data.arrays(np.resize(x, (40, *shape)), y)
        flat = ecc.data.arrays(x, y, kind="table")
    assert flat.split == ecc.data.arrays(x.reshape(40, -1), y).split
    run = ecc.run(LDC(), flat)
    assert ecc.load(run).predict(x[flat.test.index]).tolist() == run.scored("test").predicted.tolist()
    with pytest.raises(ecc.EccError, match="kind=sound is not known. Choose .*signal"):
        ecc.data.arrays(x, y, kind="sound")


def test_a_run_stored_without_the_newer_fields_predicts_as_it_was_scored():
    stored = ROOT / "tests/runs/format1"
    [run] = [run for run in ecc.stored_runs(shutil.copytree(stored / "store", "store")) if run.model == "svc"]
    ecc.predict(run, stored / "parts.csv", "out.csv")
    labels, test = np.array([row["prediction"] for row in read_csv("out.csv")]), run.scored("test")
    assert labels[test.index].tolist() == np.array(run.result["data"]["classes"])[test.predicted].tolist()
    assert revision(ecc.data.table(stored / "parts.csv", "defect")) == 0


def test_tables_with_equal_rows_but_other_meanings_have_other_revisions():
    tables = [trained(*cells) for cells in (["0.5", "0.25"], ["0,5", "0,25"], ["50%", "25%"], ["$0.5", "$0.25"])]
    assert len({data.split for data in tables}) == 1
    assert len({*map(revision, tables)}) == 4
    assert revision(tables[0]) == 0 < revision(trained("1000000", "1000001"))
    assert trained("2024-01-01", "2024-01-02").split != trained("2025-01-01", "2025-01-02").split


def test_a_row_of_totals_gets_no_answer(read):
    frame = pd.DataFrame({"id": range(40), "a": [0.5, 2] * 20, "y": [0, 1] * 20})
    x, said = read(ecc.data.frame(frame, "y", drop=["id"]), "id,a\n1,0.5\n2,2\n3,2\nTotal,4.5\n")
    assert x.tolist() == [[0.5], [2], [2]] and "line 5, which gives totals" in said


def test_a_stray_nul_byte_is_named(read):
    with pytest.raises(ecc.EccError, match="new.csv holds NUL bytes"):
        read(trained("1", "2"), "x\n" + "1.25\n" * 100 + "2\0\n")
