"""Each front end against SciPy or librosa, in integers against floats, and cut down to what a model reads."""

import librosa
import numpy as np
import pytest
import scipy.signal
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from ecc.data.core import Column, Signal
from ecc.learners import MFCC, LogMel, Spectrum
from ecc.learners.signals.altering import altered, sensors
from ecc.learners.signals.front_ends import all_statistics
from ecc.lowering import signals as integer
from ecc.lowering.flow import Flow
from ecc.stages import Affine, Chain, Select, Statistics
from ecc.stages.fold import fold
from ecc.stages.signal.fourier import sine_table, transform
from ecc.stages.signal.statistics import Statistic, StatisticKind

STEP = 2.0**-15


def layout(channels, window, names=None, **more):
    columns = tuple(Column(name) for name in names or map(str, range(channels)))
    return Signal(columns, window, window, (STEP,) * channels, (0.0,) * channels, **more)


def windows(seed, signal, size=0.1, count=4):
    """Skewed noise with memory, in whole steps."""
    x = scipy.signal.lfilter([1], [1, -0.6], np.random.RandomState(seed).gamma(2, size=(count, *signal.shape)) - 1.8)
    return (np.round(x * size / 2 / STEP).clip(-32767, 32767) * STEP).astype(np.float32)


def outputs(stage, x):
    return stage.map(torch.from_numpy(x).flatten(1)).flatten(1).numpy()


def by_scipy(x, statistic):
    a, b, n = x[statistic.channel].astype(float), x[statistic.other].astype(float), x.shape[1]
    return {
        StatisticKind.MEAN: a.mean,
        StatisticKind.MIN: a.min,
        StatisticKind.MAX: a.max,
        StatisticKind.CHANGE: lambda: np.log(np.abs(np.diff(a)).sum() / n),
        StatisticKind.VARIANCE: lambda: np.log(a.var()),
        StatisticKind.SKEW: lambda: scipy.stats.skew(a),
        StatisticKind.KURTOSIS: lambda: np.log(scipy.stats.kurtosis(a, fisher=False) + 1),
        StatisticKind.CORRELATION: lambda: (
            scipy.signal.correlate(*scipy.stats.zscore([b, a], axis=1))[n - 1 + statistic.lag] / n
        ),
    }[statistic.kind]()


@given(seed=st.integers(0, 99), channels=st.integers(1, 3), window=st.integers(8, 300))
def test_statistics_are_scipys(seed, channels, window):
    signal, wanted = layout(channels, window), all_statistics(channels, window)
    x = windows(seed, signal, count=1)
    found = outputs(Statistics(wanted, signal.shape, signal.steps), x)[0]
    np.testing.assert_allclose(found, [by_scipy(x[0], statistic) for statistic in wanted], atol=1e-3)


@pytest.mark.parametrize("rate, frame, stride, bands", [(8000, 256, 160, 20), (16000, 512, 512, 40), (8000, 64, 90, 5)])
def test_log_mel_and_mfcc_are_librosas(rate, frame, stride, bands):
    signal = layout(1, 2000, rate=rate, audio=True)
    x = windows(0, signal)
    framing = {"n_fft": frame, "hop_length": stride, "center": False}
    power = librosa.feature.melspectrogram(y=x[:, 0], sr=rate, n_mels=bands, htk=True, norm=None, **framing)
    decibels = librosa.power_to_db(power, top_db=None)
    np.testing.assert_allclose(
        outputs(LogMel(bands, frame, stride).stage(signal), x), decibels.reshape(4, -1), atol=1e-3
    )
    cepstra = librosa.feature.mfcc(S=decibels, n_mfcc=4).reshape(4, -1)
    np.testing.assert_allclose(outputs(MFCC(bands, frame, stride, 4).stage(signal), x), cepstra, atol=5e-3)


def test_band_energies_are_sums_of_scipys_spectrogram():
    signal = layout(2, 96)
    x = windows(0, signal)
    spectra = scipy.signal.spectrogram(x, window="hann", nperseg=32, noverlap=16, scaling="spectrum", mode="complex")[2]
    power = np.add.reduceat(np.abs(16 * spectra) ** 2, [1, 2, 6, 10], axis=2)  # the taper adds up to 16
    expected = (10 * np.log10(power)).mean(axis=3).reshape(4, -1)
    np.testing.assert_allclose(outputs(Spectrum(4, 32).stage(signal), x), expected, atol=1e-3)


@pytest.mark.parametrize("length", [8, 16, 128, 1024])
def test_the_counted_transform_is_numpys(length):
    x = np.random.RandomState(0).randn(length, 3)
    real, imaginary = transform(torch.from_numpy(x), sine_table(length))
    np.testing.assert_allclose(torch.complex(real, imaginary), 2 * np.fft.rfft(x, axis=0), atol=1e-9)


def in_integers(convert, stage, x):
    levels = torch.from_numpy(x / STEP).flatten(1).long()
    steps = torch.full((levels.shape[1],), STEP, dtype=torch.float64)
    return convert(stage, Flow((), levels, steps, 0 * steps, -32767, 32767, levels * steps), 8).real.numpy()


@given(seed=st.integers(0, 99), window=st.sampled_from([16, 50, 128, 1000]), size=st.sampled_from([0.002, 0.05, 1]))
def test_integer_statistics_are_near_the_float_ones_at_any_loudness(seed, window, size):
    signal = layout(2, window)
    stage, x = Statistics(all_statistics(2, window), signal.shape, signal.steps), windows(seed, signal, size)
    np.testing.assert_allclose(in_integers(integer.statistics, stage, x), outputs(stage, x), atol=0.08, rtol=0.03)


@given(seed=st.integers(0, 99), frame=st.sampled_from([64, 256, 1024]), size=st.sampled_from([0.002, 0.05, 5]))
def test_integer_log_mel_is_within_a_decibel_at_any_loudness(seed, frame, size):
    signal = layout(1, 2048, rate=8000, audio=True)
    stage, x = LogMel(8, frame).stage(signal), windows(seed, signal, size)
    assert np.quantile(np.abs(in_integers(integer.spectrogram, stage, x) - outputs(stage, x)), 0.99) < 1


def test_a_model_pays_only_for_the_statistics_that_it_reads():
    signal, wanted = layout(3, 64), all_statistics(3, 64)
    weight = torch.zeros(2, len(wanted))
    weight[0, wanted.index(Statistic(1, 1, StatisticKind.MEAN))] = weight[
        1, wanted.index(Statistic(2, 2, StatisticKind.MAX))
    ] = 2
    model = fold(Chain([Statistics(wanted, signal.shape, signal.steps), Affine(weight, None)]))
    assert model.stages[0].ops().flops == (64 + 1) + 64
    x = windows(0, signal)
    np.testing.assert_allclose(outputs(model, x), 2 * np.c_[x[:, 1].mean(axis=1), x[:, 2].max(axis=1)], rtol=1e-4)


@given(
    front=st.sampled_from([Spectrum(4, 16), Spectrum(4), LogMel(5, 32), MFCC(5, 32, m=3)]),
    shares=st.lists(st.floats(0, 0.999), min_size=1, max_size=3),
)
def test_a_front_end_that_is_cut_down_gives_the_same_values_for_less(front, shares):
    signal = layout(4, 64)
    whole, x = front.stage(signal), windows(0, signal)
    picked = [int(share * outputs(whole, x).shape[1]) for share in shares]
    narrow = fold(Chain([whole, Select(torch.tensor(picked))]))
    np.testing.assert_allclose(outputs(narrow, x), outputs(whole, x)[:, picked], atol=1e-3)
    assert narrow.ops().flops < whole.ops().flops


def test_the_axes_of_one_sensor_are_found_by_name():
    assert sensors(["ax", "ay", "az", "heat", "Gyro Z (rad)", "Gyro X (rad)", "Gyro Y (rad)"]) == [[0, 1, 2], [5, 6, 4]]
    assert sensors(["x", "y", "z"]) == sensors(["x_g", "y_g", "z_g"]) == [[0, 1, 2]]
    assert sensors(["flux", "humidity", "hertz"]) == []


def test_altering_tilts_a_sensor_but_keeps_gravity_and_the_other_channels():
    x = torch.tensor([0, 0, 9.8, 21.0])[None, :, None].repeat(50, 1, 16)
    copies = altered(x, layout(4, 16, ["ax", "ay", "az", "heat"]), torch.Generator().manual_seed(0))
    np.testing.assert_allclose(copies[:, :3].norm(dim=1), 9.8, rtol=1e-5)
    assert copies[:, 0].std() > 1 and (copies[:, 2] > 5).all() and (copies[:, 3] == 21).all()
