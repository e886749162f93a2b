"""Logs as phones, serial monitors and data sets save them."""

import shutil

import numpy as np
import pytest

import ecc
from ecc.data.readers.cells import Reading
from ecc.data.signals.inputs import SignalReader

CLASSES = ("shake", "wave")
LENGTH = 50  # readings in a take
TAKES = [(name, take, 1000 * (3 * k + take)) for k, name in enumerate(CLASSES) for take in range(3)]


def readings(first):
    """The first channel holds a number that no other reading has."""
    return [f"{first + i * 7 % LENGTH}.50,{np.sin(i):.2f},{np.cos(i):.2f}" for i in range(LENGTH)]


def windows_of(first):
    x = np.array([line.split(",") for line in readings(first)], dtype=np.float32)
    return [x[start : start + 20].T.ravel() for start in (0, 20)]


def write(path, lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + end)


def read(path, label=None, **settings):
    return ecc.data.signal(path, label, window=20, hop=20, **settings)


def read_and_check(path, label=None, **settings):
    """Training and a trained model both get each take's own windows, and no others."""
    expected = [window for _, _, first in TAKES for window in windows_of(first)]
    data = read(path, label, test_path=path, **settings)
    np.testing.assert_array_equal(data.test.x, expected)
    assert [data.classes[k] for k in data.test.y] == [name for name, _, _ in TAKES for _ in range(2)]
    chunks = SignalReader(data.schema, Reading(prefix="")).from_file(path)
    np.testing.assert_array_equal(np.concatenate([x for x, _ in chunks]), expected)
    return data


@pytest.mark.parametrize("between", [[""], [",,"], ["", "x,y,z"], ["# next take"]])
def test_each_take_between_empty_lines_is_a_recording(between, tmp_path):
    for name in CLASSES:
        takes = [[*readings(first), *between] for other, _, first in TAKES if other == name]
        write(tmp_path / name / "all.csv", ["x,y,z", *(line for take in takes for line in take)])
    data = read_and_check(tmp_path)
    assert data.separation.unit == "recording" and data.test.units[::2].tolist() == sorted(set(data.test.units))


@pytest.mark.parametrize("form", ["a stray empty line", "an empty line after every row"])
def test_empty_lines_that_end_no_take_change_nothing(form, tmp_path):
    for name, take, first in TAKES:
        lines = ["x,y,z", *readings(first)]
        if form == "a stray empty line":
            lines = [f"{20 * i if i else 'ms'},{line}" for i, line in enumerate(lines)]
            write(tmp_path / name / f"{take}.csv", [*lines[:9], "", *lines[9:]])
        else:
            write(tmp_path / name / f"{take}.csv", [line + "\n" for line in lines])
    read_and_check(tmp_path)


def write_phone_takes(root, sensors=("Accelerometer",)):
    for name, take, first in TAKES:
        folder = root / name / f"take {take}"
        stamped = [f"{1_700_000_000_000_000_000 + i * 20_000_000},{i / 50},{x}" for i, x in enumerate(readings(first))]
        for sensor in sensors:
            write(folder / f"{sensor}.csv", ["time,seconds_elapsed,z,y,x", *stamped])
        write(folder / "Annotation.csv", [], end="")
        write(folder / "Events.csv", ["time,text"])
        write(folder / "Metadata.csv", ["version,device name,sampleRateMs", "3,phone,20"])
        write(folder / "meta" / "device.csv", ["property,value", *(f"key {i},word" for i in range(30))])


@pytest.mark.parametrize("zipped", [False, True])
def test_a_phone_apps_folders_give_three_channels_and_a_note(zipped, tmp_path):
    root = tmp_path / "takes"
    write_phone_takes(root)
    if zipped:
        root = root.with_name(shutil.make_archive(str(root), "zip", tmp_path, "takes").rpartition("/")[2])
    data = read_and_check(root)
    assert [channel.name for channel in data.schema.signal.channels] == ["z", "y", "x"]
    assert any("skipped 24 files" in note and "Metadata.csv" in note for note in data.notes)


def test_a_file_for_each_sensor_is_not_taken_for_more_takes(tmp_path):
    write_phone_takes(tmp_path, ("Accelerometer", "Gyroscope"))
    with pytest.raises(ecc.EccError, match="Gyroscope.csv and Accelerometer.csv beside it are of different sensors"):
        read(tmp_path)


@pytest.mark.parametrize(
    "stamp, header, start, end",
    [
        ("{} -> ", [], "4,9.71", "0.34"),
        ("{} -> ", [], "0.980 -> 1.50,0.30,0.20", "1.50,0.30,0.2"),
        ("[2024-03-25 {}] ", ["x,y,z"], None, "1.50,0.30,"),
        ("{} > ", ["Ready", "x,y,z"], None, "1.50,-"),
        ("{} ", [], "71", "1.50,0.3"),
    ],
)
def test_a_serial_monitors_stamps_are_the_clock_and_its_cut_lines_are_counted(stamp, header, start, end, tmp_path):
    for name, take, first in TAKES:
        lines = [*header, *readings(first), end]
        stamped = [stamp.format(f"09:10:{i // 5 / 10:06.3f}") + line for i, line in enumerate(lines)]
        write(tmp_path / name / f"{take}.txt", [start, *stamped] if start else stamped, end="")
    data = read_and_check(tmp_path)
    assert data.schema.signal.rate == 50
    assert any(f"left out {12 if start else 6} cut lines" in note for note in data.notes)


def test_a_broken_line_within_a_log_is_refused_with_its_folder(tmp_path):
    for name, take, first in TAKES:
        write(tmp_path / name / f"{take}.txt", [*readings(first), "1.5,2", *readings(first)])
    with pytest.raises(ecc.EccError, match="shake/0.txt, line 51, has 2 cells"):
        read(tmp_path)


def test_a_semicolon_at_the_end_of_each_line_separates_nothing(tmp_path):
    rows = [(name, first + i, x) for name, _, first in TAKES for i, x in enumerate(readings(first))]
    write(tmp_path / "log.txt", [f"1,{name},{tick * 20_000_000},{x};" for name, tick, x in rows])
    assert read_and_check(tmp_path / "log.txt", 1, drop=[0]).schema.signal.time == "2"
    assert ecc.data.table(tmp_path / "log.txt", 1).schema.header == tuple("012345")


def test_labels_come_from_a_pattern_on_names(tmp_path):
    for name, take, first in TAKES:
        write(tmp_path / f"{name}.0{take}.csv", ["x,y,z", *readings(first)])
    read_and_check(tmp_path, r"^([a-z]+)\.")
    with pytest.raises(ecc.EccError, match=r"data.label=_\(.\)_ does not match shake.00.csv"):
        read(tmp_path, "_(.)_")
    with pytest.raises(ecc.EccError, match='has no column "state"'):
        read(tmp_path, "state")
    with pytest.raises(ecc.EccError, match="shake.00.csv is in no class's folder"):
        read(tmp_path)


@pytest.mark.parametrize(
    "parts, inner, label",
    [
        (("Train", "Test"), "{name}/{take}.csv", None),
        (("train", "val"), "{name}/{take}.csv", None),
        (("training", "testing"), "{name}.{take}.csv", r"^([a-z]+)\."),
    ],
)
def test_the_classes_are_inside_the_training_and_the_test_folder(parts, inner, label, tmp_path):
    for name, take, first in TAKES:
        write(tmp_path / parts[take // 2] / inner.format(name=name, take=take), ["x,y,z", *readings(first)])
    data = read(tmp_path, label)
    assert data.classes == CLASSES
    np.testing.assert_array_equal(data.test.x, [*windows_of(2000), *windows_of(5000)])


def test_a_class_folder_that_is_a_link_is_read_and_one_with_no_log_is_refused(tmp_path):
    root = tmp_path / "logs"
    for name, take, first in TAKES:
        write((root if name == "shake" else tmp_path) / name / f"{take}.csv", ["x,y,z", *readings(first)])
    (root / "wave").symlink_to(tmp_path / "wave")
    read_and_check(root)
    write(root / "tap" / "0.json", ["{}"])
    with pytest.raises(ecc.EccError, match="a class with no table of readings, only tap/0.json"):
        read(root)


def test_the_space_within_a_stamp_is_no_separator_though_remarks_agree_with_it(tmp_path):
    for name, take, first in TAKES:
        lines = [f"2024-03-25 14:03:{i:02},{x}" for i, x in enumerate(readings(first))]
        write(tmp_path / name / f"{take}.csv", ["# Exported: today", "time,x (g),y,z", *lines])
    read_and_check(tmp_path)


def test_a_label_that_is_spelled_in_two_ways_gets_a_warning(tmp_path):
    lines = [f"{x},{name}" for name, _, first in TAKES for x in readings(first)]
    write(tmp_path / "log.csv", ["x,y,z,state", lines[0].replace("shake", "Shake"), *lines[1:]])
    assert any('both "shake" and "Shake"' in line for line in read(tmp_path / "log.csv", "state").warnings)
