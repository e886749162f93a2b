"""Filling a window around a short clip, so that neither the filling nor the clip's place in it tells its class.

A microphone never gives zeros, so a model that has learned them from the padding fails on live sound. The filling is
noise with the spectrum of a room: the background that the longest clips have where the short ones have nothing.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecc.data.core import Padding
from ecc.data.signals.sound_files import is_silent

FRAME_SECONDS = 0.032
BANDS = 16  # of equal width, in which spectra are compared
RUMBLE = 3  # bins at the bottom of a spectrum, whose power swings too widely to compare
QUIET_SHARE = 0.2  # a band's floor is the power that this share of the frames are below
QUANTILE_TO_MEAN = 1.5  # steady noise has about this much more power than that
CLEARLY = 4.0  # a ratio of powers, 6 dB, that chance does not reach
FULL = 0.9  # a clip of this share of a length counts as having it
MOST_ROOMS = 8
ALIKE = 1.5  # decibels within which two rooms are one
SAMPLED = 200  # clips of a class, from which its rooms are found
SILENCE = 1e-14  # a power far below that of one step of 16 bits


def learn_padding(classes: Sequence[Sequence[np.ndarray]], window: int, rate: float) -> Padding:
    """Finds the rooms in each class's training clips, none of which is longer than `window`."""
    frame = int(np.clip(2 ** round(np.log2(FRAME_SECONDS * rate)), 16, 1024))
    sampled = [[*map(_without_zeros, clips[:: len(clips) // SAMPLED + 1])] for clips in classes]
    longest = max(map(_usual_length, sampled))
    audible = [sounds for clips in sampled if (sounds := [clip for clip in clips if not is_silent(clip)])]
    if not audible:
        return Padding()
    loudest = max(map(_usual_power, audible))
    long_classes = [clips for clips in audible if _usual_length(clips) >= FULL * longest]
    backgrounds = [clips for clips in long_classes if _is_background(clips, loudest, frame)]
    rooms = _rooms_in(backgrounds, frame) or _rooms_without_background(long_classes, audible, frame)
    anywhere = bool(backgrounds) or longest >= FULL * window
    return Padding(anywhere, tuple(tuple(_decibels(room).round(1).tolist()) for room in rooms))


def is_padded(samples: np.ndarray, window: int, padding: Padding) -> bool:
    return len(_sound_in(samples, padding)) < window


def padded(samples: np.ndarray, window: int, padding: Padding) -> np.ndarray:
    """Returns a clip as a window. The clip itself seeds what is random, so `predict` pads it as training did."""
    clip = _sound_in(samples, padding)
    if len(clip) == window:
        return clip
    random = np.random.RandomState(zlib.crc32(clip.tobytes()))
    missing = window - len(clip)
    before = random.randint(missing + 1) if padding.anywhere else missing // 2
    margins = (before, missing - before)
    offset = clip.mean() if clip.size else 0.0
    if is_silent(clip) or not padding.rooms:
        return np.pad(clip, margins, constant_values=offset)

    rooms = 10 ** (np.array(padding.rooms) / 10)
    around, beneath = _backgrounds(clip, rooms)
    fade = (len(around) - 1) // 4  # samples; a jump from the clip to the filling would be a click
    distance = np.r_[before:0:-1, np.zeros(len(clip)), 1 : missing - before + 1]
    share = np.minimum(distance / fade, 1)  # of the power, that is the filling's
    inner = np.pad(clip - offset, margins, "reflect") + _noise(beneath, window, random)
    outer = _noise(around, window, random)
    return (offset + np.sqrt(1 - share) * inner + np.sqrt(share) * outer).astype(np.float32)


def _sound_in(samples: np.ndarray, padding: Padding) -> np.ndarray:
    """Returns a clip's sound. Where clips may lie anywhere, the zeros that an editor put around it are cut off."""
    return _without_zeros(samples) if padding.anywhere else samples


def _without_zeros(samples: np.ndarray) -> np.ndarray:
    """Cuts the zeros off both ends, if they are a fair share of the clip."""
    sound = np.flatnonzero(samples)
    if not sound.size or sound[-1] + 1 - sound[0] >= FULL * len(samples):
        return samples
    return samples[sound[0] : sound[-1] + 1]


def _backgrounds(clip: np.ndarray, rooms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the spectrum to put around a clip, and the one to add to it where it is cleaner than that."""
    frames = _frames(clip, 2 * (rooms.shape[1] - 1))
    floor = _floor(frames)
    excess = _decibels(_bands(rooms)) - _decibels(floor)
    # The floor of a closely trimmed word is partly the word, so a room below it is likelier than one above it.
    room = rooms[np.maximum(4 * excess, -excess).mean(axis=1).argmin()]
    if len(rooms) > 1:  # then the true room lies between them
        room = room * _gain(frames, room)
    above = _bands(room) / np.maximum(floor, SILENCE)
    band_of_bin = _band_of_bin(len(room))
    if CLEARLY * room.sum() > frames.mean(axis=0).sum():  # it would drown the clip
        return room * np.where(above > CLEARLY, 1 / above, 1)[band_of_bin], np.zeros_like(room)
    return room, room * (above > CLEARLY)[band_of_bin]


def _gain(frames: np.ndarray, room: np.ndarray) -> float:
    """Returns the power of a clip's pauses over that of a room, or 1 if it has no pauses that are like the room."""
    ratios = (_bands(frames) / _bands(room)).mean(axis=1)
    gain = float(ratios[ratios <= 2 * ratios.min()].mean())
    return gain if 1 / CLEARLY < gain < CLEARLY else 1.0


def _is_background(clips: Sequence[np.ndarray], loudest: float, frame: int) -> bool:
    """Tells whether a class is quieter than the loudest: clearly if it is steady, and far more so if it is not."""
    return loudest > _usual_power(clips) * (CLEARLY if _is_steady(clips, frame) else CLEARLY**2)


def _rooms_in(classes: Sequence[Sequence[np.ndarray]], frame: int) -> list[np.ndarray]:
    spectra = [_frames(clip, frame).mean(axis=0) for clips in classes for clip in clips]
    return _distinct(np.array(spectra)) if spectra else []


def _rooms_without_background(
    long_classes: Sequence[Sequence[np.ndarray]], classes: Sequence[Sequence[np.ndarray]], frame: int
) -> list[np.ndarray]:
    """Returns the rooms of the loud steady classes, and the floor that most clips share.

    Such a class may be the room, or a beep that no other class has behind it, so both are offered.
    """
    rooms = _rooms_in([clips for clips in long_classes if _is_steady(clips, frame)], frame)
    floor = _shared_floor([clip for clips in classes for clip in clips], frame)
    is_new = all((_bands(room) > CLEARLY * _bands(floor)).any() for room in rooms)
    return [*rooms, floor] if is_new else rooms


def _usual_length(clips: Sequence[np.ndarray]) -> float:
    return float(np.median([len(clip) for clip in clips]))


def _usual_power(clips: Sequence[np.ndarray]) -> float:
    return float(np.median([clip.var() for clip in clips]))


def _is_steady(clips: Sequence[np.ndarray], frame: int) -> bool:
    def swing(clip: np.ndarray) -> float:
        frames = _frames(clip, frame)
        return float((_bands(frames).mean(axis=0) / np.maximum(_floor(frames), SILENCE)).max())

    return bool(np.median([*map(swing, clips)]) < CLEARLY / QUANTILE_TO_MEAN)


def _distinct(spectra: np.ndarray) -> list[np.ndarray]:
    """Sorts spectra into a few rooms, by farthest-point clustering, and averages each room's."""
    levels = _decibels(_bands(spectra))
    distances: list[np.ndarray] = []
    centre = int(np.abs(levels - np.median(levels, axis=0)).sum(axis=1).argmin())
    while len(distances) < MOST_ROOMS:
        distances.append(np.sqrt(np.square(levels - levels[centre]).mean(axis=1)))
        nearest = np.min(distances, axis=0)
        if nearest.max() < ALIKE:
            break
        centre = int(nearest.argmax())
    room = np.argmin(distances, axis=0)
    return [spectra[room == k].mean(axis=0) for k in range(len(distances))]


def _shared_floor(clips: Sequence[np.ndarray], frame: int) -> np.ndarray:
    """Stands in for a room where no class is one: the spectrum that most clips have at their quietest."""

    def quietest(clip: np.ndarray) -> np.ndarray:
        frames = _frames(clip, frame)
        order = _decibels(_bands(frames)).mean(axis=1).argsort(kind="stable")
        return frames[order[: int(QUIET_SHARE * len(order)) + 1]].mean(axis=0)

    return np.quantile([*map(quietest, clips)], 0.25, axis=0)


def _frames(clip: np.ndarray, frame: int) -> np.ndarray:
    """Returns frames × bins of power, scaled so that white noise has its variance in every bin."""
    centred = clip.astype(np.float64) - clip.mean()
    long_enough = centred if len(clip) >= frame else np.resize(centred, frame)
    taper = np.hanning(frame)
    frames = sliding_window_view(long_enough, frame)[:: frame // 2] * taper
    return np.square(np.abs(np.fft.rfft(frames))) / np.square(taper).sum()


def _floor(frames: np.ndarray) -> np.ndarray:
    return np.sort(_bands(frames), axis=0)[int(QUIET_SHARE * len(frames))] * QUANTILE_TO_MEAN


def _bands(spectra: np.ndarray) -> np.ndarray:
    widths = np.bincount(_band_of_bin(spectra.shape[-1])[RUMBLE:])
    return np.add.reduceat(spectra[..., RUMBLE:], widths.cumsum() - widths, axis=-1) / widths


def _band_of_bin(bins: int) -> np.ndarray:
    compared = bins - RUMBLE
    return np.maximum(np.arange(bins) - RUMBLE, 0) * min(BANDS, compared) // compared


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, SILENCE))


def _noise(spectrum: np.ndarray, length: int, random: np.random.RandomState) -> np.ndarray:
    if not spectrum.any():
        return np.zeros(length)
    size = 2 ** (length - 1).bit_length()  # any other length can make the transform many times slower
    power = np.interp(np.fft.rfftfreq(size), np.linspace(0, 0.5, len(spectrum)), spectrum)
    terms = random.standard_normal(2 * len(power)).view(np.complex128) * np.sqrt(power * size / 2)
    return np.fft.irfft(terms, size)[:length]
