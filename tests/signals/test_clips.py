"""Reading sound clips."""

import shutil

import numpy as np
import pytest
import soundfile
from recordings import write_whistles

import ecc
from ecc.data.splits import rejoined


@pytest.fixture
def folder(tmp_path):
    return write_whistles(tmp_path / "whistles", each=12)


def tone(rate, seconds=0.2):
    time = np.arange(round(rate * seconds)) / rate
    return 0.5 * np.sin(2 * np.pi * 440 * time) * np.sin(np.pi * time / seconds)


def as_test_clip(folder, name, samples, rate, **form):
    (tests := folder.with_name("tests") / "flat").mkdir(parents=True)
    soundfile.write(tests / name, samples, rate, **form)
    return ecc.data.audio(folder, test_path=tests.parent)


@pytest.mark.parametrize(
    "name, rate, channels, subtype",
    [
        ("a.wav", 8000, 1, "PCM_U8"),
        ("a.WAV", 44100, 2, "PCM_24"),
        ("a.wav", 16000, 6, "FLOAT"),
        ("a.flac", 22050, 1, "PCM_16"),
        ("a.aiff", 4000, 2, "PCM_32"),
        ("a.ogg", 48000, 1, "VORBIS"),
    ],
)
def test_any_rate_width_and_number_of_channels_gives_the_same_samples(folder, name, rate, channels, subtype):
    data = as_test_clip(folder, name, np.tile(tone(rate)[:, None], channels), rate, subtype=subtype)
    np.testing.assert_allclose(data.test.x[0], tone(8000), atol=0.02)
    assert any(f"flat/{name} ({rate:,} Hz)" in note for note in data.notes) == (rate != 8000)


def test_a_long_clip_is_cut_to_its_loudest_part(folder):
    data = as_test_clip(folder, "a.wav", np.pad(tone(8000), (7000, 900)), 8000)
    assert np.square(data.test.x[0]).sum() == pytest.approx(np.square(tone(8000)).sum(), rel=1e-3)
    assert any("Cut 1 longer clip" in note for note in data.notes)


def test_a_zip_reads_like_its_folder(folder):
    (folder / "up/.DS_Store").write_text("")
    (folder / "README.txt").write_text("Whistles.")
    zipped = shutil.make_archive(folder.with_name("all"), "zip", folder.parent, folder.name)
    assert ecc.data.audio(zipped).split == ecc.data.audio(folder).split


def test_a_speaker_stays_on_one_side(folder):
    data = ecc.data.audio(folder, group="^([a-z])_", folds=3)
    speakers = np.array([path.name[0] for path in sorted(folder.glob("*/*.wav"), key=str)])
    sides = [set(speakers[side.index]) for side in (*(data.train[data.folds == k] for k in range(3)), data.test)]
    assert all(sides) and sum(map(len, sides)) == 6


def test_a_silent_clip_is_left_out_and_named_but_a_class_of_silence_stays(folder):
    (folder / "quiet").mkdir()
    for name in ("up/mute.wav", *(f"quiet/{i}.wav" for i in range(6))):
        soundfile.write(folder / name, np.zeros(1600), 8000)
    data = ecc.data.audio(folder)
    assert len(rejoined(data)) + len(data.test) == 42 and "quiet" in data.classes
    assert "whistles: left out 1 silent clip: up/mute.wav." in data.warnings


def test_a_clip_that_is_cut_off_is_named(folder):
    (folder / "up/a_0.wav").write_bytes((folder / "up/a_0.wav").read_bytes()[:900])
    assert any("a_0.wav is shorter than its header says" in line for line in ecc.data.audio(folder).warnings)


@pytest.mark.parametrize("content", [b"", b"RIFF\x10\0\0\0WAVEfmt ", b"not sound"])
def test_a_damaged_clip_is_named(folder, content):
    (folder / "up/broken.wav").write_bytes(content)
    with pytest.raises(ecc.EccError, match="up/broken.wav cannot be read as sound"):
        ecc.data.audio(folder)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"group": "(["}, "not a regular expression"),
        ({"group": "speaker(.)"}, "does not match down/a_0.wav"),
        ({"seconds": 0}, "data.seconds"),
        ({"seconds": 1e6}, "the limit"),
        ({"rate": -1}, "data.rate"),
    ],
)
def test_bad_settings_are_named(folder, settings, message):
    with pytest.raises(ecc.EccError, match=message):
        ecc.data.audio(folder, **settings)


def test_clips_without_class_folders_are_refused(folder):
    with pytest.raises(ecc.EccError, match="Put each class's clips in a folder"):
        ecc.data.audio(folder / "up")
