"""Sound clips in a folder for each class."""

import io
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ecc.data.checks import MAX_CLASSES
from ecc.data.core import Column, Data, Schema, Signal, Split
from ecc.data.logs import resampled
from ecc.data.readers.cells import MAX_CELLS, Reading
from ecc.data.readers.folders import File, groups_by_name, opened_folder
from ecc.data.windows import Windows, windows_data
from ecc.errors import EccError, at_least, check_amount, listing, require
from ecc.io.files import as_path
from ecc.io.text import plural

SUFFIXES = {".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".w64"}
STEP = 2.0**-15  # of 16-bit sound
USUAL_SHARE = 0.9  # by default, a window holds this share of the clips whole
SHORTEST = 16  # samples in a window


@dataclass(frozen=True, eq=False)
class Clip:
    path: PurePosixPath  # within its folder
    samples: np.ndarray  # the mean of its channels, from -1 to 1
    rate: int

    @property
    def is_silent(self) -> bool:
        return not self.samples.size or bool(np.ptp(self.samples) <= 2 * STEP)

    def at_rate(self, rate: float) -> np.ndarray:
        return resampled(self.samples, Fraction(round(rate), self.rate))


def audio(
    path: str | Path | None,
    *,
    rate: int | None = None,
    seconds: float | None = None,
    hop: int | None = None,
    group: str | None = None,
    test_path: str | Path | None = None,
    test: float = 0.2,
    **splitting: Any,
) -> Data:
    """A folder or a zip that holds a folder for each class. Also takes `val`, `seed`, `per_class` and `folds`."""
    require(path, "data=audio needs a folder or a zip that holds a folder for each class. Add data.path=FOLDER.")
    roots, reading = [as_path(one) for one in (path, test_path) if one], Reading()
    training, *given = _parts(roots, reading)
    classes = tuple(dict.fromkeys(clip.path.parts[0] for clips in (training, *given) for clip in clips))
    require(len({clip.path.parts[0] for clip in training}) > 1, f"{roots[0]} has clips in only one class folder.")
    require(len(classes) <= MAX_CLASSES, f"{roots[0]} has over {MAX_CLASSES:,} classes, the limit.")
    signal = _signal(training, rate, seconds, hop)
    _describe([clip for clips in (training, *given) for clip in clips], signal, reading)
    rows, *held = (_rows(clips, classes, signal) for clips in (training, *given))
    groups = None
    if group is not None:
        names, *others = (groups_by_name([clip.path for clip in clips], str(group)) for clips in (training, *given))
        groups = np.unique(names, return_inverse=True)[1]
        if others and np.isin(others[0], names).any():
            reading.warn("Some values of data.group have both training and test clips, so the test error is on those.")
    else:
        reading.notes.append("If the model must work for new speakers, name them with data.group.")
    name = roots[0].stem if roots[0].is_file() else roots[0].name
    schema = Schema(signal=signal)
    data = windows_data(name, Windows(rows, groups), held[0] if held else test, classes, schema, reading, splitting)
    named = {"path": str(roots[0]), "test_path": test_path and str(roots[1]), "test": None if test == 0.2 else test}
    named |= {"rate": rate, "seconds": seconds, "hop": hop, "group": group}
    source = {"data": "audio", **{f"data.{key}": value for key, value in named.items() if value is not None}}
    return replace(data, source=source | data.source, variant=data.variant | ({"hop": hop} if hop else {}))


def read_clip(path: PurePosixPath, file: File, reading: Reading) -> Clip:
    import soundfile

    try:
        with soundfile.SoundFile(io.BytesIO(file.read_bytes())) as sound:
            samples, rate, log = sound.read(dtype="float32", always_2d=True), sound.samplerate, sound.extra_info
    except (soundfile.LibsndfileError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise EccError(f"{file} cannot be read as sound ({cause}). Replace or remove it.") from None
    require(np.isfinite(samples).all(), f"{file} has samples that are NaN or infinite. Replace or remove it.")
    if any(line.startswith("data") and "should be" in line for line in log.splitlines()):
        reading.warn(f"{file} is shorter than its header says, so it may be cut off.")
    return Clip(path, samples.mean(axis=1), rate)


def fitted(samples: np.ndarray, window: int) -> tuple[np.ndarray, int]:
    """A clip as one window, and where that starts: in the middle of silence if it is short, else its loudest part."""
    if (missing := window - len(samples)) >= 0:
        return np.pad(samples, (missing // 2, missing - missing // 2)), 0
    energy = np.r_[0, np.cumsum(np.square(samples, dtype=np.float64))]
    inside = energy[window:] - energy[:-window]
    loudest = np.flatnonzero(inside >= 0.99 * inside.max())  # the middle one leaves a short sound in the middle
    start = int(loudest[len(loudest) // 2])
    return samples[start : start + window], start


def _parts(roots: list[Path], reading: Reading) -> list[list[Clip]]:
    """The training clips, and then any test clips. Each one's path starts with its class."""
    parts = [_clips(root, reading) for root in roots]
    folders = {clip.path.parts[0] for clip in parts[0]}
    if folders >= {"train", "test"} and all(clip.path.parts[2:] for clip in parts[0]):
        require(not roots[1:], f"{roots[0]} has a test folder of its own. Leave out data.test_path.")
        tested = [clip for clip in parts[0] if clip.path.parts[0] == "test"]
        parts = [_inside([clip for clip in parts[0] if clip.path.parts[0] != "test"]), _inside(tested)]
        reading.notes.append(f"The clips in the test folder of {roots[0].name} are the test clips.")
    return [_audible(clips, root, reading) for clips, root in zip(parts, [roots[0], roots[-1]])]


def _clips(root: Path, reading: Reading) -> list[Clip]:
    with opened_folder(root) as files:
        sounds = {path: file for path, file in files.items() if path.suffix.lower() in SUFFIXES}
        clips = [read_clip(path, file, reading) for path, file in sounds.items() if path.parts[1:]]
    require(clips, f"{root} has no folders of clips. Put each class's clips in a folder named after it.")
    if loose := [path for path in sounds if not path.parts[1:]]:
        reading.warn(f"{root.name}: left out {listing(loose, most=4)}, in no class's folder.")
    while len({clip.path.parts[0] for clip in clips}) == 1 and all(clip.path.parts[2:] for clip in clips):
        clips = _inside(clips)  # as where a whole folder was zipped
    return clips


def _inside(clips: list[Clip]) -> list[Clip]:
    return [replace(clip, path=PurePosixPath(*clip.path.parts[1:])) for clip in clips]


def _audible(clips: list[Clip], root: Path, reading: Reading) -> list[Clip]:
    """Without the silent ones, except in a class that is mostly silence."""
    sizes, silent = Counter(clip.path.parts[0] for clip in clips), [clip for clip in clips if clip.is_silent]
    counts = Counter(clip.path.parts[0] for clip in silent)
    strays = [clip for clip in silent if 2 * counts[clip.path.parts[0]] <= sizes[clip.path.parts[0]]]
    for some, fate in ((strays, "left out"), ([clip for clip in silent if clip not in strays], "kept")):
        if some:
            names = listing((clip.path for clip in some), most=6)
            reading.warn(f"{root.name}: {fate} {plural(len(some), 'silent clip')}: {names}.")
    return [clip for clip in clips if clip not in strays]


def _signal(clips: list[Clip], rate: int | None, seconds: float | None, hop: int | None) -> Signal:
    at_least(1, "data", rate=rate, hop=hop)
    rate = round(rate or Counter(clip.rate for clip in clips).most_common(1)[0][0])
    lengths = [len(clip.samples) / clip.rate for clip in clips]
    seconds = float(np.quantile(lengths, USUAL_SHARE, method="higher")) if seconds is None else seconds
    check_amount("data.seconds", seconds, zero=False)
    window = round(seconds * rate)
    require(window >= SHORTEST, f"data.seconds={seconds:g} is only {window} samples. Raise it.")
    too_much = f"{len(clips):,} clips of {window:,} samples are over {MAX_CELLS:,}, the limit."
    require(window * len(clips) <= MAX_CELLS, f"{too_much} Lower data.seconds or data.rate.")
    return Signal((Column("sound"),), window, hop or window // 2, (STEP,), (0.0,), rate, audio=True)


def _describe(clips: list[Clip], signal: Signal, reading: Reading) -> None:
    assert signal.rate
    seconds = signal.window / signal.rate
    longer = sum(len(clip.samples) * signal.rate > signal.window * clip.rate for clip in clips)
    reading.notes.insert(0, f"Read {plural(len(clips), 'clip')} as {seconds:.3g} s at {signal.rate:,g} Hz.")
    if longer:
        reading.notes.append(f"Cut {plural(longer, 'longer clip')} to the loudest part. data.seconds sets the length.")
    if others := [f"{clip.path} ({clip.rate:,} Hz)" for clip in clips if clip.rate != signal.rate]:
        reading.notes.append(f"Resampled {plural(len(others), 'clip')}: {listing(others, most=4)}.")


def _rows(clips: list[Clip], classes: tuple[str, ...], signal: Signal) -> Split:
    assert signal.rate
    x = np.stack([fitted(clip.at_rate(signal.rate), signal.window)[0] for clip in clips])
    return Split(x, np.array([classes.index(clip.path.parts[0]) for clip in clips]), np.arange(len(clips)))
