import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import blobs, write_table

import ecc
from ecc.data.readers.cells import Reading
from ecc.data.readers.delimited import open_text
from ecc.data.readers.files import read_files
from ecc.learners import LDC


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = write_table(tmp_path_factory.mktemp("clean") / "parts.csv", labels=("None", "NA", "low"), rows=60)
    return path, ecc.data.table(path, "defect")


def text_table(tmp_path, text, label="y", **settings):
    (tmp_path / "t.csv").write_text(text)
    return ecc.data.table(tmp_path / "t.csv", label, **settings)


def in_file_order(data):
    splits = data.train, data.val, data.test
    return np.concatenate([split.x for split in splits])[np.concatenate([split.index for split in splits]).argsort()]


def test_labels_are_kept_as_typed_and_columns_get_their_kinds(clean):
    data = clean[1]
    assert data.classes == ("NA", "None", "low")
    assert [(c.name, c.categories and len(c.categories), c.blanks) for c in data.schema.columns] == [
        ("width", None, False),
        ("mass", None, True),
        ("plant", 3, False),
    ]
    assert len(data.test) == 12
    np.testing.assert_allclose(in_file_order(data)[:, :2], pd.read_csv(clean[0]).iloc[:, :2], rtol=1e-6)


@given(
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["Inspection line 4", "", "", ""], [""] * 4], [["Made on 3 May, by Anna"], []]]),
    pad=st.sampled_from(["", " "]),
    blank=st.sampled_from(["", "NA", "?"]),
    spare=st.booleans(),
    pack=st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress]),
)
@settings(max_examples=150)
def test_however_it_was_saved_it_reads_like_the_clean_file(
    clean, sep, decimal, encoding, end, title, pad, blank, spare, pack
):
    rows = [
        [pad + (cell.replace(".", decimal) or blank) + pad for cell in row] + [""] * spare
        for row in csv.reader(clean[0].read_text().splitlines())
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end).writerows([*title, *rows[:9], [], *rows[9:], [""] * 4])
    path = clean[0].with_name("other")
    path.write_bytes(pack(text.getvalue().encode(encoding)))
    data = ecc.data.table(path, "defect")
    assert (data.split, data.schema) == (clean[1].split, clean[1].schema)


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "zip", "spaces", "frame", "index"])
def test_other_formats_give_the_same_rows(clean, tmp_path, kind):
    frame, path = pd.read_csv(clean[0], keep_default_na=False, na_values=[""]), tmp_path / "t.bin"
    if kind == "xlsx":
        frame.to_excel(path := tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    elif kind == "parquet":
        frame.to_parquet(path)
    elif kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(clean[0], "parts.csv")
    else:
        frame.to_csv(path, sep=" " if kind == "spaces" else ",", index=kind == "index", na_rep="NA")
    assert (ecc.data.frame(frame, "defect") if kind == "frame" else ecc.data.table(path, "defect")).split == clean[
        1
    ].split


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("plain_rows", [0, 150_000], ids=["short", "late"])
@pytest.mark.parametrize("word", ["é", "½", "€5 – µm"])
def test_text_is_decoded_however_short_the_file_or_late_the_accent(tmp_path, encoding, plain_rows, word):
    (tmp_path / "t").write_bytes(("x,y\n" + "1.5,abc\n" * plain_rows + f"2,{word}\n").encode(encoding))
    with open_text(tmp_path / "t", reading := Reading()) as text:
        assert text.read().splitlines()[-1] == f"2,{word}"
    assert any("not UTF-8" in warning for warning in reading.warnings) == (encoding == "cp1252")


def test_libsvm_may_have_text_labels_and_any_order_and_a_bad_line_is_named(tmp_path):
    (tmp_path / "a").write_text("+1 10:2 9:1\ncat 2:3\n")
    [cells] = read_files([tmp_path / "a"], Reading())
    assert (cells.label.to_pylist(), cells["9"].to_pylist(), cells["10"].to_pylist()) == (["+1", "cat"], [1, 0], [2, 0])
    for bad in ("1:x", "1:nan", "-1:2", "1:2 3", "99999999999999999999:1"):
        (tmp_path / "a").write_text(f"1 1:2\n\n2 1:3\n1 {bad}\n")
        with pytest.raises(ecc.EccError, match="line 4, is not a label"):
            read_files([tmp_path / "a"], Reading())


def test_a_row_of_units_is_skipped(clean, tmp_path):
    header, _, body = clean[0].read_text().partition("\n")
    assert text_table(tmp_path, f"{header}\nmm,kg,,\n{body}", "defect").split == clean[1].split


def test_a_headerless_table_takes_its_label_by_place(tmp_path):
    x, y = blobs()
    np.savetxt(tmp_path / "t.txt", np.column_stack([x, y]), fmt=["%12.8f"] * 5 + ["%d"])
    np.savez_compressed(tmp_path / "t.npz", x=x, y=y)
    for data in (ecc.data.table(tmp_path / "t.txt", -1), ecc.data.table(tmp_path / "t.npz"), ecc.data.arrays(x, y)):
        np.testing.assert_allclose(in_file_order(data), x, atol=1e-7)
        assert data.classes == ("0", "1", "2")


def test_libsvm_base_and_width_are_decided_over_both_files(tmp_path):
    (tmp_path / "a").write_text("1 0:2 2:9\n2 0:1 1:3\n1 2:8\n2 1:5\n")
    (tmp_path / "b").write_text("1 2:7\n2 1:5\n")
    assert ecc.data.table(tmp_path / "a", test_path=tmp_path / "b", val=0).test.x.tolist() == [[0, 0, 7], [0, 5, 0]]


def test_libsvm_comments_and_qid_are_not_features(tmp_path):
    (tmp_path / "a").write_text("# a note\n+1 qid:3 1:2 4:1 # 9:9\n-1 qid:3 2:3\n\n+1 qid:4 1:3\n-1\n")
    [cells] = read_files([tmp_path / "a"], Reading())
    assert np.array([column.to_pylist() for column in cells.columns]).T.tolist() == [
        [2, 0, 0, 1],
        [0, 3, 0, 0],
        [3, 0, 0, 0],
        [0] * 4,
    ]


def test_a_test_file_matches_by_name_and_may_bring_a_new_category_or_class(clean, tmp_path):
    (tmp_path / "test.csv").write_text("defect;plant;extra;mass;width\nlow;Oslo;1;1000,5;2\nnew;Köln;1;;3\n")
    data = ecc.data.table(clean[0], "defect", test_path=tmp_path / "test.csv")
    np.testing.assert_array_equal(
        data.test.x, [[2, 1000.5, -1], [3, np.nan, data.schema.columns[2].categories.index("Köln")]]
    )
    assert any('"plant" has "Oslo", not seen' in warning for warning in data.warnings)
    run = ecc.run(LDC(), data, store=tmp_path)
    assert run.error_test >= 0.5
    assert ecc.load(run).classes == ("NA", "None", "low")


def test_blanks_are_filled_from_training_rows_and_charged(clean, tmp_path):
    data = clean[1]
    run = ecc.run(LDC(), data, store=tmp_path)
    mass = data.train.x[:, 1]
    assert ecc.load(run).stages.stages[0].fill.tolist() == [
        np.sort(mass[~np.isnan(mass)])[((~np.isnan(mass)).sum() - 1) // 2]
    ]
    assert run.flops == run.flops_fvcore == (1 + 3) + 2 * 3 * (5 + 1)


ROWS = "".join(f"{i},{'ab'[i % 2]}\n" for i in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x y\n1 " + "1:111" * 60 + "!\n", "only one class"),
        ("<!DOCTYPE html><html>Sign in</html>", "web page"),
        ("x,Y\n" + ROWS, "Its columns are x and Y. Did you mean data.label=Y?"),
        ("x,x,y\n1,2,a\n", 'more than one column called "x"'),
        ("x,y\n1,a\n2,a\n", "only one class"),
        ("x,y\n" + "".join(f"{i},{i * 1.37:.2f}\n" for i in range(30)), "measurements"),
        ("x,y\n" + ROWS + "1,2,a\n", "line 32, has 3 cells"),
        ("x,y\n" + ROWS + "12..5,a\n", 'line 32: "12..5" is not a number'),
        ("x,y\n" + ROWS + "inf,a\n", 'line 32: "x" holds infinity'),
        ("x;y\n1,234;a\n2,345;b\n3,456;a\n", "ambiguous"),
        ("x,y\n" + "".join(f"t{i},{i % 2}\n" for i in range(10_001)), "10,001 categories"),
    ],
    ids=lambda value: value if len(value) < 60 and "\n" not in value else "",
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ecc.EccError, match=re.escape(message)):
        text_table(tmp_path, text)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ('"1,234.5"|12', [1234.5, 12]),
        ('"1.234,5"|"0,5"', [1234.5, 0.5]),
        ("$3|−2", [3, -2]),
        ("12%|1e-3", [0.12, 0.001]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, values):
    data = text_table(tmp_path, "x,y\n" + "".join(f"{cell},{label}\n" for label in "abab" for cell in cells.split("|")))
    assert in_file_order(data)[:2, 0] == pytest.approx(values)


@pytest.mark.parametrize(
    ("kind", "counts", "values"),
    [
        *((kind, ["4.163", "24"], [4163, 24]) for kind in ("tsv", "csv", "xlsx")),
        ("tsv", ["4.163", "0.125"], [4.163, 0.125]),
        ("xlsx", [4.163, 24], [4.163, 24]),
    ],
)
def test_decimal_commas_in_one_column_settle_the_dots_in_another(tmp_path, kind, counts, values):
    frame = pd.DataFrame({"count": counts * 4, "width": ["6,76", "5,4"] * 4, "y": list("aabbaabb")})
    if kind == "xlsx":
        frame.to_excel(tmp_path / "t.xlsx", index=False)
    else:
        frame.to_csv(tmp_path / f"t.{kind}", index=False, sep="\t" if kind == "tsv" else ",")
    rows = in_file_order(ecc.data.table(tmp_path / f"t.{kind}", "y"))
    np.testing.assert_allclose(rows[:2], np.transpose([values, [6.76, 5.4]]), rtol=1e-6)


def test_a_cut_off_archive_is_named(clean, tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(clean[0].read_bytes())[:200])
    with pytest.raises(ecc.EccError, match="t.csv.gz is cut off or damaged.*Put a good copy in"):
        ecc.data.table(tmp_path / "t.csv.gz", "defect")


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_arrays_must_be_finite(value, word):
    x, y = blobs()
    x[7, 2] = value
    with pytest.raises(ecc.EccError, match=f"{word} at row 7, column 2"):
        ecc.data.arrays(x, y)


def test_it_warns_of_identifiers_repeats_and_tiny_classes(tmp_path):
    rows = "".join(f"{i // 1.1:.0f},{i % 4},{'rare' if i < 3 else 'ab'[i % 2]}\n" for i in range(200))
    said = " ".join(text_table(tmp_path, "part_id,x,y\n" + rows).warnings)
    assert '"part_id" looks like an identifier' in said
    assert 'Tiny classes, with fewer than 10 training rows: "rare"' in said
    assert "repeated across splits" not in said
    assert "repeated across splits" in " ".join(ecc.data.table(tmp_path / "t.csv", "y", drop=["part_id"]).warnings)


def test_a_stray_spelling_is_kept_apart_with_a_warning(clean, tmp_path):
    data = text_table(tmp_path, clean[0].read_text().replace("Köln", "KOLN.", 1).replace("low", "Low", 1), "defect")
    assert len(data.classes) == 4
    assert '"Köln" and "KOLN."' in " ".join(data.warnings)
    assert '"low" and "Low"' in " ".join(data.warnings)


@pytest.mark.parametrize("labels", [[False, True], [-1, 5], [0.5, 2.0], ["1", "NA"]])
def test_a_frames_labels_come_back_as_they_went_in(labels, tmp_path):
    x, y = blobs(classes=2, spread=0.1)
    frame = pd.DataFrame(x).assign(flag=x[:, 0] > 0, label=np.array(labels)[y])
    model = ecc.load(ecc.run(LDC(), ecc.data.frame(frame, "label"), store=tmp_path))
    assert (model.predict(frame) == frame.label).all()


def test_images_come_from_a_folder_for_each_class(cli, tmp_path):
    random = np.random.RandomState(0)
    for name, colour in (("red é", (200, 20, 20)), ("blue", (20, 20, 200))):
        (folder := tmp_path / "pics" / name).mkdir(parents=True)
        (folder / ".DS_Store").write_text("")
        for i in range(20):
            pixels = (colour + random.randint(40, size=(48 + i % 2 * (i < 5), 64, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{i}.{'png' if i % 2 else 'JPG'}")
    assert "40 images as colour, 24×32" in cli("train", "model=lenet", "data=images", "data.path=pics")
    [run] = ecc.stored_runs()
    cli("predict", f"run={run.folder}", "input=pics/red é", "output=out.csv")
    assert set(pd.read_csv("out.csv").prediction) == {"red é"}
    (folder / "broken.png").write_text("not a picture")
    assert "broken.png cannot be read" in cli("train", "data=images", "data.path=pics", status=1)
