"""The units that windows are kept together by, and labelled logs as a trained model is scored on them."""

import numpy as np
import pytest
from recordings import machine_log

import ecc
from ecc.data.readers.cells import Reading
from ecc.data.separation import Separation
from ecc.data.signals.inputs import SignalReader


def numbered_log(**settings):
    """The channel `az` holds each reading's row, so a window says where it came from."""
    log = machine_log(**settings)
    return log.assign(az=np.arange(len(log)))


def first_rows(split):
    return split.x[:, 40].astype(int)


def read(path, label="state", **settings):
    return ecc.data.signal(path, label, window=20, **settings)


def same_partition(ours, theirs):
    return len(set(zip(ours, theirs))) == len(set(ours)) == len(set(theirs))


def scored(data, path, **roles):
    reader = SignalReader(data.schema, Reading(prefix=""))
    reader.classes = data.classes
    [chunk] = reader.labelled(path, **roles)
    return chunk


def write_takes(folder, name):
    for (machine, state), part in numbered_log(machines=30, seconds=1).groupby(["machine", "state"]):
        path = folder / name.format(machine=machine, state=state)
        path.parent.mkdir(parents=True, exist_ok=True)
        part.drop(columns=["machine", "state"]).to_csv(path, index=False)


@pytest.mark.parametrize("role", ["group", "recording"])
def test_a_windows_unit_is_its_group_or_its_true_recording(role, tmp_path):
    log = numbered_log(machines=30, seconds=1)
    log["machine"] += log["state"]
    log.to_csv(tmp_path / "log.csv", index=False)
    data = read(tmp_path / "log.csv", **{role: "machine"})
    splits = (data.train, data.val, data.test)
    rows = np.concatenate([*map(first_rows, splits)])
    assert same_partition(np.concatenate([split.units for split in splits]), log["machine"][rows])
    assert data.separation == Separation(role, "machine" if role == "group" else None)


def test_groups_of_a_test_file_are_numbered_with_those_of_training(tmp_path):
    log = numbered_log(seconds=1)
    log[:600].to_csv(tmp_path / "train.csv", index=False)
    for start, shared in ((600, False), (450, True)):
        log[start:].to_csv(tmp_path / "test.csv", index=False)
        data = read(tmp_path / "train.csv", group="machine", test_path=tmp_path / "test.csv")
        assert data.separation == Separation("group", "machine", shared)
        assert same_partition(data.test.units, log["machine"][first_rows(data.test)])


@pytest.mark.parametrize("apart", [False, True])
def test_one_long_recording_is_tested_in_stretches_of_time(apart, tmp_path):
    numbered_log(machines=1, seconds=100).to_csv(tmp_path / "log.csv", index=False)
    data = read(tmp_path / "log.csv", drop=["machine"], test_path=tmp_path / "log.csv" if apart else None)
    assert data.separation == Separation("time") and 10 <= len(set(data.test.units)) <= 20
    assert not set(data.train.units) & set(data.val.units) and not set(data.train.units) & set(data.test.units)
    for split in (data.val, data.test):
        for unit in set(split.units):
            steps = np.diff(first_rows(split)[split.units == unit])
            assert len(steps) >= 6 and steps.max() <= 20


def test_independent_windows_have_no_units():
    data = ecc.data.arrays(np.random.RandomState(0).randn(60, 2, 16), np.arange(60) % 2, kind="signal")
    assert data.separation == Separation("row") and data.train.units is None and data.test.units is None


@pytest.mark.parametrize(
    "name, roles",
    [
        ("{state}/{machine}.csv", {"label": None}),
        ("{state}/{machine}.csv", {"label": None, "group": r"m(\d)"}),
        ("{state}.{machine}.csv", {"label": r"^(\w+)\."}),
    ],
)
def test_scoring_the_test_folder_gives_the_test_windows(name, roles, tmp_path):
    write_takes(tmp_path, name)
    data = read(tmp_path, test_path=tmp_path, **roles)
    assert data.classes == ("idle", "rattling", "running")
    for chunk in (scored(data, tmp_path), scored(data, tmp_path, **roles)):
        np.testing.assert_array_equal(chunk.x, data.test.x)
        assert chunk.labels.tolist() == [data.classes[k] for k in data.test.y]
        assert chunk.unit == data.separation.unit and same_partition(chunk.units, data.test.units)


def test_scoring_needs_labels_but_not_groups(tmp_path):
    log = numbered_log(seconds=1)
    log.to_csv(tmp_path / "log.csv", index=False)
    data = read(tmp_path / "log.csv", group="machine")
    assert set(scored(data, tmp_path / "log.csv", label="-1").units) == set(log["machine"])
    log.drop(columns="machine").rename(columns={"state": "truth"}).to_csv(tmp_path / "new.csv", index=False)
    assert scored(data, tmp_path / "new.csv", label="truth", group="machine").unit == "time"
    with pytest.raises(ecc.EccError, match='new.csv lacks the column of labels, "state"'):
        scored(data, tmp_path / "new.csv", label="state")


def test_scoring_an_npz_goes_by_its_groups(tmp_path):
    x = np.random.RandomState(0).randn(60, 2, 20)
    np.savez(tmp_path / "windows.npz", x=x, y=np.arange(60) % 2, person=np.arange(60) // 6)
    data = read(tmp_path / "windows.npz", None, group="person")
    chunk = scored(data, tmp_path / "windows.npz")
    assert data.separation == Separation("group", "person")
    assert chunk.units.tolist() == [str(i // 6) for i in range(60)] and chunk.labels.tolist() == ["0", "1"] * 30
