"""A log's clock is read from the whole recording, in the same way for training and for a trained model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecc
from ecc.data.readers.cells import Reading
from ecc.data.signals.clock import read_clock
from ecc.data.signals.inputs import SignalReader
from ecc.data.signals.stamps import Stamps

READINGS = 1200
MS = 20.0 * np.arange(READINGS)


def jittered(ms, random, spread=16):
    return (ms + random.normal(0, spread, len(ms))).round()


def in_bursts(ms, random, size=10):
    """Each packet is stamped on arrival, a little after its last reading was taken."""
    arrivals = ms[size - 1 :: size] + random.exponential(8, len(ms) // size)
    return (np.maximum.accumulate(arrivals)[:, None] + 0.3 * np.arange(size)).ravel().round()


def held_up(ms, random):
    """Now and then the link stalls for half a second, and then hands over all that it holds."""
    ms = ms.copy()
    for start in random.choice(len(ms) // 100 - 1, 3, replace=False) * 100 + 40:
        ms[start : start + 25] = ms[start + 24]
    return ms


def uneven(ms, random):
    """A phone's steps are about even, but a few take up to 50 ms."""
    steps = np.where(random.rand(len(ms)) < 0.004, random.uniform(35, 50, len(ms)), random.normal(19.9, 1, len(ms)))
    return ms + (steps - 20).cumsum()


FAULTS = {
    "none": lambda ms, random: ms,
    "jitter": jittered,
    "bursts": in_bursts,
    "pairs": lambda ms, random: in_bursts(ms, random, 2),
    "large bursts": lambda ms, random: in_bursts(ms, random, 50),
    "even bursts": lambda ms, random: ms // 800 * 800 + ms % 800 / 200,
    "stalls": held_up,
    "uneven": uneven,
    "very uneven": lambda ms, random: ms + (random.gamma(4, 5, len(ms)).clip(max=50) - 20).cumsum(),
    "whole seconds": lambda ms, random: (ms + random.randint(1000)) // 1000 * 1000,
}


@given(
    fault=st.sampled_from(sorted(FAULTS)),
    seed=st.integers(0, 10_000),
    pause=st.sampled_from([0, 5000, 1e7, -9000]),
    newest_first=st.booleans(),
    wraps=st.booleans(),
)
def test_a_clock_gives_its_order_its_rate_and_only_its_true_gaps(fault, seed, pause, newest_first, wraps):
    ms = FAULTS[fault](MS, np.random.RandomState(seed)) + 60_000 + pause * (np.arange(READINGS) >= 600)
    ms = ms % 2**16 if wraps else ms
    clock = read_clock(Stamps(ms[::-1] if newest_first else ms), "log")
    assert np.array_equal(clock.order, np.arange(READINGS)[::-1]) if newest_first else clock.order is None
    assert np.flatnonzero(clock.gaps).tolist() == ([599] if pause else [])
    assert clock.interval == pytest.approx(20, rel=0.06)


def test_a_lost_packet_is_a_gap_and_so_is_a_reading_that_an_exact_clock_lost():
    bursts = np.delete(in_bursts(MS, np.random.RandomState(0)), np.s_[300:310])
    for times in (bursts, np.delete(MS, 300)):
        assert np.flatnonzero(read_clock(Stamps(times), "log").gaps).tolist() == [299]


@pytest.mark.parametrize("take", [48, 100, 256])
@pytest.mark.parametrize("between", ["pause", "restart"])
def test_takes_are_not_mistaken_for_packets_or_wraps(take, between):
    rows = np.arange(10 * take)
    clock = read_clock(Stamps(4.0 * (rows % take) + (rows // take * 60_000 if between == "pause" else 0)), "log")
    assert clock.order is None and clock.interval == 4
    assert np.flatnonzero(clock.gaps).tolist() == [*range(take - 1, 10 * take - 1, take)]


def log_with(stamps, name="ms"):
    """The channel `n` holds each reading's row, so a window says where it came from."""
    rows = np.arange(READINGS)
    return pd.DataFrame({name: stamps, "n": rows + 0.5, "state": np.where(rows < 600, "a", "b")})


def trained_on(log, folder, **settings):
    log.to_csv(folder / "log.csv", index=False)
    return ecc.data.signal(folder / "log.csv", "state", window=20, hop=20, test_path=folder / "log.csv", **settings)


def predicted_windows(data, log):
    return SignalReader(data.schema, Reading(prefix="")).from_memory(log)


def times_of_day(start, form):
    return (pd.Timestamp(f"2024-03-25 {start}") + pd.to_timedelta(MS, "ms")).strftime(form)


LOGS = {
    "newest first": log_with(MS)[::-1],
    "shuffled": log_with(MS).sample(frac=1, random_state=0),
    "neighbours swapped": log_with(MS).iloc[np.argsort(jittered(MS, np.random.RandomState(0), 8), kind="stable")],
    "jitter": log_with(jittered(MS, np.random.RandomState(0))),
    "bursts": log_with(in_bursts(MS, np.random.RandomState(0))),
    "uneven": log_with(uneven(MS, np.random.RandomState(0))),
    "16 bits of milliseconds": log_with((MS + 60_000) % 2**16),
    "16 bits of microseconds": log_with(1000 * MS % 2**16),
    "signed 32 bits": log_with((1000 * MS + 2**32 - 5e6) % 2**32 - 2**31),
    "serial dates": log_with(45_376.58 + MS / 86_400_000),
    "rounded serial dates": log_with((45_376.58 + MS / 86_400_000).round(5)),
    "midnight": log_with(times_of_day("23:59:55", "%H:%M:%S.%f")),
    "noon": log_with(times_of_day("11:59:55", "%I:%M:%S.%f %p")),
    "the hour": log_with(times_of_day("14:59:55", "%M:%S.%f")),
    "a day that could be a month": log_with(times_of_day("14:03:00", "01/02/%Y %H:%M:%S.%f")),
}


@pytest.mark.parametrize("form", LOGS)
def test_training_and_predicting_cut_the_same_unbroken_windows(form, tmp_path):
    expected = np.arange(READINGS).reshape(-1, 20) + 0.5
    data = trained_on(LOGS[form], tmp_path)
    assert data.schema.signal.time == "ms"
    np.testing.assert_array_equal(data.test.x, expected)
    np.testing.assert_array_equal(predicted_windows(data, LOGS["newest first"]), expected)
    np.testing.assert_array_equal(predicted_windows(trained_on(log_with(MS), tmp_path), LOGS[form]), expected)


def test_serial_dates_give_the_rate_and_are_resampled_by_it(tmp_path):
    assert trained_on(LOGS["serial dates"], tmp_path).schema.signal.rate == 50
    twice_as_fast = log_with(45_376.58 + MS / 2 / 86_400_000)
    assert len(predicted_windows(trained_on(log_with(MS), tmp_path), twice_as_fast)) == READINGS / 2 / 20


def test_stamps_such_as_14_03_are_settled_by_a_rate_or_refused(tmp_path):
    minutes = log_with([f"14:{i // 300:02}" for i in range(READINGS)])
    with pytest.raises(ecc.EccError, match='"14:00" in "ms" may be hours and minutes, .* Set data.rate'):
        trained_on(minutes, tmp_path)
    for data in (trained_on(minutes, tmp_path, rate=5), trained_on(log_with(10 * MS), tmp_path)):
        assert len(data.test) == len(predicted_windows(data, minutes)) == READINGS / 20
    with pytest.raises(ecc.EccError, match="neither gives the model's rate"):
        predicted_windows(trained_on(log_with(MS), tmp_path), minutes)


def test_of_a_date_and_two_clocks_one_is_the_time_and_none_is_a_channel(tmp_path):
    log = log_with("2024-03-25", "date").assign(time=(1e6 * MS).astype(int), seconds_elapsed=MS / 1000)
    signal = trained_on(log, tmp_path).schema.signal
    assert signal.time == "time" and [channel.name for channel in signal.channels] == ["n"]


def test_a_sensor_that_is_named_like_a_clock_stays_a_channel(tmp_path):
    log = log_with(MS).assign(echo_time=np.sin(MS / 300), millivolts=np.random.RandomState(0).randint(0, 999, READINGS))
    assert len(trained_on(log, tmp_path).schema.signal.channels) == 3


@pytest.mark.parametrize(
    "log, message",
    [
        (log_with(MS // 1000).sample(frac=1, random_state=0), "many share a stamp, so their order cannot be found"),
        (log_with(MS % 170), '"ms" jumps back 141 times'),
    ],
)
def test_a_clock_that_cannot_be_read_is_refused_by_name(log, message, tmp_path):
    with pytest.raises(ecc.EccError, match=message):
        trained_on(log, tmp_path, time="ms")
