"""Neither the padding of a short clip nor its place in the window tells its class."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import ecc
from ecc.data.core import Schema
from ecc.data.readers.cells import Reading
from ecc.data.signals.padding import learn_padding, padded
from ecc.data.signals.sound_inputs import SoundReader
from ecc.learners import LDC, LogMel, Pipeline

RATE = 4000
WORDS = {"low": 400, "high": 1100}  # hertz


def room(random, samples=RATE):
    return 0.004 * lfilter([1], [1, -0.9], random.randn(samples + 100))[100:]


def word(name, random):
    angle = 2 * np.pi * WORDS[name] * random.uniform(0.9, 1.1) * np.arange(RATE // 2) / RATE
    return random.uniform(0.1, 0.3) * np.sin(angle) * np.hanning(RATE // 2) ** 0.2


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE, subtype="FLOAT")


def write_words(folder, saved=lambda spoken, noise: spoken + noise, each=50):
    random = np.random.RandomState(0)
    for i in range(each):
        write(folder / f"noise/{i}.wav", room(random))
        for name in WORDS:
            write(folder / f"{name}/{i}.wav", saved(word(name, random), room(random, RATE // 2)))
    return folder


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda spoken, noise: spoken + noise, id="trimmed"),
        pytest.param(lambda spoken, noise: spoken, id="trimmed and cleaned"),
        pytest.param(lambda spoken, noise: np.pad(spoken + noise, (0, RATE // 2)), id="padded by an editor"),
    ],
)
def test_trimmed_words_are_found_anywhere_in_the_rooms_noise(tmp_path, saved):
    data = ecc.data.audio(write_words(tmp_path / "words", saved))
    model = ecc.load(ecc.run(Pipeline(LogMel(8), LDC()), data, store=tmp_path / "runs"))
    random = np.random.RandomState(1)
    names = [*WORDS, "noise"] * 30
    live = np.array([room(random) for _ in names])
    for samples, name in zip(live, names):
        if name in WORDS:
            start = random.randint(RATE // 2)
            samples[start : start + RATE // 2] += word(name, random)
    assert (model.predict(live) != names).mean() < 0.05


@pytest.mark.parametrize("decibels", [0, 20])
def test_classes_that_differ_only_in_length_cannot_be_told_apart(tmp_path, decibels):
    random = np.random.RandomState(0)
    for i in range(120):
        for name, samples in (("short", RATE // 2), ("long", RATE)):
            write(tmp_path / f"set/{name}/{i}.wav", room(random, samples) * 10 ** (random.rand() * decibels / 20))
    data = ecc.data.audio(tmp_path / "set", test=0.4)
    assert ecc.run(Pipeline(LogMel(8), LDC()), data, store=tmp_path / "runs").error_test > 0.35


def test_predict_pads_a_short_clip_as_training_did(tmp_path):
    data = ecc.data.audio(write_words(tmp_path / "words", each=8), test_path=tmp_path / "words")
    stored = Schema.from_dict(json.loads(json.dumps(data.schema.to_dict())))
    assert stored == data.schema
    windows = [x for x, _ in SoundReader(stored, Reading()).from_file(tmp_path / "words")]
    np.testing.assert_array_equal(np.concatenate(windows), data.test.x)


def test_a_model_stored_without_padding_still_gets_a_short_clip_between_zeros(tmp_path):
    schema = ecc.data.audio(write_words(tmp_path / "words", each=8)).schema.to_dict()
    del schema["signal"]["padding"]
    [(x, _)] = SoundReader(Schema.from_dict(schema), Reading()).from_file(tmp_path / "words/low/0.wav")
    np.testing.assert_array_equal(x[0], np.pad(soundfile.read(tmp_path / "words/low/0.wav")[0], RATE // 4))


def test_a_loud_steady_class_is_not_put_around_the_others():
    random = np.random.RandomState(0)
    beeps = [0.3 * np.sin(np.arange(RATE)) + room(random) for _ in range(10)]
    words = [word("high", random) + room(random, RATE // 2) for _ in range(10)]
    padding = replace(learn_padding([beeps, words], RATE, RATE), anywhere=False)
    assert padded(words[0], RATE, padding)[:900].std() == pytest.approx(room(random).std(), rel=0.5)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(length=st.integers(0, 600), extra=st.integers(0, 600), rate=st.sampled_from([100, 8000, 96000]))
def test_padding_fills_any_window_at_the_clips_own_offset(length, extra, rate):
    random = np.random.RandomState(length)
    window = max(length + extra, 16)
    clip = (0.3 + 0.001 * random.randn(length)).astype(np.float32)
    padding = learn_padding([[clip], [0.001 * random.randn(window)]], window, rate)
    x = padded(clip, window, padding)
    assert x.shape == (window,) and x.dtype == np.float32
    assert np.abs(x - (0.3 if length else 0)).max() < 0.02
