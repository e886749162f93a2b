"""The units by which intervals go, and new labelled data read as the test rows were."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import ecc
from ecc.data.grouping import stretches
from ecc.data.readers import sheet
from ecc.data.readers.cells import Reading
from ecc.data.separation import Separation
from ecc.data.splits import with_folds
from ecc.data.tables.inputs import InputReader


def visits(rows, people, seed=0):
    random = np.random.RandomState(seed)
    return pd.DataFrame(
        {
            "person": random.choice(list(people), rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(0, 200, rows), "D"),
            "mass": random.normal(size=rows).round(3),
            "ward": random.choice(["north", "south"], rows),
            "ill": random.randint(0, 2, rows),
        }
    )


def reader_for(data):
    return InputReader(data.schema, data.classes, Reading(prefix=""))


def joined(chunks):
    chunks = list(chunks)
    units = None if chunks[0].units is None else np.concatenate([chunk.units for chunk in chunks])
    return np.concatenate([chunk.x for chunk in chunks]), np.concatenate([chunk.labels for chunk in chunks]), units


def same_partition(first, second):
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def assert_are_the_test_rows(chunks, data):
    x, labels, units = joined(chunks)
    np.testing.assert_array_equal(x, data.test.x)
    assert labels.tolist() == [data.classes[k] for k in data.test.y]
    assert (units is None) if data.test.units is None else same_partition(units, data.test.units)


def test_each_row_knows_its_group_in_every_part():
    rows = visits(400, "abcdefghijklmnop")
    data = ecc.data.frame(rows, "ill", group="person")
    parts = (data.train, data.val, data.test)
    people = np.concatenate([rows.person.to_numpy()[part.index] for part in parts])
    assert same_partition(people, np.concatenate([part.units for part in parts]))
    assert data.separation == Separation("group", "person")
    folded = with_folds(data, 3).train
    assert same_partition(rows.person.to_numpy()[folded.index], folded.units)


@pytest.mark.parametrize("people, shared", [("xyz", False), ("xya", True)])
def test_a_test_files_groups_are_numbered_with_those_of_training(people, shared):
    tested = visits(60, people, seed=1)
    data = ecc.data.frame(visits(200, "abcdefgh"), "ill", group="person", test=tested)
    assert same_partition(tested.person, data.test.units)
    assert data.separation.shared == shared


def test_without_a_group_or_a_time_rows_are_the_units():
    data = ecc.data.frame(visits(200, "abc"), "ill")
    assert data.test.units is None and data.separation == Separation("row")


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 300), min_size=1, max_size=200))
def test_stretches_follow_one_another_and_keep_a_time_together(times):
    times = np.array(times)
    units = stretches(times)
    assert all(times[units == k].max() < times[units == k + 1].min() for k in range(units.max()))
    assert units.max() < 20


def test_each_part_of_a_split_by_time_has_its_own_stretches():
    data = ecc.data.frame(visits(3000, "abc"), "ill", time="day")
    parts = [set(part.units) for part in (data.train, data.val, data.test)]
    assert all(10 <= len(part) <= 20 for part in parts) and len(set.union(*parts)) == sum(map(len, parts))
    assert data.separation == Separation("time", "day")


@pytest.mark.parametrize("suffix", ["csv", "csv.zip", "xlsx", "parquet"])
@pytest.mark.parametrize("role", [{}, {"group": "person"}, {"time": "day"}])
def test_scoring_reads_a_test_file_as_training_did(tmp_path, monkeypatch, suffix, role):
    monkeypatch.setattr(sheet, "CHUNK_CELLS", 1)  # so that there are two chunks
    tested = visits(280, "wxyz", seed=1).iloc[:, ::-1].astype({"ill": float})
    tested.loc[[3, 270], "ill"] = np.nan
    tested.loc[5, "mass"] = np.nan
    tested.loc[7, "ill"] = 2
    path = tmp_path / f"test.{suffix}"
    {"xlsx": tested.to_excel, "parquet": tested.to_parquet}.get(suffix, tested.to_csv)(path, index=False)
    visits(100, "abcdefgh").to_csv(tmp_path / "train.csv", index=False)
    data = ecc.data.table(tmp_path / "train.csv", "ill", test_path=path, **role)
    reader = reader_for(data)
    assert_are_the_test_rows(reader.labelled(path, **role), data)
    assert any("left out 2 rows with no label" in line for line in reader.reading.warnings.values())


def test_labels_are_spelled_as_the_models_classes():
    rows = visits(100, "abc").drop(columns=["person", "day"])
    data = ecc.data.frame(rows.astype({"ill": bool}), "ill")
    new = rows[:3].drop(columns="ill").assign(truth=["true", "0", "unsure"])
    assert reader_for(data).labelled_in_memory(new, label="truth").labels.tolist() == ["True", "False", "unsure"]
    assert reader_for(data).labelled_in_memory(data.test.x[:2], [1.0, 0.0]).labels.tolist() == ["True", "False"]


def test_a_missing_label_is_refused_and_a_missing_group_is_noted():
    rows = visits(100, "abcdefgh")
    data = ecc.data.frame(rows, "ill", group="person")
    with pytest.raises(ecc.EccError, match='lacks the label column "ill"'):
        reader_for(data).labelled_in_memory(rows.drop(columns="ill"))
    reader = reader_for(data)
    assert reader.labelled_in_memory(rows.drop(columns="person"), group="person").unit == "row"
    assert 'lacks "person"' in "".join(reader.reading.warnings.values())


def test_npz_files_and_tables_of_pixels_give_their_labels(tmp_path):
    random = np.random.RandomState(0)
    x = random.randint(0, 256, (60, 5, 5))
    y = np.arange(60) % 3
    data = ecc.data.arrays(x[:40], y[:40], test=(x[40:], y[40:]), kind="images")
    np.savez(tmp_path / "test.npz", x=x[40:], y=y[40:].astype(float))
    pd.DataFrame(x[40:].reshape(20, -1)).add_prefix("p").assign(label=y[40:]).to_csv(tmp_path / "test.csv", index=False)
    assert_are_the_test_rows(reader_for(data).labelled(tmp_path / "test.npz"), data)
    assert_are_the_test_rows(reader_for(data).labelled(tmp_path / "test.csv"), data)
    assert_are_the_test_rows(reader_for(data).labelled(tmp_path / "test.csv", label="label"), data)


def write_pictures(root, name, cameras):
    random = np.random.RandomState(len(cameras))
    for kind in ("cat", "dog"):
        for i in range(12):
            path = root / name.format(kind=kind, camera=cameras[i % len(cameras)], i=i)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.randint(0, 256, (6, 6, 3), dtype=np.uint8)).save(path)


@pytest.mark.parametrize(
    "name, label", [("{kind}/{camera}_{i}.png", None), ("{camera}_{i}.{kind}.png", r"\.([a-z]+)\.")]
)
def test_images_in_train_and_val_folders_are_split_and_scored_by_camera(tmp_path, name, label):
    write_pictures(tmp_path / "pets/Train", name, "abcdef")
    write_pictures(tmp_path / "pets/Val", name, "xy")
    zipped = shutil.make_archive(tmp_path / "pets", "zip", tmp_path, "pets")
    data = ecc.data.images(zipped, group="^(.)_", label=label)
    assert data.classes == ("cat", "dog") and len(data.test) == 24 and len(set(data.test.units)) == 2
    assert data.separation == Separation("group") and not set(data.train.units) & set(data.val.units)
    for path in (tmp_path / "pets.zip", tmp_path / "pets/Val"):
        assert_are_the_test_rows(reader_for(data).labelled(path, group="^(.)_"), data)


def test_a_linked_class_of_images_is_read_and_an_unreadable_one_is_refused(tmp_path):
    write_pictures(tmp_path / "pets", "{kind}/{i}.png", "a")
    (tmp_path / "pets/dog").rename(tmp_path / "elsewhere")
    (tmp_path / "pets/dog").symlink_to(tmp_path / "elsewhere")
    assert ecc.data.images(tmp_path / "pets").classes == ("cat", "dog")
    (tmp_path / "pets/owl").mkdir()
    (tmp_path / "pets/owl/1.heic").touch()
    with pytest.raises(ecc.EccError, match=r"pets/owl has no images that can be read, only 1\.heic"):
        ecc.data.images(tmp_path / "pets")


def test_a_new_class_among_booleans_leaves_ones_and_zeros_their_labels(tmp_path):
    (tmp_path / "train.csv").write_text("size,ok\n" + "".join(f"{i},{bool(i % 2)}\n" for i in range(40)))
    (tmp_path / "test.csv").write_text("size,ok\n1.5,1\n2.5,0\n3.5,unsure\n")
    data = ecc.data.table(tmp_path / "train.csv", "ok", test_path=tmp_path / "test.csv")
    assert [data.classes[k].lower() for k in data.test.y] == ["true", "false", "unsure"]
