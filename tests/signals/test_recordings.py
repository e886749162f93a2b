"""Sound as recorders save it: long files, odd headers and channels, and folders of any layout."""

import shutil
import struct
from pathlib import PurePosixPath

import numpy as np
import pytest
import soundfile
import torch
from recordings import write_whistles

import ecc
from ecc.data.readers.cells import Reading
from ecc.data.readers.folders import groups_by_name
from ecc.data.separation import Separation
from ecc.data.signals.sound_files import read_clip
from ecc.data.signals.sound_inputs import SoundReader
from ecc.data.signals.speakers import suggest_group
from ecc.data.splits import with_folds
from ecc.learners.signals.altering import altered

RATE = 1000
TONE = 0.4 * np.sin(np.arange(6000) / 3)


@pytest.fixture
def folder(tmp_path):
    return write_whistles(tmp_path / "whistles", each=12)


def write(path, samples, rate=RATE, subtype="FLOAT"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype=subtype)
    return path


def read(path):
    return read_clip(PurePosixPath(path.name), path, Reading()).samples


def write_machines(folder, recordings, seconds=60, seed=0):
    """No two samples are equal, so each tells where it came from."""
    size = (2, recordings, round(seconds * RATE))
    samples = np.random.RandomState(seed).permutation(np.prod(size)).reshape(size) / 2**20
    for name, takes in zip(("fan", "pump"), samples):
        for i, take in enumerate(takes):
            write(folder / f"{name}/{i}.wav", take)
    return samples


@pytest.mark.parametrize("seconds", [60, 8])
def test_all_of_three_recordings_is_used_and_each_stays_on_one_side(tmp_path, seconds):
    samples = write_machines(tmp_path, 3, seconds)
    data = ecc.data.audio(tmp_path)
    assert data.schema.signal.window == RATE and data.separation == Separation("recording")
    parts = (data.train, data.val, data.test)
    np.testing.assert_array_equal(np.sort(np.concatenate([part.x for part in parts]), None), np.sort(samples, None))
    for part in parts:
        assert len(set(part.units)) == 2
        for k in range(2):
            assert sum(np.isin(take[:50], part.x[part.y == k]).any() for take in samples[k]) == 1
    folded = with_folds(data, 5)
    assert all(set(folded.train.y[folded.folds == fold]) == {0, 1} for fold in set(folded.folds))


def test_a_single_recording_is_split_in_stretches_that_share_no_sample(tmp_path):
    samples = write_machines(tmp_path, 1, 30.7)
    data = ecc.data.audio(tmp_path)
    parts = [np.unique(part.x) for part in (data.train, data.val, data.test)]
    assert sum(map(len, parts)) == len(np.unique(np.concatenate(parts))) == samples.size
    assert data.separation.shared and any("Too few recordings of fan and pump" in line for line in data.warnings)


def test_a_few_recordings_beside_clips_leave_the_clips_their_window_and_their_shares(folder):
    for i in range(3):
        write(folder / f"noise/{i}.wav", 0.003 * np.random.RandomState(i).randn(4 * 8000), 8000)
    data = ecc.data.audio(folder)
    assert data.schema.signal.window == 1600 and data.classes == ("down", "flat", "noise", "up")
    assert np.bincount(data.train.y).tolist() == [8, 8, 20, 8]


@pytest.mark.parametrize("rate", [8000, 11025])
def test_the_loudest_part_is_found_about_the_mean(folder, tmp_path, rate):
    time = np.arange(rate) / rate
    burst = 0.05 * np.sin(2 * np.pi * 500 * time) * (np.abs(time - 0.8) < 0.08)
    write(tmp_path / "new/up/a.wav", 0.6 - 0.01 * time + burst, rate)
    data = ecc.data.audio(folder, test_path=tmp_path / "new")
    assert data.test.x.var(axis=1) == pytest.approx([0.8 * 0.05**2 / 2], rel=0.05)


def test_an_altered_copy_keeps_the_offset_and_gets_no_zeros(folder):
    sound = 0.5 + 0.01 * torch.randn(40, 1, 1600, generator=torch.Generator().manual_seed(0))
    copies = altered(sound, ecc.data.audio(folder).schema.signal, torch.Generator().manual_seed(0))
    assert (copies - 0.5).abs().max() < 0.2
    assert (copies[:, 0].view(40, -1, 50).std(dim=2).amin(dim=1) > copies[:, 0].std(dim=1) / 3).all()


@pytest.mark.parametrize("gains, gain", [((1, -1), 1), ((0.5, -1), 0.75), ((1, 0.5), 0.75), ((1, -1, 0, 1), 0.75)])
def test_channels_of_opposite_sign_do_not_cancel(tmp_path, gains, gain):
    np.testing.assert_allclose(read(write(tmp_path / "a.wav", np.outer(TONE, gains))), gain * TONE, atol=1e-6)


@pytest.mark.parametrize("riff, stated", [(0, 0), (36, 0), (2**32 - 1, 2**32 - 1), (1036, 1000)])
def test_a_wav_whose_size_was_never_written_is_read_to_its_end(tmp_path, riff, stated):
    path = write(tmp_path / "a.wav", TONE, subtype="PCM_16")
    wav = bytearray(path.read_bytes())
    struct.pack_into("<I", wav, 4, riff)
    struct.pack_into("<I", wav, wav.index(b"data") + 4, stated)
    path.write_bytes(wav)
    np.testing.assert_allclose(read(path), TONE, atol=1e-4)


def test_a_chunk_after_the_data_is_no_sound(tmp_path):
    path = write(tmp_path / "a.wav", TONE)
    path.write_bytes(path.read_bytes() + b"JUNK" + struct.pack("<I", 9000) + bytes(9000))
    assert len(read(path)) == len(TONE)


def test_another_formats_empty_header_is_blamed(tmp_path):
    path = write(tmp_path / "a.au", TONE)
    path.write_bytes(path.read_bytes()[:8] + bytes(4) + path.read_bytes()[12:])
    with pytest.raises(ecc.EccError, match="its header says that it holds no sound"):
        read(path)


@pytest.mark.parametrize("training, test", [("Train", "Test"), ("train", "val")])
def test_the_classes_are_inside_the_train_and_test_folders(tmp_path, training, test):
    write_whistles(tmp_path / training, each=8)
    write_whistles(tmp_path / test, each=2, seed=1)
    data = ecc.data.audio(tmp_path)
    assert data.classes == ("down", "flat", "up") and len(data.test) == 6


def test_a_linked_class_is_read_and_one_of_m4a_files_is_refused(folder, tmp_path):
    (folder / "up").rename(tmp_path / "elsewhere")
    (folder / "up").symlink_to(tmp_path / "elsewhere")
    (folder / "flat/extra.m4a").touch()
    data = ecc.data.audio(folder)
    assert data.classes == ("down", "flat", "up") and any("flat/extra.m4a" in line for line in data.warnings)
    (folder / "memos/june").mkdir(parents=True)
    (folder / "memos/june/1.m4a").touch()
    with pytest.raises(ecc.EccError, match=r"whistles/memos has no clips that can be read, only 1\.m4a"):
        ecc.data.audio(folder)


def test_a_pattern_finds_the_classes_in_one_flat_folder(folder, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for path in folder.glob("*/*.wav"):
        shutil.copy(path, flat / f"{path.parent.name}.{path.name}")
    assert ecc.data.audio(flat, label="^([a-z]+)").split == ecc.data.audio(folder).split
    with pytest.raises(ecc.EccError, match="data.label a regular expression"):
        ecc.data.audio(flat)


@pytest.mark.parametrize(
    "name, speakers",
    [
        ("{word}/{word}_{who}_{take}.wav", ["ann", "bob", "eve"]),
        ("{word}/{who}_nohash_{take}.wav", ["0a7c2a8d", "1234e567", "98765432"]),
        ("{word}/take{take}-{who}.flac", ["spk1", "spk2", "spk3"]),
        ("{word}/{word}_{who}_{take}.wav", ["01", "02", "03"]),
        ("{word}/{who}/{take}.wav", ["ann", "bob", "eve"]),
        ("{word}/{who} {take}.wav", ["Zoë", "Bob", "Eve"]),
        ("{word}/{who}{take}.wav", ["ann", "bob", "eve"]),
        ("{word}/{word}_{number}.wav", []),
        ("{word}/{word}_take{number}_16k.wav", []),
        ("{word}/{number}-{word}.wav", []),
    ],
)
def test_names_suggest_a_pattern_that_finds_the_speakers(name, speakers):
    files = [(word, i, take) for word in ("yes", "no", "7") for i in range(3) for take in range(5)]
    who = [(speakers or "???")[i] for _, i, _ in files]
    paths = [
        PurePosixPath(name.format(word=word, who=speaker, take=take, number=5 * i + take))
        for (word, i, take), speaker in zip(files, who)
    ]
    pattern = suggest_group(paths, [word for word, _, _ in files])
    assert groups_by_name(paths, pattern).tolist() == who if speakers else pattern is None


def test_the_suggested_pattern_works_though_one_class_has_no_speakers(folder):
    for path in list(folder.glob("*/*.wav")):
        path.rename(path.with_name(f"{path.parent.name}_{path.name}"))
    for i in range(8):
        write(folder / f"noise/room{i}.wav", 0.003 * np.random.RandomState(i).randn(1600), 8000)
    separation = ecc.data.audio(folder).separation
    assert separation.unit == "clip" and separation.shared and set("abcdef") <= set(separation.suggested_values)
    assert ecc.data.audio(folder, group=separation.suggested_group).separation == Separation("group")


@pytest.mark.parametrize("group", [None, "^(.)"])
def test_scoring_cuts_a_folder_as_training_cut_its_test_clips(folder, tmp_path, group):
    new = write_whistles(tmp_path / "new", each=4, seed=1)
    random = np.random.RandomState(0)
    write(new / "up/x_long.wav", 0.1 * random.randn(9000), 8000)
    write(new / "up/y_short.wav", 0.1 * random.randn(900), 11025)
    write(new / "up/z_silent.wav", np.zeros(900), 8000)
    data = ecc.data.audio(folder, test_path=new, group=group)
    reader = SoundReader(data.schema, Reading(prefix=""))
    reader.classes = data.classes
    [rows] = reader.labelled(new, group=group)
    np.testing.assert_array_equal(rows.x, data.test.x)
    assert rows.labels.tolist() == [data.classes[k] for k in data.test.y]
    assert rows.unit == data.separation.unit == ("group" if group else "recording")
    assert len(set(rows.units)) == len(set(data.test.units)) == len(set(zip(rows.units, data.test.units)))
