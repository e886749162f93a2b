"""Reading sensor logs: what is cut, what is left out, and that no split leaks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import machine_log

import ecc
from ecc.data.splits import rejoined


def counting_log(labels, step=0.02, **columns):
    """The channel `n` holds each reading's row, so a window says where it came from."""
    n = np.arange(len(labels))
    return pd.DataFrame({"time": (n * step).round(4), "n": n + 0.5, "wave": np.sin(n), "state": labels, **columns})


def read(frame, folder, **settings):
    frame.to_csv(folder / "log.csv", index=False)
    return ecc.data.signal(folder / "log.csv", "state", **{"window": 10, "time": "time"} | settings)


def read_whole(frame, folder, **settings):
    """With the log as its own test file, which then has every window in order."""
    return read(frame, folder, test_path=folder / "log.csv", **settings)


def rows_of(split, window=10):
    return split.x[:, :window].astype(int)


def said(data):
    return " ".join([*data.notes, *data.warnings])


def test_windows_are_those_of_a_plain_loop(tmp_path):
    log = machine_log(machines=3, seconds=4)
    data = read_whole(log, tmp_path, window=50, hop=20, group="machine")
    expected = [
        (part[["ax", "ay", "az"]].to_numpy()[start : start + 50].T.ravel(), state)
        for (_, state), part in log.groupby(["machine", "state"], sort=False)
        for start in range(0, len(part) - 49, 20)
    ]
    np.testing.assert_allclose(data.test.x, [x for x, _ in expected], rtol=1e-6)
    assert [data.classes[k] for k in data.test.y] == [state for _, state in expected]


def test_no_window_spans_a_gap_a_label_or_long_blanks_and_it_says_what_it_left_out(tmp_path):
    log = counting_log(["a"] * 200 + [""] * 30 + ["b"] * 200 + ["a"] * 7)
    log.loc[100:, "time"] += 5
    log.loc[300:309, "wave"] = log.loc[50, "n"] = np.nan
    data = read_whole(log, tmp_path, hop=10)
    assert rows_of(data.test)[:, 0].tolist() == [*range(0, 200, 10), *range(230, 300, 10), *range(310, 430, 10)]
    assert data.test.x[5, 0] == 50.5
    for words in (
        "its 1 gap",
        "Filled 1 blank",
        "10 readings in long runs",
        "7 readings in stretches",
        "30 rows with no",
    ):
        assert words in said(data)


STAMPS = {
    "seconds": lambda t: t,
    "unix milliseconds": lambda t: (1.7e12 + 1000 * t).round().astype(np.int64),
    "nanoseconds": lambda t: 1_700_000_000_000_000_000 + (1e9 * t).round().astype(np.int64),
    "iso": lambda t: (pd.Timestamp("2024-03-25 23:59:55", tz="UTC") + pd.to_timedelta(t, "s")).map(
        pd.Timestamp.isoformat
    ),
    "day first": lambda t: (pd.Timestamp("2024-03-25") + pd.to_timedelta(t, "s")).strftime("%d.%m.%Y %H:%M:%S.%f"),
    "clock": lambda t: (pd.Timestamp("2024-03-25 14:03:27") + pd.to_timedelta(t, "s")).strftime("%H:%M:%S.%f"),
    "durations": lambda t: pd.to_timedelta(t, "s"),
    "whole seconds": np.floor,
    "jitter": lambda t: t + np.random.RandomState(0).uniform(-0.006, 0.006, len(t)),
}


@pytest.mark.parametrize("form", STAMPS)
def test_time_stamps_as_people_save_them_give_the_same_windows(form, tmp_path):
    log = counting_log(["a"] * 600 + ["b"] * 600)
    log["time"] = STAMPS[form]((np.arange(1200) * 0.02 + 60 * (np.arange(1200) >= 305)).round(3))
    data = read_whole(log, tmp_path, hop=10, time=None)
    assert rows_of(data.test)[:, 0].tolist() == [*range(0, 300, 10), *range(305, 595, 10), *range(600, 1200, 10)]
    assert [channel.name for channel in data.schema.signal.channels] == ["n", "wave"]


def test_a_log_that_is_newest_first_is_turned_round(tmp_path):
    log = counting_log(["a"] * 200 + ["b"] * 200)
    np.testing.assert_array_equal(read(log[::-1], tmp_path).test.x, read(log, tmp_path).test.x)


@given(
    runs=st.lists(st.integers(150, 400), min_size=4, max_size=9),
    hop=st.integers(1, 12),
    by=st.sampled_from([None, "recording", "group"]),
    folds=st.sampled_from([None, 3]),
)
def test_no_reading_lies_on_two_sides_of_a_split(runs, hop, by, folds, tmp_path_factory):
    labels = np.repeat(np.resize(["a", "b"], len(runs)), runs)
    extra = {"take": np.arange(len(labels)) // 130} if by else {}
    data = read(
        counting_log(labels, **extra),
        tmp_path_factory.mktemp("log"),
        hop=hop,
        folds=folds,
        **{by: "take"} if by else {},
    )
    sides = [data.train[data.folds == k] for k in range(folds)] if folds else [data.train, data.val]
    readings = [set(rows_of(side).ravel()) for side in (*sides, data.test)]
    assert all(readings) and sum(map(len, readings)) == len(set.union(*readings))
    if by == "group":
        takes = [{row // 130 for row in side} for side in readings]
        assert sum(map(len, takes)) == len(set.union(*takes))


def test_windows_that_were_cut_with_overlap_are_kept_apart_too():
    x = np.lib.stride_tricks.sliding_window_view(np.arange(2000.0), 20)[::5, None]
    data = ecc.data.arrays(x, np.arange(len(x)) // 50 % 2, kind="signal")
    assert not set(data.train.x.ravel()) & set(data.test.x.ravel()) and not set(data.train.x.ravel()) & set(
        data.val.x.ravel()
    )
    assert data.schema.signal.hop == 5


def test_an_npz_of_windows_is_a_signal(tmp_path):
    x, y = np.random.RandomState(0).randn(90, 3, 32), np.arange(90) % 3
    np.savez(tmp_path / "windows.npz", x=x, y=y, person=np.arange(90) // 9)
    data = ecc.data.signal(tmp_path / "windows.npz", group="person")
    assert data.schema.signal.shape == (3, 32) and not set(data.train.index // 9) & set(data.test.index // 9)
    np.testing.assert_allclose(data.test.x, x[data.test.index].reshape(-1, 96), rtol=1e-6)


def test_a_folder_for_each_class_with_people_in_the_names(tmp_path):
    for (machine, state), part in machine_log(seconds=3).groupby(["machine", "state"]):
        (tmp_path / state).mkdir(exist_ok=True)
        columns = ["time", "ax", "ay", "az"][:: -1 if machine == "m3" else 1]
        part.assign(ax=int(machine[1]) + part.ax / 10)[columns].to_csv(
            tmp_path / state / f"{machine}_1.csv", index=False
        )
    data = ecc.data.signal(tmp_path, window=50, group=r"(m\d)_")
    assert data.classes == ("idle", "rattling", "running") and len(rejoined(data)) + len(data.test) == 6 * 3 * 5
    assert not set(data.train.x[:, 0].round()) & set(data.test.x[:, 0].round())


def test_a_recording_at_another_rate_is_resampled_and_says_so(tmp_path):
    def log(rate):
        time = np.arange(16 * rate) / rate
        return pd.DataFrame({"time": time, "wave": np.sin(2 * np.pi * 2 * time), "state": np.where(time < 8, "a", "b")})

    log(100).to_csv(tmp_path / "fast.csv", index=False)
    data = read(log(50), tmp_path, window=50, test_path=tmp_path / "fast.csv")
    assert "fast.csv has 2 times the model's sampling rate, so it was resampled" in said(data)
    np.testing.assert_allclose(data.test.x[1:-1], read_whole(log(50), tmp_path, window=50).test.x[1:-1], atol=0.03)


@pytest.mark.parametrize(
    "change, settings, message",
    [
        (lambda log: log, {"window": 500}, "log.csv has no window of 500 readings. Its longest stretch .* has 200"),
        (lambda log: log, {"window": 1}, "data.window=1 must be a whole number"),
        (lambda log: log, {"hop": 0.5}, "data.hop=0.5 must be a whole number"),
        (lambda log: log.assign(note="fine"), {}, '"note" in log.csv holds text, so it is no channel'),
        (lambda log: log.assign(time="soon"), {}, '"time" in log.csv holds neither numbers nor times'),
        (lambda log: log.assign(state="a"), {}, "one class"),
        (lambda log: log[["time", "state"]], {}, "no column of readings"),
        (lambda log: log, {"group": "person"}, 'log.csv has no column "person"'),
    ],
)
def test_bad_input_is_named(change, settings, message, tmp_path):
    with pytest.raises(ecc.EccError, match=message):
        read(change(counting_log(["a"] * 200 + ["b"] * 200)), tmp_path, **settings)


def test_a_test_log_that_lacks_a_channel_is_refused(tmp_path):
    log = counting_log(["a"] * 200 + ["b"] * 200)
    log.drop(columns="wave").to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(ecc.EccError, match='other.csv lacks .*"wave"'):
        read(log, tmp_path, test_path=tmp_path / "other.csv")


def test_a_table_that_looks_like_a_log_gets_a_warning_and_a_sorted_table_does_not():
    log = machine_log(rate=200, seconds=2).drop(columns=["machine", "time"])
    assert "data=signal" in said(ecc.data.frame(log, "state"))
    shuffled = log.sample(frac=1, random_state=0)
    for table in (shuffled, shuffled.sort_values("state", kind="stable"), shuffled.sort_values(["state", "ax"])):
        assert "data=signal" not in said(ecc.data.frame(table, "state"))
